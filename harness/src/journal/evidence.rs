//! What a finished run offers a baseline.

use std::ops::Range;

use super::Tally;
use super::verdict::verdict_of;
use crate::baseline::{Evidence, Finding, Judged, Measured, SuiteEvidence};
use crate::gate::{Allowance, State, Test};
use crate::outcome::{Environment, Verdict};
use crate::tuningdb::Rows;

fn measured(shard: &Tally, case: usize, passes: Range<usize>) -> Measured {
    let samples = shard.samples[case].iter().take(passes.end).skip(passes.start);
    Measured {
        problem: shard.header.problems[case].command.clone(),
        solver: shard.solvers[case][0].clone(),
        times: samples.map(|sample| (sample.card, sample.ms)).collect(),
    }
}

fn environment(shard: &Tally) -> Environment {
    Environment { cards: shard.cards.clone(), ..shard.header.environment.clone() }
}

/// The rankings that filled gaps in the databases. Later runs must use the same, or they would time other solvers.
fn gap_fillers(shard: &Tally) -> Rows {
    let mut rows = Rows::default();
    let adoptions = shard.adoptions.iter().map(|(_, adoption)| adoption);
    adoptions
        .filter(|adoption| adoption.fills_gap && adoption.arm == 0)
        .for_each(|adoption| rows.overlay(&adoption.rows));
    rows
}

/// Each pass of a recording as a run of its own, and the rankings that they were timed with.
pub fn passes(shard: &Tally) -> (impl Iterator<Item = (Environment, Vec<Measured>)>, Rows) {
    let pass = |pass: usize| {
        let run = Environment { id: format!("{}.{}", shard.header.environment.id, pass + 1), ..environment(shard) };
        (run, (0..shard.samples.len()).map(|case| measured(shard, case, pass..pass + 1)).collect())
    };
    ((0..shard.gate.passes()).map(pass), gap_fillers(shard))
}

/// A judged run. It gives only its opening samples: later ones were taken because the first looked slow.
pub fn evidence(shard: &Tally) -> Evidence {
    let design = &shard.header.design;
    let judged = |case: usize| {
        let result = shard.gate.case(case);
        let waived = matches!(design.cases[case].allowance, Some(Allowance::Waived(_)));
        Judged {
            measured: measured(shard, case, 0..shard.gate.passes()),
            finding: match verdict_of(shard, case) {
                Verdict::Error | Verdict::Skipped => Finding::Broken,
                Verdict::NoBaseline => Finding::Uncompared,
                Verdict::Pass | Verdict::Inconclusive => Finding::Unchanged,
                // The card that stayed may be an unusually fast one.
                Verdict::Improved if !shard.set_aside.is_empty() => Finding::Uncompared,
                Verdict::Improved => Finding::Improved,
                Verdict::Regressed if waived && result.state == State::Excused => Finding::Waived,
                Verdict::Regressed => Finding::Regressed,
            },
            baseline_ms: result.level.exp(),
            ms: (result.level + result.delta).exp(),
            confirmed: result.is_confirmed(),
            threshold: design.cases[case].threshold.exp(),
            waiver: shard.header.problems[case].waiver.clone(),
        }
    };
    let suite = |(name, test): (&String, &Test)| {
        let whole = shard.gate.test(test);
        let members: Vec<usize> = test.members.iter().map(|&(case, _)| case).collect();
        let allowances = || members.iter().filter_map(|&case| design.cases[case].allowance);
        let on_main =
            test.on_main.is_some() || !allowances().any(|allowance| matches!(allowance, Allowance::Waived(_)));
        let finding = match (whole.failed, whole.excused) {
            _ if !members.iter().any(|&case| shard.gate.case(case).is_compared()) => Finding::Uncompared,
            (false, false) => Finding::Unchanged,
            (false, true) if !on_main => Finding::Waived,
            _ => Finding::Regressed,
        };
        SuiteEvidence { name: name.clone(), members, finding, factor: whole.delta.exp() }
    };
    Evidence {
        run: environment(shard),
        problems: (0..design.cases.len()).map(judged).collect(),
        suites: shard.header.suites.iter().map(|spec| &spec.name).zip(&design.tests).map(suite).collect(),
        tuned: gap_fillers(shard),
    }
}
