//! `index.html`. It has no script: `<details>` keeps thousands of rows out of the way, and unrendered, until asked.

use std::collections::HashMap;
use std::path::{Component, Path};

use askama::Template;

use super::failure;
use super::plot::{self, Scale};
use super::view::{self, Fact, MESSAGE, NAME, View};
use crate::outcome::{Change, ProblemResult, Report, Status, SuiteResult, Verdict};
use crate::words;

/// How many problems get plots. The rest are listed under their suites.
const PROBLEMS_PLOTTED: usize = 300;
const KERNELS: usize = 20;

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
pub struct Page<'a> {
    report: &'a Report,
    patterns: &'a [String],
    drift: Option<&'a str>,
    facts: Vec<Fact>,
    suite_tally: Vec<(Verdict, usize)>,
    problem_tally: Vec<(Verdict, usize)>,
    suites: Vec<SuiteRow<'a>>,
    problems: Vec<ProblemRow<'a>>,
    /// How many problems that need a look have no row of their own.
    unplotted: usize,
}

/// The cells that suites and problems have in common.
struct Cells {
    /// Also the CSS class that colours the row.
    verdict: &'static str,
    old: String,
    new: String,
    percent: String,
    bounds: String,
}

impl Cells {
    fn new(verdict: &'static str, old: Option<f64>, new: Option<f64>, change: Option<Change>) -> Self {
        let time = |ms: Option<f64>| ms.map_or_else(|| words::NONE.to_owned(), words::number);
        Self {
            verdict,
            old: time(old),
            new: time(new),
            percent: change.map_or_else(|| words::NONE.to_owned(), |change| format!("{:+.1}%", change.percent)),
            bounds: change.map(|change| format!("{:+.1} to {:+.1}", change.low, change.high)).unwrap_or_default(),
        }
    }

    fn of(problem: &ProblemResult) -> Self {
        let excused = problem.verdict == Verdict::Regressed && !problem.fails();
        Self::new(
            if excused { "excused" } else { problem.verdict.name() },
            problem.baseline_ms,
            problem.ms,
            problem.change,
        )
    }

    fn word(&self) -> String {
        self.verdict.replace('_', " ")
    }
}

struct SuiteRow<'a> {
    suite: &'a SuiteResult,
    cells: Cells,
    interval: String,
    tally: String,
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    problem: &'a ProblemResult,
    cells: Cells,
    /// The index of its own row.
    row: Option<usize>,
}

struct ProblemRow<'a> {
    problem: &'a ProblemResult,
    cells: Cells,
    interval: String,
    samples: Option<String>,
}

impl<'a> Page<'a> {
    /// How many rows stand outside the fold.
    const SUITES_SHOWN: usize = 5;
    const PROBLEMS_SHOWN: usize = 12;

    pub fn new(view: &'a View<'a>) -> Self {
        let notable = view.problems.iter().take_while(|problem| problem.verdict > Verdict::Pass).count();
        let plotted = &view.problems[..notable.clamp(Self::PROBLEMS_SHOWN, PROBLEMS_PLOTTED).min(view.problems.len())];
        let rows: HashMap<*const ProblemResult, usize> =
            plotted.iter().map(|&p| std::ptr::from_ref(p)).zip(0..).collect();
        let problem_scale = plot::interval_scale(
            plotted.iter().filter_map(|problem| Some((problem.change?, problem.threshold_percent))),
        );
        let suite_scale = plot::interval_scale(view.suites.iter().filter_map(|suite| Some((suite.change?, 2.0))));
        Self {
            report: view.report,
            patterns: &view.patterns,
            drift: view.drift.as_deref(),
            facts: view.facts(),
            suite_tally: view::tally(view.suites.iter().map(|suite| suite.verdict)),
            problem_tally: view::tally(view.problems.iter().map(|problem| problem.verdict)),
            suites: view
                .suites
                .iter()
                .map(|suite| SuiteRow::new(suite, view.members(suite), &rows, suite_scale))
                .collect(),
            problems: plotted.iter().map(|problem| ProblemRow::new(problem, problem_scale)).collect(),
            unplotted: notable.saturating_sub(plotted.len()),
        }
    }

    fn verdict(&self) -> &'static str {
        match self.report.status {
            Status::Green => "Green",
            Status::Red => "Red",
            Status::Blind => "Blind",
            Status::Broken => "Broken",
        }
    }

    fn differences(&self) -> Vec<&Fact> {
        self.facts.iter().filter(|fact| fact.differs).collect()
    }
}

impl<'a> SuiteRow<'a> {
    fn new(
        suite: &'a SuiteResult,
        members: &[&'a ProblemResult],
        rows: &HashMap<*const ProblemResult, usize>,
        scale: Scale,
    ) -> Self {
        let member = |&problem: &&'a ProblemResult| Member {
            problem,
            cells: Cells::of(problem),
            row: rows.get(&std::ptr::from_ref(problem)).copied(),
        };
        Self {
            suite,
            cells: Cells::new(suite.verdict.name(), suite.baseline_ms, suite.ms, suite.change),
            interval: suite.change.map(|change| plot::interval(change, None, scale)).unwrap_or_default(),
            tally: view::tally_text(members.iter().map(|problem| problem.verdict)),
            members: members.iter().map(member).collect(),
        }
    }
}

impl<'a> ProblemRow<'a> {
    fn new(problem: &'a ProblemResult, scale: Scale) -> Self {
        let interval = problem.change.map(|change| plot::interval(change, Some(problem.threshold_percent), scale));
        Self {
            problem,
            cells: Cells::of(problem),
            interval: interval.unwrap_or_default(),
            samples: plot::samples(problem),
        }
    }

    /// A link to the log, if it lies inside the run's folder.
    fn log_link(&self) -> Option<String> {
        let log = self.problem.log.as_deref()?;
        let inside = Path::new(log).components().all(|part| matches!(part, Component::Normal(_)));
        (inside && log.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))).then(|| format!("./{log}"))
    }

    /// Each kernel's name, and its calls and time before and now. The costliest come first.
    fn kernels(&self) -> Vec<(String, [String; 2])> {
        let sides = [&self.problem.reference_kernels, &self.problem.kernels];
        let mut all: Vec<_> = sides.into_iter().flatten().collect();
        all.sort_by(|a, b| b.total_ms.total_cmp(&a.total_ms));
        let mut seen = std::collections::HashSet::new();
        let cells = |name: &str| {
            sides.map(|side| match side.iter().find(|kernel| kernel.name == name) {
                Some(kernel) => {
                    format!("{} in {}", words::ms(Some(kernel.total_ms)), words::count(kernel.count as usize, "call"))
                }
                None => words::NONE.to_owned(),
            })
        };
        let distinct = all.into_iter().filter(|kernel| seen.insert(&kernel.name));
        distinct.take(KERNELS).map(|kernel| (name(&kernel.name), cells(&kernel.name))).collect()
    }
}

fn name(text: &str) -> String {
    words::line(text, NAME)
}

fn message(text: &str) -> String {
    words::lines(text, MESSAGE)
}
