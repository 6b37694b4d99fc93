//! Why a suite failed, as plain text for the terminal and for JUnit.

use super::view::{self, MESSAGE, NAME};
use crate::outcome::{KernelTime, ProblemResult, Report, SuiteResult, Verdict};
use crate::words;

/// A list is given in full up to this length. Of a longer one only the start is, since nobody reads hundreds.
const WHOLE_LIST: usize = 30;
const START_OF_LIST: usize = 10;
const CONTRIBUTORS: usize = 5;
const KERNELS: usize = 5;

pub fn failure_text(report: &Report, suite: &SuiteResult) -> String {
    explain(suite, &view::worst_first(report.problems.iter().filter(|problem| problem.suites.contains(&suite.name))))
}

/// A line for each of the first problems with this verdict, if there are any.
pub fn listing(report: &Report, verdict: Verdict) -> Option<String> {
    let problems = view::worst_first(report.problems.iter().filter(|problem| problem.verdict == verdict));
    let line = |problem: &&ProblemResult| {
        let times = view::times_text(problem.baseline_ms, problem.ms, problem.change);
        let solvers = view::solver_change(problem).map(|_| format!(", {}", view::solver_text(problem)));
        format!("  {}: {times}{}\n", problem.command.label(), solvers.unwrap_or_default())
    };
    let rest = (problems.len() > START_OF_LIST).then(|| format!("  and {} more\n", problems.len() - START_OF_LIST));
    let lines: String = problems.iter().take(START_OF_LIST).map(line).chain(rest).collect();
    (!problems.is_empty()).then(|| format!("{}:\n{lines}", view::verdict_word(verdict)))
}

/// The failure in one line.
pub fn gist(suite: &SuiteResult, members: &[&ProblemResult]) -> String {
    let of_all = |verdict, what: &str| {
        let count = failing(members, verdict).len();
        (count > 0).then(|| format!("{count} of {} {what}", words::count(members.len(), "problem")))
    };
    let parts: Vec<String> = [of_all(Verdict::Regressed, "regressed"), of_all(Verdict::Error, "failed to run")]
        .into_iter()
        .flatten()
        .collect();
    match (parts.is_empty(), suite.verdict) {
        (false, _) => parts.join(", and "),
        (true, Verdict::Regressed) => "the suite is slower as a whole, though no single problem failed".to_owned(),
        (true, _) => "the suite could not be judged".to_owned(),
    }
}

/// `members` are the suite's problems, worst first.
pub fn explain(suite: &SuiteResult, members: &[&ProblemResult]) -> String {
    let mut head = vec![format!("{}: {}", words::line(&suite.name, NAME), gist(suite, members))];
    head.extend(
        suite.ms.map(|_| format!("  suite time: {}", view::times_text(suite.baseline_ms, suite.ms, suite.change))),
    );
    head.extend(suite.reason.as_deref().map(|reason| format!("  {}", words::line(reason, MESSAGE))));
    head.extend(view::pattern_sentences(members).iter().map(|sentence| format!("  {sentence}")));
    head.extend(view::drift_note(members.iter().copied()).map(|note| format!("  {note}")));
    let mut paragraphs = vec![head.join("\n")];
    paragraphs.extend(listed(&failing(members, Verdict::Regressed), "regressed"));
    paragraphs.extend(listed(&failing(members, Verdict::Error), "failed to run"));
    if paragraphs.len() == 1 && suite.verdict == Verdict::Regressed {
        paragraphs.push("These lost the most time:".to_owned());
        paragraphs.extend(contributors(members).into_iter().map(entry));
    }
    paragraphs.join("\n\n")
}

fn failing<'a>(members: &[&'a ProblemResult], verdict: Verdict) -> Vec<&'a ProblemResult> {
    members.iter().copied().filter(|problem| problem.verdict == verdict && problem.fails()).collect()
}

fn contributors<'a>(members: &[&'a ProblemResult]) -> Vec<&'a ProblemResult> {
    let lost = |problem: &ProblemResult| problem.ms.zip(problem.baseline_ms).map_or(0.0, |(new, old)| new - old);
    let mut slower: Vec<&ProblemResult> = members.iter().copied().filter(|problem| lost(problem) > 0.0).collect();
    slower.sort_by(|a, b| lost(b).total_cmp(&lost(a)));
    slower.truncate(CONTRIBUTORS);
    slower
}

fn listed(problems: &[&ProblemResult], what: &str) -> Vec<String> {
    let shown = if problems.len() <= WHOLE_LIST { problems.len() } else { START_OF_LIST };
    let rest = (shown < problems.len())
        .then(|| format!("{} more {what}; index.html and results.csv list them all", problems.len() - shown));
    problems[..shown].iter().copied().map(entry).chain(rest).collect()
}

fn entry(problem: &ProblemResult) -> String {
    let mut lines = vec![format!("{} ({})", problem.command.label(), words::describe(&problem.command))];
    let mut add =
        |name: &str, value: String| lines.push(format!("  {name:<10} {}", value.replace('\n', "\n             ")));
    if let Some(error) = &problem.error {
        add("error:", words::lines(error, MESSAGE));
    }
    if let Some(log) = &problem.log {
        add("log:", format!("{} in the run's folder", words::line(log, NAME)));
    }
    if problem.ms.is_some() {
        let times = view::times_text(problem.baseline_ms, problem.ms, problem.change);
        let samples = words::count(problem.samples, "sample");
        add("time:", format!("{times} over {samples}; the limit is +{}%", limit(problem)));
        add("solver:", view::solver_text(problem));
    }
    for (name, kernels) in [("kernels:", &problem.kernels), ("before:", &problem.reference_kernels)] {
        if !kernels.is_empty() {
            add(name, kernels.iter().take(KERNELS).map(kernel).collect::<Vec<_>>().join("\n"));
        }
    }
    add("reproduce:", view::reproduce(problem));
    lines.join("\n")
}

/// The threshold, less the digits that a trip through logarithms leaves behind.
pub fn limit(problem: &ProblemResult) -> f64 {
    (problem.threshold_percent * 100.0).round() / 100.0
}

fn kernel(kernel: &KernelTime) -> String {
    format!(
        "{} in {}: {}",
        words::ms(Some(kernel.total_ms)),
        words::count(kernel.count as usize, "call"),
        words::line(&kernel.name, 120)
    )
}
