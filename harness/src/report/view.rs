//! What all the reports of a run share: the order of its rows, its patterns, and how it differs from its baseline.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::patterns;
use crate::gate::median;
use crate::outcome::{Change, Environment, ProblemResult, Report, SuiteResult, Verdict};
use crate::words;

/// The longest name that is shown in full.
pub const NAME: usize = 255;
/// The longest line of a message or command that is shown in full.
pub const MESSAGE: usize = 4000;

pub struct View<'a> {
    pub report: &'a Report,
    /// Worst first, as are `suites` and the members of each.
    pub problems: Vec<&'a ProblemResult>,
    pub suites: Vec<&'a SuiteResult>,
    members: HashMap<&'a str, Vec<&'a ProblemResult>>,
    pub patterns: Vec<String>,
    pub drift: Option<String>,
}

impl<'a> View<'a> {
    pub fn new(report: &'a Report) -> Self {
        let problems = worst_first(report.problems.iter());
        let mut suites: Vec<&SuiteResult> = report.suites.iter().collect();
        suites.sort_by(|a, b| b.verdict.cmp(&a.verdict).then_with(|| by_size(a.verdict, a.change, b.change)));
        let mut members: HashMap<&str, Vec<&ProblemResult>> = HashMap::new();
        for problem in &problems {
            problem.suites.iter().for_each(|suite| members.entry(suite).or_default().push(problem));
        }
        Self {
            report,
            patterns: pattern_sentences(&problems),
            drift: drift_note(&report.problems),
            problems,
            suites,
            members,
        }
    }

    pub fn members(&self, suite: &SuiteResult) -> &[&'a ProblemResult] {
        self.members.get(suite.name.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The run's circumstances beside the baseline's.
    pub fn facts(&self) -> Vec<Fact> {
        facts(self.report.reference.as_ref(), &self.report.environment)
    }
}

pub fn facts(old: Option<&Environment>, new: &Environment) -> Vec<Fact> {
    // Imported times say nothing of where they were taken.
    let old = old.filter(|old| old.started > 0 || !old.miopen.is_empty()).map(facts_of);
    let fact = |(at, (name, new)): (usize, (&'static str, String))| {
        let old = old.as_ref().map(|old| old[at].1.clone());
        let always_differs = ["Run", "Started"].contains(&name);
        Fact { name, differs: !always_differs && old.as_ref().is_some_and(|old| *old != new), old, new }
    };
    facts_of(new).into_iter().enumerate().map(fact).collect()
}

pub struct Fact {
    pub name: &'static str,
    pub old: Option<String>,
    pub new: String,
    pub differs: bool,
}

fn facts_of(environment: &Environment) -> [(&'static str, String); 13] {
    let sorted = |items: &[String]| {
        let mut items = items.to_vec();
        items.sort();
        items.join(", ")
    };
    let facts = [
        ("Commit", environment.commit.as_deref().map(words::commit).unwrap_or_default()),
        ("MIOpen", environment.miopen.clone()),
        ("ROCm", environment.rocm.clone().unwrap_or_default()),
        ("Golden", environment.golden.map(|version| version.to_string()).unwrap_or_default()),
        ("Tuning", environment.tune.clone()),
        ("Variables", sorted(&environment.env)),
        ("Iterations", environment.iterations.map(|count| count.to_string()).unwrap_or_default()),
        ("Device", environment.product.clone()),
        ("Host", environment.host.clone()),
        ("Cards", sorted(&environment.cards)),
        ("Driver", environment.driver.clone()),
        ("Run", environment.id.clone()),
        ("Started", words::minute(environment.started)),
    ];
    facts.map(|(name, value)| (name, if value.is_empty() { words::NONE.into() } else { words::line(&value, MESSAGE) }))
}

/// What fails comes first, then by verdict, then the largest change.
pub fn worst_first<'a>(problems: impl Iterator<Item = &'a ProblemResult>) -> Vec<&'a ProblemResult> {
    let mut problems: Vec<&ProblemResult> = problems.collect();
    let rank = |problem: &ProblemResult| (problem.fails(), problem.verdict);
    problems.sort_by(|a, b| rank(b).cmp(&rank(a)).then_with(|| by_size(a.verdict, a.change, b.change)));
    problems
}

fn by_size(verdict: Verdict, a: Option<Change>, b: Option<Change>) -> Ordering {
    let sign = if verdict == Verdict::Improved { -1.0 } else { 1.0 };
    let size = |change: Option<Change>| change.map_or(f64::NEG_INFINITY, |change| sign * change.percent);
    size(b).total_cmp(&size(a))
}

/// A sentence for each pattern among the regressions, and one for those that fit none.
pub fn pattern_sentences(problems: &[&ProblemResult]) -> Vec<String> {
    let (patterns, others) = patterns::find(problems);
    let rest = (others > 0 && !patterns.is_empty())
        .then(|| format!("No pattern covers the other {}", words::count(others, "regression")));
    patterns.iter().map(ToString::to_string).chain(rest).collect()
}

/// By how much a problem's times differ more than its change says: the drift that the gate took off, as a factor.
pub fn drift(problem: &ProblemResult) -> Option<f64> {
    Some(problem.ms? / problem.baseline_ms? / (1.0 + problem.change?.percent / 100.0))
        .filter(|factor| factor.is_finite())
}

/// Says why the changes are smaller than the times suggest, if they visibly are.
pub fn drift_note<'a>(problems: impl IntoIterator<Item = &'a ProblemResult>) -> Option<String> {
    let percent = 100.0 * (median(&mut problems.into_iter().filter_map(drift).collect::<Vec<_>>()) - 1.0);
    (percent >= 0.5).then(|| {
        format!("Changes are net of {percent:.1}% that the whole run shares and that counts as the machine's drift")
    })
}

/// How many there are of each verdict, worst first.
pub fn tally(verdicts: impl Iterator<Item = Verdict>) -> Vec<(Verdict, usize)> {
    let mut counts = std::collections::BTreeMap::new();
    verdicts.for_each(|verdict| *counts.entry(verdict).or_insert(0) += 1);
    counts.into_iter().rev().collect()
}

/// `2 regressed, 70 pass`.
pub fn tally_text(verdicts: impl Iterator<Item = Verdict>) -> String {
    let counts = tally(verdicts).into_iter().map(|(verdict, count)| format!("{count} {}", verdict_word(verdict)));
    counts.collect::<Vec<_>>().join(", ")
}

pub fn verdict_word(verdict: Verdict) -> &'static str {
    if verdict == Verdict::NoBaseline { "no baseline" } else { verdict.name() }
}

/// The old and the new solver, if both are known and they differ.
pub fn solver_change(problem: &ProblemResult) -> Option<(&str, &str)> {
    problem.baseline_solver.as_deref().zip(problem.solver.as_deref()).filter(|(old, new)| old != new)
}

/// The solver before and after.
pub fn solver_text(problem: &ProblemResult) -> String {
    let name = |solver: &Option<String>| words::line(solver.as_deref().unwrap_or("unknown"), NAME);
    match (&problem.baseline_solver, &problem.solver) {
        (None, None) => words::NONE.to_owned(),
        (old, new) if old == new => format!("{} (unchanged)", name(new)),
        (old, new) => format!("{} -> {}", name(old), name(new)),
    }
}

/// A command that times the problem again.
pub fn reproduce(problem: &ProblemResult) -> String {
    problem
        .reproduce
        .as_deref()
        .map_or_else(|| format!("{} -V 0 -t 1", problem.command), |text| words::line(text, MESSAGE))
}

pub fn change_text(change: Option<Change>) -> String {
    change.map_or_else(|| words::NONE.to_owned(), |change| change.to_string())
}

/// `10.00 ms -> 11.20 ms, +12.0% [+10.1%, +13.9%]`, or as much of that as is known.
pub fn times_text(old: Option<f64>, new: Option<f64>, change: Option<Change>) -> String {
    let old = old.map(|old| format!("{} -> ", words::ms(Some(old)))).unwrap_or_default();
    format!("{old}{}{}", words::ms(new), change.map(|change| format!(", {change}")).unwrap_or_default())
}
