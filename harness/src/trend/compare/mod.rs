//! Two finished sets of times, paired by problem and judged with no further launch.

mod judge;

use std::collections::BTreeMap;

use judge::Judgement;

use crate::error::{Error, Result};
use crate::gate;
use crate::outcome::{Change, Check, Environment, ProblemResult, Report, SCHEMA, Status, SuiteResult, Verdict, ms_of};
use crate::policy::Policy;
use crate::problem::Problem;
use crate::suite::Suite;
use crate::words;

/// Stands for the target of results that do not name theirs.
const UNKNOWN_TARGET: &str = "unknown";

/// One set of times.
#[derive(Clone, Debug, Default)]
pub struct Side {
    pub target: Option<String>,
    pub environment: Environment,
    /// Each suite's problems, with their layer counts.
    pub suites: BTreeMap<String, BTreeMap<Problem, u32>>,
    pub problems: BTreeMap<Problem, Times>,
    /// Whether it is a folder of result files.
    pub is_folder: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    /// One for each launch.
    pub ms: Vec<f64>,
    /// Earlier launches of the problem, which say how noisy it is and nothing else.
    pub earlier_ms: Vec<f64>,
    pub solver: Option<String>,
    /// Why it has no time, if the driver is to blame.
    pub error: Option<String>,
}

impl TryFrom<Report> for Side {
    type Error = Error;

    fn try_from(report: Report) -> Result<Self> {
        if report.status == Status::Broken || report.problems.iter().any(|problem| problem.verdict == Verdict::Skipped)
        {
            return Err(Error::input("this run is unfinished").help("finish it with `miogate run --resume`"));
        }
        let mut side = Self { target: Some(report.target), environment: report.environment, ..Self::default() };
        let usable = |times: Vec<f64>| times.into_iter().filter(super::is_time).collect();
        for result in report.problems {
            for suite in result.suites {
                let layers = result.layers.get(&suite).copied().unwrap_or(1).max(1);
                side.suites.entry(suite).or_default().insert(result.command.clone(), layers);
            }
            let (ms, earlier_ms) = (usable(result.times_ms), usable(result.baseline_times_ms));
            side.problems.insert(result.command, Times { ms, earlier_ms, solver: result.solver, error: result.error });
        }
        Ok(side)
    }
}

impl Side {
    fn timed(&self, problem: &Problem) -> Option<&Times> {
        self.problems.get(problem).filter(|times| !times.ms.is_empty())
    }
}

/// A problem of the new side.
struct Pair<'a> {
    problem: &'a Problem,
    suites: Vec<&'a str>,
    old: Option<&'a Times>,
    new: &'a Times,
}

pub fn compare(old: &Side, new: &Side, target: Option<&str>, policy: &Policy) -> Result<Report> {
    let target = common_target([old.target.as_deref(), new.target.as_deref(), target])?;
    let mut pairs: BTreeMap<&Problem, Pair> = BTreeMap::new();
    for (suite, problem) in
        new.suites.iter().flat_map(|(suite, layers)| layers.keys().map(move |problem| (suite, problem)))
    {
        let Some(times) = new.problems.get(problem) else { continue };
        let pair = Pair { problem, suites: Vec::new(), old: old.timed(problem), new: times };
        pairs.entry(problem).or_insert(pair).suites.push(suite);
    }
    let pairs: Vec<Pair> = pairs.into_values().collect();
    if !pairs.iter().any(|pair| pair.old.is_some() && !pair.new.ms.is_empty()) {
        return Err(
            Error::input("no problem has a time on both sides").help("check that the two are of the same suites")
        );
    }
    let same_cards = !new.environment.cards.is_empty() && old.environment.cards == new.environment.cards;
    let judgement = Judgement::new(&pairs, &new.suites, target, policy, same_cards);
    let problems: Vec<ProblemResult> =
        pairs.iter().zip(0..).map(|(pair, case)| problem_result(pair, case, &judgement)).collect();
    let mut report = Report {
        schema: SCHEMA,
        target: target.to_owned(),
        environment: new.environment.clone(),
        reference: Some(old.environment.clone()),
        notes: judgement.notes(),
        suites: new
            .suites
            .keys()
            .zip(0..)
            .map(|(name, test)| suite_result(name, test, &judgement, &problems))
            .collect(),
        problems,
        ..Report::default()
    };
    conclude(&mut report, old, new);
    Ok(report)
}

fn common_target(named: [Option<&str>; 3]) -> Result<&str> {
    let mut named = named.into_iter().flatten();
    let first = named.next().unwrap_or(UNKNOWN_TARGET);
    match named.find(|other| *other != first) {
        None => Ok(first),
        Some(other) => Err(Error::input(format!("these times are of two targets, {first} and {other}"))
            .help("times of one kind of device say nothing about another; compare runs of one target")),
    }
}

fn problem_result(pair: &Pair, case: usize, judgement: &Judgement) -> ProblemResult {
    let level = |ms: &[f64]| (!ms.is_empty()).then(|| ms_of(gate::robust_mean(&judge::logs(ms))));
    let result = judgement.gate.case(case);
    let error = pair.new.error.clone().filter(|_| pair.old.is_some());
    ProblemResult {
        key: pair.problem.key(),
        command: pair.problem.clone(),
        suites: pair.suites.iter().map(|&suite| suite.to_owned()).collect(),
        layers: BTreeMap::new(),
        verdict: if error.is_some() { Verdict::Error } else { judgement.verdicts[case] },
        samples: pair.new.ms.len(),
        ms: level(&pair.new.ms),
        baseline_ms: pair.old.and_then(|old| level(&old.ms)),
        solver: pair.new.solver.clone(),
        baseline_solver: pair.old.and_then(|old| old.solver.clone()),
        change: result.is_compared().then(|| Change::from_log(result.delta, result.variance)),
        threshold_percent: super::percent(judgement.gate.design().cases[case].threshold),
        times_ms: pair.new.ms.clone(),
        baseline_times_ms: pair.old.map(|old| old.ms.clone()).unwrap_or_default(),
        excuse: None,
        error,
        log: None,
        reproduce: None,
        kernels: Vec::new(),
        reference_kernels: Vec::new(),
    }
}

fn suite_result(name: &str, index: usize, judgement: &Judgement, problems: &[ProblemResult]) -> SuiteResult {
    let test = &judgement.gate.design().tests[index];
    let members = || test.members.iter().map(|&(case, layers)| (&problems[case], f64::from(layers)));
    let compared = || members().filter(|(problem, _)| problem.change.is_some());
    let total = |time: fn(&ProblemResult) -> Option<f64>| {
        compared().filter_map(|(problem, layers)| Some(layers * time(problem)?)).reduce(|sum, ms| sum + ms)
    };
    let (whole, failing) = (judgement.gate.test(test), members().filter(|(problem, _)| problem.fails()));
    let (verdict, reason) = match failing.map(|(problem, _)| problem.verdict).max() {
        Some(worst) => (worst, None),
        None if compared().next().is_none() => (Verdict::NoBaseline, None),
        None => judgement.of_suite(test),
    };
    SuiteResult {
        name: name.to_owned(),
        model: Suite { name: name.to_owned(), layers: Vec::new() }.model(),
        verdict,
        ms: total(|problem| problem.ms),
        baseline_ms: total(|problem| problem.baseline_ms),
        change: compared().next().map(|_| Change::from_log(whole.delta, whole.variance)),
        reason,
        seconds: 0.0,
    }
}

fn conclude(report: &mut Report, old: &Side, new: &Side) {
    let having = |verdict: Verdict| report.problems.iter().filter(|problem| problem.verdict == verdict).count();
    let compared = report.problems.iter().filter(|problem| problem.change.is_some()).count();
    let is_gone = |it: &&Problem| {
        old.timed(it).is_some() && new.problems.get(it).is_none_or(|new| new.ms.is_empty() && new.error.is_none())
    };
    let gone: Vec<&Problem> = old.problems.keys().filter(is_gone).collect();
    // A run of fewer suites was not cut short. A folder of fewer result files is what a failed stage leaves.
    let is_expected = |name: &String| new.suites.contains_key(name) || old.suites.len() == 1 || new.is_folder;
    let shared = || old.suites.iter().filter(|(name, _)| is_expected(name));
    let absent: Vec<&str> = old.suites.keys().filter(|it| !new.suites.contains_key(*it)).map(String::as_str).collect();
    if !absent.is_empty() && old.suites.len() > 1 {
        report.notes.push(format!("only the old results have {}", words::line(&absent.join(", "), 1000)));
    }
    let lost = gone.iter().filter(|problem| shared().any(|(_, layers)| layers.contains_key(problem))).count();
    let others = [Verdict::Regressed, Verdict::Error, Verdict::Inconclusive, Verdict::Improved, Verdict::NoBaseline];
    let phrases = ["regressed", "failed to run", "inconclusive", "improved", "only in the new results"];
    let counts = others.map(having).into_iter().zip(phrases).chain([(gone.len(), "only in the old results")]);
    let counts: String =
        counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")).collect();
    let red = report.suites.iter().filter(|suite| suite.fails()).count();
    let (status, verdict) = if red > 0 {
        (Status::Red, format!("{red} of {} suites failed", report.suites.len()))
    } else if gate::is_blind(having(Verdict::Inconclusive) + lost, compared + lost) || lost > compared {
        (Status::Blind, "No verdict: too many problems are inconclusive or missing".to_owned())
    } else {
        (Status::Green, "No regression is proven".to_owned())
    };
    (report.status, report.headline) = (status, format!("{verdict}. Problems: {compared} compared{counts}"));
    if status == Status::Blind {
        report.checks.push(Check {
            name: "compare::verdict".to_owned(),
            passed: false,
            message: report.headline.clone(),
        });
    }
}

#[cfg(test)]
mod tests;
