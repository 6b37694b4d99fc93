//! A simulated fleet, its baseline, and gated runs on it. Times are natural logarithms.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::gate::{self, Case, Design, Fleet, Gate, Observation, Past, State, Test};
use crate::workload::{Suite, Workload};

/// The reference model. `docs/statistics.md` describes it.
#[derive(Clone, Copy)]
pub struct Noise {
    pub launch: f64,
    pub run: f64,
    pub run_problem: f64,
    pub spike: f64,
    /// The share of problems that are 10% slow in 30% of launches, or if `sticky`, of runs.
    pub bimodal: f64,
    pub sticky: bool,
    /// Where 20% slow launches start, in passes, and how many there are.
    pub burst: Option<(f64, f64, usize)>,
    /// The spread of a card's own offset, and again of each problem's on it.
    pub card: f64,
    pub cards_a_node: usize,
}

pub const REFERENCE: Noise = Noise {
    launch: 0.01,
    run: 0.007,
    run_problem: 0.003,
    spike: 0.01,
    bimodal: 0.0,
    sticky: false,
    burst: None,
    card: 0.0,
    cards_a_node: 1,
};

#[derive(Clone, Copy)]
pub struct Scenario {
    pub noise: Noise,
    /// With none, two builds are paired.
    pub baseline_runs: u32,
    pub baseline_nodes: u32,
    pub threshold: f64,
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

pub struct Machine<'a> {
    workload: &'a Workload,
    scenario: Scenario,
    sigma: Vec<f64>,
    bimodal: Vec<bool>,
    /// By node, card and problem. The last node is the one that is gated.
    offsets: Vec<Vec<Vec<f64>>>,
    histories: Vec<Vec<Observation>>,
    pins: Vec<f64>,
    learnt: (Vec<Past>, Fleet),
}

/// One job on one node.
struct Job {
    node: usize,
    levels: Vec<f64>,
    burst: std::ops::Range<usize>,
}

pub struct Outcome {
    /// By problem of the workload.
    pub states: BTreeMap<usize, State>,
    /// By suite of the run.
    pub red: Vec<bool>,
    pub launches: usize,
    /// Launches until a problem had failed.
    pub first_red: Option<usize>,
}

impl<'a> Machine<'a> {
    pub fn new(workload: &'a Workload, scenario: Scenario, random: &mut Rng) -> Self {
        let Scenario { noise, baseline_runs, baseline_nodes, .. } = scenario;
        let mut card = || {
            let common = normal(random);
            workload
                .ms
                .iter()
                .map(|_| if noise.card > 0.0 { noise.card * (common + normal(random)) } else { 0.0 })
                .collect()
        };
        let offsets = (0..=baseline_nodes).map(|_| (0..noise.cards_a_node).map(|_| card()).collect()).collect();
        let mut machine = Self {
            workload,
            scenario,
            sigma: workload
                .ms
                .iter()
                .map(|ms| noise.launch * (1.0 + 0.1 / ms).sqrt() * (0.4 * normal(random)).exp())
                .collect(),
            bimodal: workload.ms.iter().map(|_| random.f64() < noise.bimodal).collect(),
            offsets,
            histories: vec![Vec::new(); workload.ms.len()],
            pins: Vec::new(),
            learnt: Default::default(),
        };
        if baseline_runs > 0 {
            (0..baseline_runs)
                .for_each(|run| machine.record(run, run * baseline_nodes / baseline_runs, &|_| 0.0, random));
            let level = |history: &Vec<Observation>| {
                gate::robust_mean(&history.iter().map(|sample| sample.log).collect::<Vec<_>>())
            };
            machine.pins = machine.histories.iter().map(level).collect();
            machine.learnt = gate::learn(machine.histories.clone());
        }
        machine
    }

    fn record(&mut self, run: u32, node: u32, change: &dyn Fn(usize) -> f64, random: &mut Rng) {
        let job = self.job(node as usize, self.scenario.noise.run * normal(random), change, random);
        let mut order: Vec<usize> = (0..self.workload.shapes()).collect();
        random.shuffle(&mut order);
        let cards: Vec<usize> = order.iter().map(|_| random.usize(..self.scenario.noise.cards_a_node)).collect();
        for (problem, &shape) in self.workload.shape.iter().enumerate() {
            let log = self.sample(&job, problem, order[shape], cards[shape], random);
            self.histories[problem].push(Observation { run, node, log });
        }
    }

    /// Rolls the window on by one run, as a refresh does.
    pub fn refresh(&mut self, change: &dyn Fn(usize) -> f64, random: &mut Rng) {
        self.record(self.histories[0].last().map_or(0, |last| last.run + 1), 0, change, random);
        self.histories.iter_mut().for_each(|history| _ = history.remove(0));
        self.learnt = gate::learn(self.histories.clone());
    }

    fn job(&self, node: usize, drift: f64, change: &dyn Fn(usize) -> f64, random: &mut Rng) -> Job {
        let noise = self.scenario.noise;
        let mut level = |(problem, ms): (usize, &f64)| {
            let stuck = noise.sticky && self.bimodal[problem] && random.f64() < 0.3;
            ms.ln()
                + change(problem)
                + drift
                + noise.run_problem * normal(random)
                + if stuck { 1.1f64.ln() } else { 0.0 }
        };
        let levels = self.workload.ms.iter().enumerate().map(&mut level).collect();
        let burst = noise.burst.map_or(0..0, |(from, to, length)| {
            let start = (self.workload.shapes() as f64 * (from + (to - from) * random.f64())) as usize;
            start..start + length
        });
        Job { node, levels, burst }
    }

    fn sample(&self, job: &Job, problem: usize, launch: usize, card: usize, random: &mut Rng) -> f64 {
        let noise = self.scenario.noise;
        let spike = if random.f64() < noise.spike { 1.05 + 0.45 * random.f64() } else { 1.0 };
        let mode = if !noise.sticky && self.bimodal[problem] && random.f64() < 0.3 { 1.1 } else { 1.0 };
        let burst: f64 = if job.burst.contains(&launch) { 1.2 } else { 1.0 };
        job.levels[problem]
            + self.offsets[job.node][card][problem]
            + self.sigma[problem] * normal(random)
            + (spike * mode * burst).ln()
    }

    /// The gate's design for a process that runs `suites`, and the workload's index of each of its problems.
    fn design(&self, suites: &[Suite], share: f64) -> (Design, Vec<usize>) {
        let mut problems: Vec<usize> =
            suites.iter().flat_map(|suite| &suite.members).map(|&(problem, _)| problem).collect();
        problems.sort_unstable();
        problems.dedup();
        let threshold = self.scenario.threshold.ln();
        let mut shapes = BTreeMap::new();
        let mut case = |&problem: &usize| {
            let next = shapes.len();
            let past = self.learnt.0.get(problem).map(|past| Past { pin: Some(self.pins[problem]), ..past.clone() });
            Case {
                shape: *shapes.entry(self.workload.shape[problem]).or_insert(next),
                threshold,
                past,
                allowance: None,
            }
        };
        let member = |&(problem, layers): &(usize, u32)| (problems.partition_point(|&other| other < problem), layers);
        let design = Design {
            cases: problems.iter().map(&mut case).collect(),
            tests: suites
                .iter()
                .map(|suite| Test { members: suite.members.iter().map(member).collect(), threshold, on_main: None })
                .collect(),
            threshold,
            paired: self.scenario.baseline_runs == 0,
            passes: 1,
            fleet: self.learnt.1.clone(),
            // The product's default, used as the product does: whenever the baseline is from other cards.
            card_spread: (self.scenario.noise.card > 0.0 && self.scenario.baseline_runs > 0).then(|| 1.01f64.ln()),
            share,
            all_tests: self.workload.suites.len(),
        };
        (design, problems)
    }

    /// Gates one process, on its suites' share of the error budget.
    pub fn gate(&self, suites: &[Suite], change: &dyn Fn(usize) -> f64, random: &mut Rng) -> Outcome {
        let (design, problems) = self.design(suites, Workload::size(suites) / Workload::size(&self.workload.suites));
        let (node, drift) = (self.offsets.len() - 1, self.scenario.noise.run * normal(random));
        let new = self.job(node, drift, change, random);
        let old = design.paired.then(|| self.job(node, drift, &|_| 0.0, random));
        let mut gate = Gate::new(design);
        let (mut launches, mut first_red) = (0, None);
        while let round @ [_, ..] = &gate.round(&[], random)[..] {
            for &shape in round {
                let card = random.usize(..self.scenario.noise.cards_a_node);
                for case in gate.live_members(shape).collect::<Vec<_>>() {
                    let before = old.as_ref().map(|old| self.sample(old, problems[case], launches, card, random));
                    gate.observe(case, self.sample(&new, problems[case], launches, card, random), before);
                }
                launches += 1 + usize::from(old.is_some());
                first_red = first_red.or((gate.failures() > 0).then_some(launches));
            }
        }
        let is_red = |test: &Test| {
            gate.test(test).failed || test.members.iter().any(|&(case, _)| gate.case(case).state == State::Failed)
        };
        let states = problems.iter().enumerate().map(|(case, &problem)| (problem, gate.case(case).state)).collect();
        Outcome { states, red: gate.design().tests.iter().map(is_red).collect(), launches, first_red }
    }
}

impl Outcome {
    pub fn is_red(&self) -> bool {
        self.red.contains(&true)
    }

    pub fn failed(&self, problem: usize) -> bool {
        self.states.get(&problem) == Some(&State::Failed)
    }

    pub fn inconclusive(&self) -> usize {
        self.states.values().filter(|&&state| state == State::Inconclusive).count()
    }
}
