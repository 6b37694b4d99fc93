//! The gate's statistics, for samples that cannot be added to.
//!
//! The gate settles a doubt by launching again. Here a slow sample may be a spike that nothing will contradict, so a
//! slowdown counts only if no spike can explain it: it repeats, it is gross, the solver changed with it, or too many
//! problems share it. Anything else is inconclusive.

use std::collections::{BTreeMap, HashMap};

use statrs::distribution::{Binomial, DiscreteCDF};

use super::Pair;
use crate::gate::{self, BUDGET_PROBLEMS, Case, CaseResult, Design, Fleet, Gate, PRIOR_FREEDOM, Past, State, Test};
use crate::outcome::{Change, Verdict};
use crate::policy::Policy;
use crate::problem::Problem;
use crate::trend::percent;

/// The chance of a false alarm in one comparison, from its crowds of suspects. Its problems have the gate's.
const BUDGET_CROWDS: f64 = 0.001;
/// A launch is a spike this often, and a spike is at most this much slower.
const SPIKE_CHANCE: f64 = 0.01;
const LARGEST_SPIKE: f64 = 1.5;
/// From this many problems with repeats, their noise is trusted even if it is lower than what is assumed.
const ENOUGH_REPEATS: usize = 30;
/// Where this share of problems are suspects, nearly all of the suspects are truly slower.
const CROWD: f64 = 0.15;

pub struct Judgement {
    pub gate: Gate,
    /// By problem.
    pub verdicts: Vec<Verdict>,
    /// The gate on samples whose unproven changes are cut back to the threshold, so that one spike moves no suite.
    cautious: Gate,
    noise_is_assumed: bool,

    /// How often an unchanged problem looks slower.
    suspect_rate: f64,
}

pub fn logs(ms: &[f64]) -> Vec<f64> {
    ms.iter().map(|ms| ms.ln()).collect()
}

impl Judgement {
    pub fn new(
        pairs: &[Pair],
        suites: &BTreeMap<String, BTreeMap<Problem, u32>>,
        target: &str,
        policy: &Policy,
        same_cards: bool,
    ) -> Self {
        let threshold = policy.of_target(target).log();
        let (sigmas, noise_is_assumed) = noise(pairs, threshold);
        let case = |((shape, pair), sigma): ((usize, &Pair), f64)| Case {
            shape,
            threshold: policy.of_problem(target, &pair.suites, pair.problem).log(),
            past: pair.old.map(|old| Past { logs: logs(&old.ms), sigma: Some(sigma), pin: None }),
            allowance: None,
        };
        let index: HashMap<&Problem, usize> = pairs.iter().map(|pair| pair.problem).zip(0..).collect();
        let test = |(name, layers): (&String, &BTreeMap<Problem, u32>)| Test {
            members: layers.iter().filter_map(|(problem, &count)| Some((*index.get(problem)?, count))).collect(),
            threshold: policy.of_suite(target, name).log(),
            on_main: None,
        };
        let design = Design {
            cases: pairs.iter().enumerate().zip(sigmas).map(case).collect(),
            tests: suites.iter().map(test).collect(),
            threshold,
            paired: false,
            passes: 1,
            fleet: Fleet { runs: 1.0, nodes: 1, ..Fleet::default() },
            card_spread: (!same_cards).then(|| policy.card_spread().log()),
            share: 1.0,
            all_tests: suites.len(),
        };
        let gate = observed(design.clone(), pairs, |_| 0.0);
        let mut verdicts: Vec<Verdict> = pairs.iter().zip(0..).map(|(pair, case)| verdict(pair, &gate, case)).collect();
        name_crowds(&gate, &mut verdicts);
        let unproven = |case: usize| {
            let (delta, threshold) = (gate.case(case).delta, design.cases[case].threshold);
            let proven = matches!(verdicts[case], Verdict::Regressed | Verdict::Improved);
            if proven { 0.0 } else { delta - delta.clamp(-threshold, threshold) }
        };
        let cautious = observed(design.clone(), pairs, unproven);
        Self { cautious, suspect_rate: contrary_rate(&gate, 1.0), gate, verdicts, noise_is_assumed }
    }

    /// The verdict on a suite that holds no failed problem, and why if it is red.
    pub fn of_suite(&self, test: &Test) -> (Verdict, Option<String>) {
        let cases: Vec<usize> = test.members.iter().map(|&(case, _)| case).collect();
        let (whole, measured) = (self.cautious.test(test), self.gate.test(test));
        let Crowd { suspects, compared, significant } = crowd(&self.gate, &cases, 1.0, self.suspect_rate);
        let unsure = cases.iter().filter(|&&case| self.verdicts[case] == Verdict::Inconclusive).count();
        if whole.failed {
            let change = Change::from_log(measured.delta, measured.variance);
            (Verdict::Regressed, Some(format!("the suite as a whole is slower by {change}")))
        } else if significant {
            let reason =
                format!("{} of its {compared} problems look slower, which is more than spikes explain", suspects.len());
            (Verdict::Regressed, Some(reason))
        } else if gate::is_blind(unsure, compared) {
            (Verdict::Inconclusive, None)
        } else {
            (if whole.improved { Verdict::Improved } else { Verdict::Pass }, None)
        }
    }

    /// What these samples cannot show.
    pub fn notes(&self) -> Vec<String> {
        let design = self.gate.design();
        let results = (0..design.cases.len()).map(|case| self.gate.case(case));
        let compared: Vec<CaseResult> = results.filter(CaseResult::is_compared).collect();
        let single = compared.iter().filter(|result| result.count == 1).count();

        let notes = [
            (single > 0).then(|| {
                format!(
                    "{single} of {} problems have a single new sample, which cannot tell a slowdown of under {:.0}% from a \
                     spike; one that looks slower is inconclusive, and only `miogate run` can settle it",
                    compared.len(),
                    percent(design.threshold + LARGEST_SPIKE.ln()),
                )
            }),
            self.noise_is_assumed.then(|| {
                format!("too few problems were timed twice to measure the noise, so at least {:.1}% is assumed", percent(assumed(design.threshold)))
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// A threshold is meant to be four times the launch noise.
fn assumed(threshold: f64) -> f64 {
    threshold / 4.0
}

/// Each problem's launch noise, and whether that is assumed. It comes from repeats on one side, and never from the
/// difference between the sides. The last two are used, since a run repeats a problem because of its first.
fn noise(pairs: &[Pair], threshold: f64) -> (Vec<f64>, bool) {
    let step = |pair: &Pair| {
        let sides = || [Some(pair.new), pair.old].into_iter().flatten();
        let mut series = sides().map(|times| &times.earlier_ms).chain(sides().map(|times| &times.ms));
        series.find_map(|ms| ms.last_chunk().map(|[before, last]| (last / before).ln()))
    };
    let learnt =
        gate::from_two_passes(pairs.iter().map(|pair| (pair.new.ms.first().map_or(0.0, |ms| ms.ln()), step(pair))));
    let enough = pairs.iter().filter_map(step).count() >= ENOUGH_REPEATS;
    let guess = learnt.overall.unwrap_or(0.0).max(assumed(threshold));
    (if enough { learnt.by_problem } else { vec![guess; pairs.len()] }, !enough)
}

/// The gate after it has seen every new sample, less each problem's `discount`.
fn observed(design: Design, pairs: &[Pair], discount: impl Fn(usize) -> f64) -> Gate {
    let mut gate = Gate::new(design);
    for (case, pair) in pairs.iter().enumerate() {
        pair.new.ms.iter().for_each(|ms| gate.observe(case, ms.ln() - discount(case), None));
    }
    gate.calibrate();
    gate
}

fn verdict(pair: &Pair, gate: &Gate, index: usize) -> Verdict {
    let (case, result) = (&gate.design().cases[index], gate.case(index));
    match result.state {
        State::Untimed => Verdict::Skipped,
        State::Uncompared => Verdict::NoBaseline,
        State::Failed => Verdict::Regressed,
        _ if is_proven(pair, case, result, gate.design().cases.len()) => {
            if result.delta > 0.0 {
                Verdict::Regressed
            } else {
                Verdict::Improved
            }
        }
        // Two single samples of unchanged code would often miss the gate's own bar, which more launches are to meet.
        _ if result.delta < case.threshold && result.delta + 2.0 * result.variance.sqrt() < 2.0 * case.threshold => {
            Verdict::Pass
        }
        _ => Verdict::Inconclusive,
    }
}

/// Whether a change in either direction is over the threshold, beyond the noise, and no spike.
fn is_proven(pair: &Pair, case: &Case, result: CaseResult, problems: usize) -> bool {
    let Some((past, sigma)) = case.past.as_ref().and_then(|past| Some((&past.logs, past.sigma?))) else { return false };
    let (now, budget) = (logs(&pair.new.ms), BUDGET_PROBLEMS / problems as f64);
    let [slow, fast] = if result.delta > 0.0 { [&now, past] } else { [past, &now] };
    let [slow_moments, fast_moments] = [slow, fast].map(|logs| gate::trim(logs, sigma, false));
    let all_slow = slow.iter().filter(|&&log| log - fast_moments.mean >= case.threshold / 2.0).count();
    let repeats = SPIKE_CHANCE.powi(all_slow.min(100) as i32) < budget;
    let solvers = pair.old.and_then(|old| old.solver.as_deref()).zip(pair.new.solver.as_deref());
    let new_solver = solvers.is_some_and(|(old, new)| old != new);
    let spike = if repeats || new_solver { 0.0 } else { LARGEST_SPIKE.ln() };

    // Only the launches' part of the variance is estimated, so the whole has more freedom (Welch and Satterthwaite).
    // The gain is capped, since it is largest just when the estimate is too low.
    let freedom = PRIOR_FREEDOM + slow_moments.count + fast_moments.count - 2.0;
    let launch = (PRIOR_FREEDOM * sigma.powi(2) + slow_moments.squares + fast_moments.squares) / freedom;
    let estimated = launch * (slow_moments.count.recip() + fast_moments.count.recip());
    let freedom = freedom * (result.variance / estimated).clamp(1.0, 1.5).powi(2);
    let size = result.delta.abs();
    size >= case.threshold + spike && gate::upper_tail(size / result.variance.sqrt(), freedom) < budget
}

/// The problems of a group that look changed in one direction.
struct Crowd {
    suspects: Vec<usize>,
    compared: usize,
    /// There are more of them than noise and spikes explain.
    significant: bool,
}

fn is_suspect(gate: &Gate, case: usize, sign: f64) -> bool {
    let result = gate.case(case);
    result.is_compared() && sign * result.delta >= gate.design().cases[case].threshold.max(3.0 * result.variance.sqrt())
}

/// How often an unchanged problem is a suspect. Noise and spikes make as many in the other direction.
fn contrary_rate(gate: &Gate, sign: f64) -> f64 {
    let all = 0..gate.design().cases.len();
    let compared = all.clone().filter(|&case| gate.case(case).is_compared()).count().max(1);
    let contrary = all.filter(|&case| is_suspect(gate, case, -sign)).count() as f64 / compared as f64;
    (1.5 * contrary).clamp(2.0 * SPIKE_CHANCE, 0.5)
}

fn crowd(gate: &Gate, cases: &[usize], sign: f64, rate: f64) -> Crowd {
    let compared = cases.iter().filter(|&&case| gate.case(case).is_compared()).count();
    let suspects: Vec<usize> = cases.iter().copied().filter(|&case| is_suspect(gate, case, sign)).collect();
    let chance = |fewer| Binomial::new(rate, compared as u64).map_or(1.0, |binomial| binomial.sf(fewer));
    let budget = BUDGET_CROWDS / gate.design().tests.len() as f64;
    let significant = (suspects.len() as u64).checked_sub(1).is_some_and(|fewer| chance(fewer) < budget);
    Crowd { suspects, compared, significant }
}

/// Names the suspects of each suite that has a crowd of them.
fn name_crowds(gate: &Gate, verdicts: &mut [Verdict]) {
    for (sign, verdict) in [(1.0, Verdict::Regressed), (-1.0, Verdict::Improved)] {
        let rate = contrary_rate(gate, sign);
        for test in &gate.design().tests {
            let crowd = crowd(gate, &test.members.iter().map(|&(case, _)| case).collect::<Vec<_>>(), sign, rate);
            if crowd.significant && crowd.suspects.len() as f64 >= CROWD * crowd.compared as f64 {
                crowd.suspects.into_iter().for_each(|case| verdicts[case] = verdict);
            }
        }
    }
}
