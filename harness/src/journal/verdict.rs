//! From the tallies of a run, or of all its shards, to its report.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::{Ending, SuiteSpec, Tally};
use crate::gate::{self, Allowance, State, Test};
use crate::outcome::{Change, Check, ProblemResult, Report, SCHEMA, Status, SuiteResult, Verdict, ms_of};
use crate::problem::Problem;
use crate::words::count;

/// The test that fails when a run is not green and no suite has failed.
pub const VERDICT_CHECK: &str = "gate::verdict";

/// The suites that these shards should cover between them, and do not.
pub fn missing_suites(shards: &[Tally]) -> Vec<&str> {
    let headers = || shards.iter().map(|shard| &shard.header);
    let specs = headers().flat_map(|header| header.suites.iter().chain(header.ignored.iter().map(|(spec, _)| spec)));
    let covered: BTreeSet<&str> = specs.map(|spec| spec.name.as_str()).collect();
    let whole: BTreeSet<&str> =
        headers().flat_map(|header| &header.part).flat_map(|part| &part.whole).map(String::as_str).collect();
    whole.difference(&covered).copied().collect()
}

/// Judges the shards as one run. Where they overlap the worst verdict stands, so that a retry cannot reroll a red.
pub fn report(shards: &mut [Tally]) -> Report {
    shards.iter_mut().for_each(|shard| shard.gate.calibrate());
    let shards = &*shards;
    let problems = merged_problems(shards);
    let mut report = Report { schema: SCHEMA, suites: merged_suites(shards, &problems), ..Report::default() };
    report.problems = problems.into_values().collect();
    if let Some(first) = shards.first() {
        report.target = first.header.target.clone();
        (report.environment, report.reference) = (first.header.environment.clone(), first.header.reference.clone());
    }
    for shard in shards {
        report.launches = report.launches.saturating_add(shard.launches);
        report.seconds = report.seconds.max(shard.seconds);
        extend_unique(&mut report.environment.cards, shard.cards.iter().cloned());
        extend_unique(&mut report.notes, notes(shard));
    }
    (report.status, report.headline) = conclude(shards, &report);
    if report.status != Status::Green && !report.suites.iter().any(SuiteResult::fails) {
        report.checks.push(Check { name: VERDICT_CHECK.to_owned(), passed: false, message: report.headline.clone() });
    }
    report
}

fn extend_unique(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

fn notes(shard: &Tally) -> impl Iterator<Item = String> {
    let aside = shard
        .set_aside
        .iter()
        .map(|(card, why)| format!("GPU {card} was set aside, and none of its times count: {why}"));
    let failed = (shard.failed_launches > 0)
        .then(|| format!("{} failed; the output is in failed/", count(shard.failed_launches as usize, "launch")));
    shard.notes.iter().cloned().chain(aside).chain(failed)
}

fn merged_problems(shards: &[Tally]) -> BTreeMap<&Problem, ProblemResult> {
    let mut merged = BTreeMap::new();
    for shard in shards {
        let mut suites = vec![Vec::new(); shard.header.problems.len()];
        for (spec, test) in shard.header.suites.iter().zip(&shard.header.design.tests) {
            test.members.iter().for_each(|&(case, layers)| suites[case].push((spec.name.clone(), layers)));
        }
        for (case, suites) in suites.into_iter().enumerate() {
            let mut result = problem_result(shard, case, suites);
            match merged.entry(&shard.header.problems[case].command) {
                Entry::Vacant(slot) => drop(slot.insert(result)),
                Entry::Occupied(mut slot) => {
                    let rank = |result: &ProblemResult| (result.fails(), result.verdict, result.samples);
                    if rank(&result) > rank(slot.get()) {
                        std::mem::swap(&mut result, slot.get_mut());
                    }
                    extend_unique(&mut slot.get_mut().suites, result.suites);
                    slot.get_mut().suites.sort();
                    slot.get_mut().layers.extend(result.layers);
                }
            }
        }
    }
    merged
}

pub(super) fn verdict_of(shard: &Tally, case: usize) -> Verdict {
    match shard.gate.case(case).state {
        State::Failed => Verdict::Regressed,
        _ if shard.errors.get(&case).is_some_and(|error| error.reference) => Verdict::Inconclusive,
        _ if shard.errors.contains_key(&case) => Verdict::Error,
        State::Excused => Verdict::Regressed,
        State::Untimed => Verdict::Skipped,
        State::Uncompared => Verdict::NoBaseline,
        State::Open | State::Inconclusive => Verdict::Inconclusive,
        State::Passed => Verdict::Pass,
        State::Improved => Verdict::Improved,
    }
}

fn time_of(shard: &Tally, case: usize) -> Option<f64> {
    let logs: Vec<f64> = shard.samples[case].iter().map(|sample| sample.ms.ln()).collect();
    (!logs.is_empty()).then(|| ms_of(gate::robust_mean(&logs)))
}

fn problem_result(shard: &Tally, case: usize, suites: Vec<(String, u32)>) -> ProblemResult {
    let (spec, design, result) =
        (&shard.header.problems[case], &shard.header.design.cases[case], shard.gate.case(case));
    let (samples, [solver, old_solver]) = (&shard.samples[case], shard.solvers[case].clone());
    let verdict = verdict_of(shard, case);
    let error = shard.errors.get(&case);
    let excuse = design.allowance.filter(|_| result.state == State::Excused).map(|allowance| match allowance {
        Allowance::Waived(_) => format!("waived: {}", spec.waiver.as_deref().unwrap_or_default()),
        Allowance::OnMain(_) => "already on main".to_owned(),
    });
    let [before, after] = &shard.header.reproduce;
    let arguments = || spec.command.shape.arguments(&[spec.command.direction]).join(" ");
    ProblemResult {
        key: spec.command.key(),
        command: spec.command.clone(),
        layers: suites.iter().filter(|(_, layers)| *layers > 1).cloned().collect(),
        suites: suites.into_iter().map(|(name, _)| name).collect(),
        verdict,
        samples: samples.len(),
        ms: time_of(shard, case),
        baseline_ms: result.is_compared().then(|| ms_of(result.level)),
        solver,
        baseline_solver: old_solver.or_else(|| spec.baseline_solver.clone()),
        change: result.is_compared().then(|| Change::from_log(result.delta, result.variance)),
        threshold_percent: (1e6 * design.threshold.exp_m1()).round() / 1e4,
        times_ms: samples.iter().map(|sample| sample.ms).collect(),
        baseline_times_ms: spec
            .baseline_times_ms
            .iter()
            .copied()
            .chain(samples.iter().filter_map(|sample| sample.old_ms))
            .collect(),
        excuse,
        error: error.map(|error| error.why.clone()),
        log: error.and_then(|error| error.log.clone()),
        reproduce: (verdict >= Verdict::Inconclusive).then(|| format!("{before} {} {after}", arguments())),
        kernels: Vec::new(),
        reference_kernels: Vec::new(),
    }
}

fn merged_suites(shards: &[Tally], problems: &BTreeMap<&Problem, ProblemResult>) -> Vec<SuiteResult> {
    let mut merged: BTreeMap<&str, SuiteResult> = BTreeMap::new();
    for shard in shards {
        let header = &shard.header;
        let ignored =
            header.ignored.iter().map(|(spec, why)| (spec, SuiteResult { reason: Some(why.clone()), ..named(spec) }));
        let run = header
            .suites
            .iter()
            .zip(&header.design.tests)
            .map(|(spec, test)| (spec, suite_result(shard, spec, test, problems)));
        for (spec, result) in ignored.chain(run) {
            if merged.get(spec.name.as_str()).is_none_or(|other| result.verdict > other.verdict) {
                merged.insert(&spec.name, result);
            }
        }
    }
    merged.into_values().collect()
}

fn named(spec: &SuiteSpec) -> SuiteResult {
    SuiteResult { name: spec.name.clone(), model: spec.model.clone(), ..SuiteResult::default() }
}

fn suite_result(
    shard: &Tally,
    spec: &SuiteSpec,
    test: &Test,
    problems: &BTreeMap<&Problem, ProblemResult>,
) -> SuiteResult {
    let whole = shard.gate.test(test);
    let members = || test.members.iter().filter_map(|&(case, _)| problems.get(&shard.header.problems[case].command));
    let having = |verdict: Verdict| members().filter(|problem| problem.verdict == verdict).count();
    let compared = test.members.iter().filter(|&&(case, _)| shard.gate.case(case).is_compared()).count();
    let change = (compared > 0).then(|| Change::from_log(whole.delta, whole.variance));
    let slower = || format!("the suite as a whole is slower by {}", Change::from_log(whole.delta, whole.variance));
    let (verdict, reason) = match members().filter(|problem| problem.fails()).map(|problem| problem.verdict).max() {
        Some(worst) => (worst, None),
        None if !shard.is_complete() => {
            (Verdict::Skipped, Some("the run ended before this suite was judged".to_owned()))
        }
        None if whole.failed => {
            (Verdict::Regressed, Some(format!("{}; its limit is {:.1}%", slower(), 100.0 * whole.threshold.exp_m1())))
        }
        None if gate::is_blind(having(Verdict::Inconclusive), compared) => (Verdict::Inconclusive, None),
        None if compared == 0 => (Verdict::NoBaseline, None),
        None if whole.excused => (Verdict::Pass, Some(format!("{}, which is waived or already on main", slower()))),
        None if whole.improved => (Verdict::Improved, None),
        None => (Verdict::Pass, None),
    };
    let total = |time: &dyn Fn(usize) -> Option<f64>| -> Option<f64> {
        test.members.iter().map(|&(case, layers)| Some(f64::from(layers) * time(case)?)).sum()
    };
    let shapes: BTreeSet<usize> = test.members.iter().map(|&(case, _)| shard.header.design.cases[case].shape).collect();
    SuiteResult {
        verdict,
        ms: total(&|case| time_of(shard, case)),
        baseline_ms: total(&|case| {
            Some(shard.gate.case(case)).filter(|result| result.is_compared()).map(|result| ms_of(result.level))
        }),
        change,
        reason,
        seconds: shapes
            .iter()
            .filter_map(|shape| shard.shape_seconds.get(shape))
            .fold(0.0, |sum, seconds| sum + seconds),
        ..named(spec)
    }
}

fn conclude(shards: &[Tally], report: &Report) -> (Status, String) {
    let having = |verdict: Verdict| report.problems.iter().filter(|problem| problem.verdict == verdict).count();
    let excused =
        report.problems.iter().filter(|problem| problem.verdict == Verdict::Regressed && !problem.fails()).count();
    let is_judged = |problem: &&ProblemResult| problem.change.is_some() || problem.verdict == Verdict::Inconclusive;
    let compared = report.problems.iter().filter(is_judged).count();
    let red_suites = report.suites.iter().filter(|suite| suite.fails()).count();
    let run_suites =
        shards.iter().flat_map(|shard| &shard.header.suites).map(|spec| &spec.name).collect::<BTreeSet<_>>().len();
    let listed = |parts: &[(usize, &str)]| -> String {
        parts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("; {} {what}", count(*number, "problem")))
            .collect()
    };
    let early = shards.iter().map(|shard| shard.ending.as_ref()).filter(|ending| *ending != Some(&Ending::Complete));
    let early = early.map(cut_short).max_by_key(|(status, _)| *status as u8);
    if red_suites > 0 {
        let causes =
            listed(&[(having(Verdict::Regressed) - excused, "regressed"), (having(Verdict::Error), "kept failing")]);
        let causes = if causes.is_empty() { "; no single problem shows it".to_owned() } else { causes };
        let rest = early.map_or("", |_| "; the run ended early, so there may be more");
        return (Status::Red, format!("{red_suites} of {} failed{causes}{rest}", count(run_suites, "suite")));
    }
    if let Some(early) = early {
        return early;
    }
    // One shard's share of inconclusive problems swings widely, so the rule waits for the whole run.
    if missing_suites(shards).is_empty() && gate::is_blind(having(Verdict::Inconclusive), compared) {
        return (Status::Blind, blind_advice(report, compared));
    }
    let rest = listed(&[
        (having(Verdict::Improved), "improved"),
        (excused, "slower but waived or already on main"),
        (having(Verdict::Inconclusive), "inconclusive"),
        (having(Verdict::NoBaseline), "with no baseline"),
    ]);
    let scope = format!("{} of {}", count(report.problems.len(), "problem"), count(run_suites, "suite"));
    (
        Status::Green,
        if compared == 0 {
            format!("Timed {scope}, and compared nothing: no baseline was used")
        } else {
            format!("No regression in {scope}{rest}")
        },
    )
}

fn cut_short(ending: Option<&Ending>) -> (Status, String) {
    const RESUME: &str = "continue it with --resume";
    match ending {
        Some(Ending::Refused(why)) => (Status::Red, why.clone()),
        Some(Ending::OutOfTime) => {
            (Status::Blind, format!("No verdict: time ran out with problems open; raise --time-limit, or {RESUME}"))
        }
        Some(Ending::Broken(why)) => (Status::Broken, format!("No verdict: {why}")),
        Some(_) => (Status::Broken, format!("No verdict: the run was interrupted; {RESUME}")),
        None => (Status::Broken, format!("No verdict: the run was killed or is still going; {RESUME}")),
    }
}

fn blind_advice(report: &Report, compared: usize) -> String {
    let unsure: Vec<&ProblemResult> =
        report.problems.iter().filter(|problem| problem.verdict == Verdict::Inconclusive).collect();
    if let Some(error) = unsure.iter().find_map(|problem| problem.error.as_ref()) {
        return format!("No verdict: {} of {compared} problems are inconclusive; {error}", unsure.len());
    }
    let mut tops: Vec<f64> = unsure.iter().filter_map(|problem| Some(problem.change?.high)).collect();
    tops.sort_by(f64::total_cmp);
    let enough = tops.get(tops.len() * 9 / 10).map_or(0.0, |top| top.ceil());
    format!(
        "No verdict: {} of {compared} problems are inconclusive. Quiet the machine, record more baseline runs on these cards, \
         compare two builds with --against, or raise the threshold to about {enough}%",
        unsure.len()
    )
}
