//! Times across stored runs: the series of a suite or a problem, the steps and drift in it, and the
//! comparison of two runs.

mod compare;
mod detect;
mod events;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

pub use compare::{Side, Times, compare};
pub use detect::{Fit, Piece, Step};
pub use events::{Event, events};

use crate::gate::median;
use crate::outcome::Environment;
use crate::problem::Problem;

/// A run's problems, each with the suites that hold it. Most runs share theirs.
pub type Catalogue = Vec<(Problem, Vec<String>)>;

/// As much of a stored run as history needs.
#[derive(Clone, Debug)]
pub struct Run {
    pub environment: Environment,
    pub suites: BTreeMap<String, Option<f64>>,
    pub problems: Rc<Catalogue>,
    /// For each of `problems`. A time is 0 where there is none.
    pub solvers: Rc<Vec<Option<String>>>,
    pub times_ms: Vec<f64>,
}

/// One target's runs, oldest first.
pub struct History {
    pub runs: Vec<Run>,
    /// Every problem that any run has. Its place here is its number.
    pub problems: Vec<Problem>,
    /// For each run.
    indices: Vec<Rc<Index>>,
}

/// A catalogue by problem number.
struct Index {
    places: Vec<Option<usize>>,
    members: BTreeMap<String, Vec<usize>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Suite(String),
    /// By number.
    Problem(usize),
}

pub struct Series {
    pub subject: Subject,
    pub name: String,
    /// Each run that timed it, by index, with the time in ms. `fit` counts in these points.
    pub points: Vec<(usize, f64)>,
    pub fit: Fit,
}

impl History {
    /// Orders the runs by commit where all have one, so that timing old commits later narrows a step's range.
    pub fn new(mut runs: Vec<Run>) -> Self {
        let by_commit = runs.iter().all(|run| run.environment.commit_time.is_some());
        runs.sort_by_key(|run| (run.environment.commit_time.filter(|_| by_commit), run.environment.started));
        let mut numbers = HashMap::new();
        let mut known = HashMap::new();
        let mut index_of = |run: &Run| {
            let index = known.entry(Rc::as_ptr(&run.problems));
            Rc::clone(index.or_insert_with(|| Rc::new(Index::new(&run.problems, &mut numbers))))
        };
        let indices = runs.iter().map(&mut index_of).collect();
        let numbered: BTreeMap<usize, Problem> =
            numbers.into_iter().map(|(problem, number)| (number, problem)).collect();
        Self { runs, problems: numbered.into_values().collect(), indices }
    }

    /// Every suite that any run has, with the numbers of the problems that it last held.
    pub fn suites(&self) -> BTreeMap<&str, &[usize]> {
        let members = self.indices.iter().flat_map(|index| &index.members);
        members.map(|(suite, members)| (suite.as_str(), members.as_slice())).collect()
    }

    /// `least` is the smallest change worth reporting, as a difference of logarithms.
    pub fn series(&self, subject: Subject, least: f64) -> Series {
        let time = |run| match &subject {
            Subject::Suite(suite) => self.suite_ms(run, suite),
            Subject::Problem(problem) => self.problem_ms(run, *problem),
        };
        let points: Vec<(usize, f64)> = (0..self.runs.len()).filter_map(|run| Some((run, time(run)?))).collect();
        let name = match &subject {
            Subject::Suite(suite) => suite.clone(),
            Subject::Problem(problem) => self.problems[*problem].label(),
        };
        let fit = detect::fit(&points.iter().map(|(_, ms)| ms.ln()).collect::<Vec<_>>(), least);
        Series { subject, name, points, fit }
    }

    fn place(&self, run: usize, problem: usize) -> Option<usize> {
        *self.indices[run].places.get(problem)?
    }

    fn problem_ms(&self, run: usize, problem: usize) -> Option<f64> {
        self.runs[run].times_ms.get(self.place(run, problem)?).copied().filter(is_time)
    }

    pub fn solver(&self, run: usize, problem: usize) -> Option<&str> {
        self.runs[run].solvers.get(self.place(run, problem)?)?.as_deref()
    }

    fn members(&self, run: usize, suite: &str) -> &[usize] {
        self.indices[run].members.get(suite).map_or(&[], Vec::as_slice)
    }

    /// A sum that lacks some of the suite's problems would pass for a gain.
    fn suite_ms(&self, run: usize, suite: &str) -> Option<f64> {
        let whole = || self.members(run, suite).iter().all(|&problem| self.problem_ms(run, problem).is_some());
        (*self.runs[run].suites.get(suite)?).filter(|ms| is_time(ms) && whole())
    }

    /// What else changed about the series' subject at a step.
    pub fn cause(&self, series: &Series, step: &Step) -> Cause<'_> {
        const NEARBY: usize = 5;
        let (old, new) = (series.run(step.before), series.run(step.after));
        let solvers =
            |problem| self.solver(old, problem).zip(self.solver(new, problem)).filter(|(old, new)| old != new);
        let suite = match &series.subject {
            Subject::Problem(problem) => return Cause { solvers: solvers(*problem), ..Cause::default() },
            Subject::Suite(suite) => suite,
        };
        let (earlier, later) = series.points.split_at(step.at);
        let sides = [&earlier[earlier.len().saturating_sub(NEARBY)..], &later[..later.len().min(NEARBY)]];
        let levels = |problem| {
            sides.map(|side| {
                median(&mut side.iter().filter_map(|&(run, _)| self.problem_ms(run, problem)).collect::<Vec<_>>())
            })
        };
        let moves = self.members(new, suite).iter().map(|&problem| (problem, levels(problem)));
        let pull = |[old, new]: [f64; 2]| (new - old) * step.size;
        let mover = moves.filter(|(_, levels)| levels[0] > 0.0).max_by(|a, b| pull(a.1).total_cmp(&pull(b.1)));
        let mover = mover.filter(|(_, levels)| pull(*levels) > 0.0);
        Cause {
            edited: self.members(old, suite) != self.members(new, suite),
            mover: mover.map(|(problem, [old, new])| (&self.problems[problem], (new / old).ln())),
            solvers: mover.and_then(|(problem, _)| solvers(problem)),
        }
    }
}

fn is_time(ms: &f64) -> bool {
    ms.is_finite() && *ms > 0.0
}

#[derive(Debug, Default, PartialEq)]
pub struct Cause<'a> {
    /// The suite holds other problems than before.
    pub edited: bool,
    /// The suite's problem whose time moved furthest the same way, and its own step.
    pub mover: Option<(&'a Problem, f64)>,
    /// The problem's or the mover's solver before and after, if it changed.
    pub solvers: Option<(&'a str, &'a str)>,
}

impl Index {
    fn new(catalogue: &Catalogue, numbers: &mut HashMap<Problem, usize>) -> Self {
        let mut index = Self { places: Vec::new(), members: BTreeMap::new() };
        for (place, (problem, suites)) in catalogue.iter().enumerate() {
            let next = numbers.len();
            let number = *numbers.entry(problem.clone()).or_insert(next);
            index.places.resize(numbers.len(), None);
            index.places[number] = Some(place);
            suites.iter().for_each(|suite| index.members.entry(suite.clone()).or_default().push(number));
        }
        index.members.values_mut().for_each(|members| members.sort_unstable());
        index
    }
}

impl Series {
    /// The index of the run that a point comes from.
    pub fn run(&self, point: usize) -> usize {
        self.points[point].0
    }

    /// Whether it has a confirmed step or a drift.
    pub fn has_moved(&self) -> bool {
        self.fit.steps.iter().any(|step| step.confirmed) || !self.fit.drifts.is_empty()
    }

    /// The fitted level at its first and last point, in ms.
    pub fn ends_ms(&self) -> Option<(f64, f64)> {
        Some((self.fit.pieces.first()?.first.exp(), self.fit.pieces.last()?.last.exp()))
    }

    /// From the first level to the last, as a difference of logarithms.
    pub fn change(&self) -> f64 {
        self.ends_ms().map_or(0.0, |(first, last)| (last / first).ln())
    }
}

/// A difference of logarithms in percent.
pub fn percent(log: f64) -> f64 {
    100.0 * log.exp_m1()
}
