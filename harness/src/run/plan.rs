//! From suites, a baseline and the policy to the gate's design: duplicates merged, directions grouped by shape.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::baseline::Baseline;
use crate::gate::{Allowance, Case, Design, MOST_DRIFT, Test};
use crate::journal::{ProblemSpec, SuiteSpec};
use crate::outcome::Environment;
use crate::policy::{Policy, Waiver};
use crate::problem::Problem;
use crate::suite::Suite;

pub struct Inputs<'a> {
    /// Every suite there is. It sets this run's share of the error budget, and which rules a problem inherits.
    pub catalogue: &'a [Suite],
    pub suites: &'a [&'a Suite],
    pub target: &'a str,
    pub policy: &'a Policy,
    /// The baseline to compare with.
    pub baseline: Option<&'a Baseline>,
    pub environment: &'a Environment,
    pub paired: bool,
    pub passes: usize,
    /// On main, what is already on main is no excuse.
    pub main: bool,
}

pub struct Plan {
    pub problems: Vec<ProblemSpec>,
    pub design: Design,
    pub notes: Vec<String>,
}

pub fn spec_of(suite: &Suite) -> SuiteSpec {
    SuiteSpec { name: suite.name.clone(), model: suite.model() }
}

pub fn plan(inputs: &Inputs) -> Plan {
    let &Inputs { catalogue, suites, target, policy, baseline, .. } = inputs;
    let problems: BTreeSet<&Problem> =
        suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem).collect();
    let index: HashMap<&Problem, usize> = problems.iter().copied().zip(0..).collect();
    let mut homes: Vec<Vec<&str>> = vec![Vec::new(); problems.len()];
    for suite in catalogue {
        suite
            .layers
            .iter()
            .filter_map(|layer| index.get(&layer.problem))
            .for_each(|&case| homes[case].push(&suite.name));
    }
    let (mut pasts, fleet) = baseline.map(Baseline::learn).unwrap_or_default();
    let waivers: Vec<(&Waiver, String)> = policy.waivers(target).map(|waiver| (waiver, waiver.identity())).collect();
    let is_spent = |identity: &str, problem: &Problem| baseline.is_some_and(|it| it.has_spent(identity, problem));

    let (mut shapes, mut cases, mut specs) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (problem, homes) in problems.into_iter().zip(&homes) {
        let record = baseline.and_then(|baseline| baseline.problems.get(problem));
        let covering =
            waivers.iter().filter(|(it, identity)| it.covers_problem(homes, problem) && !is_spent(identity, problem));
        let waiver = covering.map(|(waiver, _)| waiver).max_by(|a, b| a.up_to.log().total_cmp(&b.up_to.log()));
        let on_main =
            record.filter(|_| !inputs.main).and_then(|record| Some((record.on_main_ms? / record.judged_ms()).ln()));
        let next_shape = shapes.len();
        cases.push(Case {
            shape: *shapes.entry(&problem.shape).or_insert(next_shape),
            threshold: policy.of_problem(target, homes, problem).log(),
            past: pasts.remove(problem),
            allowance: match (waiver.map(|waiver| waiver.up_to.log()), on_main.filter(|&slowdown| slowdown > 0.0)) {
                (Some(bound), on_main) if on_main.is_none_or(|slowdown| bound >= slowdown) => {
                    Some(Allowance::Waived(bound))
                }
                (_, on_main) => on_main.map(Allowance::OnMain),
            },
        });
        specs.push(ProblemSpec {
            command: problem.clone(),
            baseline_solver: record.and_then(|record| record.solver.clone()),
            baseline_times_ms: record.map(|record| record.times_ms().collect()).unwrap_or_default(),
            waiver: waiver.map(|waiver| waiver.identity()),
        });
    }

    let test = |suite: &&Suite| Test {
        members: suite.layers.iter().map(|layer| (index[&layer.problem], layer.count)).collect(),
        threshold: policy.of_suite(target, &suite.name).log(),
        on_main: baseline
            .filter(|_| !inputs.main)
            .and_then(|baseline| baseline.suites_on_main.get(&suite.name))
            .map(|factor| factor.ln()),
    };
    let size = |suite: &Suite| suite.layers.len() as f64;
    let own_cards: BTreeSet<&str> = inputs.environment.cards.iter().map(String::as_str).collect();
    let foreign = baseline.is_some_and(|baseline| baseline.nodes().iter().any(|node| *node != own_cards));
    let design = Design {
        cases,
        tests: suites.iter().map(test).collect(),
        threshold: policy.of_target(target).log(),
        paired: inputs.paired,
        passes: inputs.passes,
        fleet,
        card_spread: foreign.then(|| policy.card_spread().log()),
        share: suites.iter().copied().map(size).sum::<f64>().max(1.0)
            / catalogue.iter().map(size).sum::<f64>().max(1.0),
        all_tests: catalogue.len().max(1),
    };
    let is_used_up = |(waiver, identity): &&(&Waiver, String)| {
        let layers = catalogue.iter().flat_map(|suite| suite.layers.iter().map(move |layer| (suite, &layer.problem)));
        let mut covered = layers.filter(|(suite, problem)| waiver.covers_problem(&[&suite.name], problem)).peekable();
        covered.peek().is_some() && covered.all(|(_, problem)| is_spent(identity, problem))
    };
    let spent = waivers.iter().filter(is_used_up);
    let spent = spent.map(|(_, it)| format!("the baseline has taken in this waiver, so it can be removed: {it}"));
    let notes = baseline
        .into_iter()
        .flat_map(|baseline| differences(baseline, &design, inputs, &own_cards))
        .chain(spent)
        .collect();
    Plan { problems: specs, design, notes }
}

/// What makes the comparison with the baseline other than its user may think.
fn differences(baseline: &Baseline, design: &Design, inputs: &Inputs, own_cards: &BTreeSet<&str>) -> Vec<String> {
    let mut notes = inputs.policy.idle(inputs.catalogue);
    if design.fleet.drift > MOST_DRIFT * design.threshold {
        notes.push(format!(
            "the baseline's runs differ from each other by {:.1}%, which is more than the gate allows for; record it \
             again with --restart on a quiet machine, or raise the threshold",
            100.0 * design.fleet.drift
        ));
    }
    let nodes = baseline.nodes();
    let unknown: Vec<&str> =
        own_cards.iter().copied().filter(|card| !nodes.iter().any(|node| node.contains(card))).collect();
    if !unknown.is_empty() {
        let allowed = match nodes.len() {
            1 => format!(
                "intervals are widened by a default spread between cards of {:.1}%",
                100.0 * inputs.policy.card_spread().log().exp_m1()
            ),
            count => format!("intervals allow for the spread between its {count} nodes"),
        };
        notes.push(format!("unknown card: the baseline has no times from {}, so {allowed}", unknown.join(", ")));
    }
    let now = inputs.environment;
    notes.extend(baseline.unlike(now).map(|option| format!("this run differs from the baseline's in its {option}")));
    if let Some(then) = baseline
        .newest_run()
        .filter(|then| !then.miopen.is_empty() && (&then.miopen, &then.rocm) != (&now.miopen, &now.rocm))
    {
        let versions = |run: &Environment| {
            format!(
                "MIOpen {}{}",
                run.miopen,
                run.rocm.as_ref().map_or(String::new(), |rocm| format!(" on ROCm {rocm}"))
            )
        };
        notes.push(format!(
            "the baseline is from {}, and this is {}; after an upgrade, start afresh with `miogate baseline record --restart`",
            versions(then),
            versions(now)
        ));
    }
    notes
}
