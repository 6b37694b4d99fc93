//! The studies. Each trial draws a new machine and a new baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fastrand::Rng;

use crate::gate;
use crate::machine::{Machine, Noise, Outcome, REFERENCE, Scenario};
use crate::workload::{Suite, Workload};

type Study = Box<dyn Fn(&Workload, usize, &mut Rng, &mut Figures)>;

const USUAL: Scenario = Scenario { noise: REFERENCE, baseline_runs: 10, baseline_nodes: 1, threshold: 1.05 };
const SLOWDOWNS: [(&str, f64); 4] = [("+5%", 1.05), ("+7%", 1.07), ("+10%", 1.10), ("+20%", 1.20)];

/// Each study's name and number of trials.
pub fn all() -> Vec<(String, usize, Study)> {
    let with = |noise| Scenario { noise, ..USUAL };
    let (card, cards) = (Noise { card: 0.01, ..REFERENCE }, Noise { card: 0.01, cards_a_node: 2, ..REFERENCE });
    let loud = Noise { launch: 0.03, run: 0.021, run_problem: 0.009, ..REFERENCE };
    let whole = [
        ("reference", 2000, USUAL, 0.0),
        ("40%-faster", 600, USUAL, 0.4),
        ("bimodal", 600, with(Noise { bimodal: 0.05, ..REFERENCE }), 0.0),
        ("burst", 600, with(Noise { burst: Some((0.0, 1.2, 50)), ..REFERENCE }), 0.0),
        ("late-burst", 600, with(Noise { burst: Some((1.0, 2.0, 50)), ..REFERENCE }), 0.0),
        ("five-nodes", 600, Scenario { baseline_nodes: 5, ..with(cards) }, 0.0),
        ("five-cards", 600, Scenario { baseline_nodes: 5, ..with(card) }, 0.0),
        ("two-cards", 600, Scenario { baseline_nodes: 2, ..with(card) }, 0.0),
        ("unknown-card", 600, with(card), 0.0),
        ("paired", 300, Scenario { baseline_runs: 0, ..with(cards) }, 0.0),
        ("one-sample", 200, Scenario { baseline_runs: 1, ..USUAL }, 0.0),
        ("limit-unknown-card-2%", 200, with(Noise { card: 0.02, ..REFERENCE }), 0.0),
        ("limit-five-cards-2%", 100, Scenario { baseline_nodes: 5, ..with(Noise { card: 0.02, ..REFERENCE }) }, 0.0),
        ("limit-sticky-mode", 40, with(Noise { bimodal: 0.05, sticky: true, ..REFERENCE }), 0.0),
        ("limit-long-burst", 200, with(Noise { burst: Some((1.0, 2.0, 300)), ..REFERENCE }), 0.0),
        ("limit-triple-noise", 60, with(loud), 0.0),
    ];
    let mut studies: Vec<(String, usize, Study)> = Vec::new();
    for (name, trials, scenario, faster) in whole {
        studies.push((
            name.to_owned(),
            trials,
            Box::new(move |load, trial, random, seen| one_process(load, scenario, faster, trial, random, seen)),
        ));
    }
    studies.push(("per-model".to_owned(), 1000, Box::new(|load, _, random, seen| per_model(load, random, seen))));
    for size in [1, 3, 10, 30, 60] {
        studies.push((
            format!("small-{size}"),
            2000,
            Box::new(move |load, _, random, seen| small(load, size, random, seen)),
        ));
    }
    for (percent, factor) in [(10, 1.12), (33, 1.12), (50, 1.12), (60, 1.12), (100, 1.12), (100, 2.0)] {
        let study: Study =
            Box::new(move |load, _, random, seen| broad(load, f64::from(percent) / 100.0, factor, random, seen));
        studies.push((format!("broad-{percent}%-x{factor}"), 100, study));
    }
    studies.push(("creep".to_owned(), 10, Box::new(|load, _, random, seen| creep(load, random, seen))));
    studies
}

/// Sums and counts, in order of first mention.
#[derive(Default)]
pub struct Figures(Vec<(&'static str, f64, usize)>);

impl Figures {
    fn add(&mut self, name: &'static str, value: impl Into<f64>) {
        let at = self.0.iter().position(|figure| figure.0 == name).unwrap_or_else(|| {
            self.0.push((name, 0.0, 0));
            self.0.len() - 1
        });
        self.0[at] = (name, self.0[at].1 + value.into(), self.0[at].2 + 1);
    }

    /// Notes runs on unchanged code, which count as one.
    fn clean(&mut self, outcomes: &[Outcome], shapes: usize) {
        let sum = |count: fn(&Outcome) -> usize| outcomes.iter().map(count).sum::<usize>();
        let (unsure, compared) = (sum(Outcome::inconclusive), sum(|outcome| outcome.states.len()));
        self.add("false alarms", outcomes.iter().any(Outcome::is_red));
        self.add("inconclusive", unsure as f64 / compared as f64);
        self.add("blind", gate::is_blind(unsure, compared));
        self.add("#launches a shape", sum(|outcome| outcome.launches) as f64 / shapes as f64);
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |&(name, sum, count): &(&str, f64, usize)| match name.strip_prefix('#') {
            Some(name) => format!("{name} {:.2}", sum / count as f64),
            None if name == "false alarms" => format!("{name} {sum}/{count}"),
            None => format!("{name} {:.2}%", 100.0 * sum / count as f64),
        };
        out.write_str(&self.0.iter().map(cell).collect::<Vec<_>>().join(", "))
    }
}

/// False alarms in every trial, and power in every second. `faster` of the problems gain 15%.
fn one_process(load: &Workload, scenario: Scenario, faster: f64, trial: usize, random: &mut Rng, seen: &mut Figures) {
    let machine = Machine::new(load, scenario, random);
    let gains: Vec<f64> = load.ms.iter().map(|_| if random.f64() < faster { 0.85f64.ln() } else { 0.0 }).collect();
    seen.clean(&[machine.gate(&load.suites, &|problem| gains[problem], random)], load.shapes());
    if trial % 2 == 1 {
        return;
    }
    let mut chosen =
        random.choose_multiple((0..load.ms.len()).filter(|&problem| gains[problem] == 0.0), 8 * SLOWDOWNS.len());
    random.shuffle(&mut chosen);
    let slowed: BTreeMap<usize, (&str, f64)> = chosen.into_iter().zip(SLOWDOWNS.into_iter().cycle()).collect();
    let outcome = machine.gate(
        &load.suites,
        &|problem| slowed.get(&problem).map_or(gains[problem], |(_, factor)| factor.ln()),
        random,
    );
    for (name, _) in SLOWDOWNS {
        slowed
            .iter()
            .filter(|(_, slowdown)| slowdown.0 == name)
            .for_each(|(&problem, _)| seen.add(name, outcome.failed(problem)));
    }
    let suite = random.usize(..load.suites.len());
    let members = members_of(&load.suites[suite]);
    let change = |problem| if members.contains(&problem) { 1.03f64.ln() } else { gains[problem] };
    seen.add("suite +3%", machine.gate(&load.suites, &change, random).red[suite]);
    if trial.is_multiple_of(4) {
        seen.add("all +5%", machine.gate(&load.suites, &|_| 1.05f64.ln(), random).is_red());
    }
}

fn members_of(suite: &Suite) -> BTreeSet<usize> {
    suite.members.iter().map(|&(problem, _)| problem).collect()
}

fn per_model(load: &Workload, random: &mut Rng, seen: &mut Figures) {
    let machine = Machine::new(load, USUAL, random);
    let mut models: BTreeMap<&str, Vec<Suite>> = BTreeMap::new();
    load.suites.iter().for_each(|suite| models.entry(&suite.model).or_default().push(suite.clone()));
    let outcomes: Vec<Outcome> = models.values().map(|suites| machine.gate(suites, &|_| 0.0, random)).collect();
    seen.clean(&outcomes, load.shapes());
    let Some(suites) = random.choice(models.values()) else { return };
    power_on_one(&machine, suites, random, seen);
    let suite = random.usize(..suites.len());
    let members = members_of(&suites[suite]);
    seen.add(
        "suite +3%",
        machine.gate(suites, &|problem| if members.contains(&problem) { 1.03f64.ln() } else { 0.0 }, random).red[suite],
    );
}

fn power_on_one(machine: &Machine, suites: &[Suite], random: &mut Rng, seen: &mut Figures) {
    let problems: BTreeSet<usize> = suites.iter().flat_map(members_of).collect();
    for (name, factor) in &SLOWDOWNS[1..] {
        let Some(&slowed) = random.choice(&problems) else { return };
        seen.add(
            name,
            machine.gate(suites, &|problem| if problem == slowed { factor.ln() } else { 0.0 }, random).failed(slowed),
        );
    }
}

/// A run of `size` problems from one suite, on its share of the whole catalogue's error budget.
fn small(load: &Workload, size: usize, random: &mut Rng, seen: &mut Figures) {
    let large: Vec<&Suite> = load.suites.iter().filter(|suite| suite.members.len() >= size).collect();
    let Some(mut suite) = random.choice(large).cloned() else { return };
    let salt = random.u64(..);
    suite.members.sort_by_key(|&(problem, _)| Rng::with_seed(salt ^ load.shape[problem] as u64).u64(..));
    suite.members.truncate(size);
    let shapes = suite.members.iter().map(|&(problem, _)| load.shape[problem]).collect::<BTreeSet<_>>().len();
    let (machine, suites) = (Machine::new(load, USUAL, random), [suite]);
    seen.clean(&[machine.gate(&suites, &|_| 0.0, random)], shapes);
    power_on_one(&machine, &suites, random, seen);
}

fn broad(load: &Workload, share: f64, factor: f64, random: &mut Rng, seen: &mut Figures) {
    let slowed: Vec<bool> = load.ms.iter().map(|_| random.f64() < share).collect();
    let outcome = Machine::new(load, USUAL, random).gate(
        &load.suites,
        &|problem| if slowed[problem] { factor.ln() } else { 0.0 },
        random,
    );
    seen.add("red", outcome.is_red());
    let (guilty, innocent): (Vec<usize>, Vec<usize>) = (0..slowed.len()).partition(|&problem| slowed[problem]);
    guilty.into_iter().for_each(|problem| seen.add("named", outcome.failed(problem)));
    seen.add("#others named", innocent.into_iter().filter(|&problem| outcome.failed(problem)).count() as f64);
    seen.add("#launches a shape", outcome.launches as f64 / load.shapes() as f64);
    seen.add("#until the first red", outcome.first_red.unwrap_or(outcome.launches) as f64 / load.shapes() as f64);
}

/// Twenty problems get 0.5% slower with each of 30 refreshes.
fn creep(load: &Workload, random: &mut Rng, seen: &mut Figures) {
    let mut machine = Machine::new(load, USUAL, random);
    let mut caught: BTreeMap<usize, Option<u32>> =
        random.choose_multiple(0..load.ms.len(), 20).into_iter().map(|p| (p, None)).collect();
    let creeping: BTreeSet<usize> = caught.keys().copied().collect();
    for step in 1..=30 {
        let change = |problem| if creeping.contains(&problem) { f64::from(step) * 1.005f64.ln() } else { 0.0 };
        let outcome = machine.gate(&load.suites, &change, random);
        caught
            .iter_mut()
            .filter(|(problem, _)| outcome.failed(**problem))
            .for_each(|(_, when)| *when = when.or(Some(step)));
        machine.refresh(&change, random);
    }
    caught.values().for_each(|when| seen.add("caught", when.is_some()));
    caught.into_values().flatten().for_each(|step| seen.add("#at refresh", step));
}
