//! The archived times that a run is compared with: for each problem a rolling window of raw samples,
//! and a pinned level that only a decision moves.

mod csv_file;
mod follow;
mod refresh;

use std::collections::{BTreeMap, BTreeSet};

use follow::Former;
pub use follow::Move;
pub use refresh::{Chosen, Evidence, Finding, Judged, Refreshed, SuiteEvidence};
use serde::{Deserialize, Serialize};

use crate::gate::{self, Fleet, Observation, Past};
use crate::outcome::Environment;
use crate::problem::Problem;
use crate::tuningdb::Rows;

/// The runs that each problem keeps. Its level is pinned once it has this many.
pub const WINDOW: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    pub target: String,
    /// The golden version that it was timed with.
    pub golden: Option<u32>,
    pub stage: Stage,
    /// By their number, which rises with time.
    pub runs: BTreeMap<u32, Environment>,
    pub problems: BTreeMap<Problem, Record>,
    /// Suites that are slower as a whole on main, with their time over the baseline's.
    pub suites_on_main: BTreeMap<String, f64>,
    pub decisions: Vec<Decision>,
    /// Solver rankings for the problems that no database has. Ranking is noisy, so it is done once and kept.
    pub tuned: Rows,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Recorded by the CPU target's first run, and extended by later ones.
    Local,
    /// Being recorded: its pins still follow its samples.
    #[default]
    Started,
    /// Refreshed at least once.
    Established,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Oldest first, and never empty.
    pub samples: Vec<Sample>,
    pub solver: Option<String>,
    pub pinned_ms: Option<f64>,
    /// Its time on main, while a regression there is neither fixed nor accepted.
    pub on_main_ms: Option<f64>,
    pub memory: Memory,
}

/// What past decisions left with one problem. Waivers and golden rows are known by their [`tag`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    spent_waivers: BTreeSet<String>,
    /// Its level under the golden rows that it has had before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    former: BTreeMap<String, Former>,
}

fn tag(text: &str) -> String {
    crate::digest::sha256(text)[..12].to_owned()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub run: u32,
    /// An index into that run's cards.
    pub card: usize,
    /// As measured.
    pub ms: f64,
    /// How far the problem's level has been moved since.
    pub factor: f64,
}

/// Why levels were moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// Seconds since 1970.
    pub time: i64,
    /// `accept`, `waiver`, `improvement`, `promotion`, `rollback`, `import` or `restart`.
    pub kind: String,
    pub reason: String,
    pub problems: usize,
}

const RESTART: &str = "restart";

/// One problem's times in one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Measured {
    pub problem: Problem,
    pub solver: Option<String>,
    /// Each with the index of its card among the run's.
    pub times: Vec<(usize, f64)>,
}

impl Record {
    /// The samples at today's level.
    pub fn times_ms(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|sample| sample.ms * sample.factor)
    }

    pub fn level_ms(&self) -> f64 {
        gate::robust_mean(&self.times_ms().map(f64::ln).collect::<Vec<_>>()).exp()
    }

    /// About the level that the gate compares with: the window's, unless that has crept above the pin.
    pub fn judged_ms(&self) -> f64 {
        self.level_ms().min(self.pinned_ms.unwrap_or(f64::MAX))
    }

    fn runs(&self) -> Vec<u32> {
        self.samples.chunk_by(|a, b| a.run == b.run).map(|run| run[0].run).collect()
    }

    /// Moves the samples and the pin together, so that the history of the noise is kept.
    fn move_to(&mut self, ms: f64) {
        let factor = ms / self.level_ms();
        self.samples.iter_mut().for_each(|sample| sample.factor = rounded(sample.factor * factor));
        self.pinned_ms = self.pinned_ms.map(|_| rounded(ms));
        self.on_main_ms = None;
    }

    /// Drops the oldest run of the best-known node, so that a rarely used node is not forgotten at once.
    fn keep_window(&mut self, nodes: &BTreeMap<u32, u32>, oldest_allowed: u32) {
        loop {
            let runs = self.runs();
            let peers = |run: &u32| runs.iter().filter(|other| nodes.get(other) == nodes.get(run)).count();
            let stale = runs.first().filter(|&&run| run < oldest_allowed);
            let Some(&dropped) =
                stale.or(runs.iter().rev().max_by_key(|run| peers(run))).filter(|_| runs.len() > WINDOW)
            else {
                return;
            };
            self.samples.retain(|sample| sample.run != dropped);
        }
    }
}

/// Six significant digits, which keeps the file readable.
fn rounded(value: f64) -> f64 {
    format!("{value:.5e}").parse().unwrap_or(value)
}

impl Baseline {
    pub fn new(target: &str) -> Self {
        Self { target: target.to_owned(), ..Self::default() }
    }

    pub fn newest_run(&self) -> Option<&Environment> {
        self.runs.values().next_back()
    }

    pub fn holds_run(&self, id: &str) -> bool {
        self.runs.values().any(|run| run.id == id)
    }

    /// Whether a refresh has already taken what this waiver allows the problem. A restart spends all that were used.
    pub fn has_spent(&self, waiver: &str, problem: &Problem) -> bool {
        let mut since_use = self.decisions.iter().skip_while(|it| it.kind != "waiver" || it.reason != waiver);
        let is_marked = |record: &Record| record.memory.spent_waivers.contains(&tag(waiver));
        since_use.next().is_some()
            && (since_use.any(|it| it.kind == RESTART) || self.problems.get(problem).is_some_and(is_marked))
    }

    /// The option by which a run's launches differ from those of its samples. If those differ among themselves, a
    /// plain run needs to be like only one.
    pub fn unlike(&self, run: &Environment) -> Option<&'static str> {
        let used = self.used_runs();
        let mut differences: Vec<_> =
            used.iter().filter_map(|it| Some(run.launched_unlike(self.runs.get(it)?))).collect();
        let unplain = run.launched_unlike(&Environment::default());
        differences.sort();
        *if unplain.is_none() { differences.first() } else { differences.last() }.unwrap_or(&unplain)
    }

    /// Forgets all but the problems to `keep`, for a recording that began at `time`.
    pub fn restart(&mut self, keep: impl Fn(&Problem) -> bool, time: i64) {
        let before = self.problems.len();
        self.problems.retain(|problem, _| keep(problem));
        let problems = before - self.problems.len();
        if self.problems.is_empty() {
            // A waiver that is still in the settings must stay spent.
            let decisions = std::mem::take(&mut self.decisions).into_iter().filter(|it| it.kind == "waiver").collect();
            *self = Self { decisions, ..Self::new(&self.target) };
        }
        let reason = "recorded afresh".to_owned();
        self.decisions.push(Decision { time, kind: RESTART.to_owned(), reason, problems });
    }

    /// The distinct sets of cards that its samples came from.
    pub fn nodes(&self) -> BTreeSet<BTreeSet<&str>> {
        self.used_runs().iter().filter_map(|run| self.runs.get(run)).map(cards_of).collect()
    }

    fn used_runs(&self) -> BTreeSet<u32> {
        self.problems.values().flat_map(|record| &record.samples).map(|sample| sample.run).collect()
    }

    /// Each run's node, named by the first run that used the same cards.
    fn node_of_runs(&self) -> BTreeMap<u32, u32> {
        let mut first = BTreeMap::new();
        self.runs.iter().map(|(&number, run)| (number, *first.entry(cards_of(run)).or_insert(number))).collect()
    }

    /// What the gate learns from it.
    pub fn learn(&self) -> (BTreeMap<&Problem, Past>, Fleet) {
        let nodes = self.node_of_runs();
        let observe = |sample: &Sample| Observation {
            run: sample.run,
            node: nodes.get(&sample.run).copied().unwrap_or(0),
            log: (sample.ms * sample.factor).ln(),
        };
        let (pasts, fleet) =
            gate::learn(self.problems.values().map(|r| r.samples.iter().map(observe).collect()).collect());
        let pinned = self
            .problems
            .iter()
            .zip(pasts)
            .map(|((problem, record), past)| (problem, Past { pin: record.pinned_ms.map(f64::ln), ..past }));
        (pinned.collect(), fleet)
    }

    /// Adds one run's times without judging them.
    pub fn add_run(&mut self, run: &Environment, measured: impl IntoIterator<Item = Measured>) {
        /// Runs that are remembered without samples, so that offering one again is recognised.
        const REMEMBERED: u32 = 100;
        /// A problem forgets a node after this many of the baseline's runs.
        const STALE: u32 = 500;
        let held = self.runs.iter().find(|(_, held)| held.id == run.id).map(|(&number, _)| number);
        let number = held.unwrap_or_else(|| self.runs.keys().next_back().map_or(1, |last| last.saturating_add(1)));
        self.runs.insert(number, run.clone());
        let nodes = self.node_of_runs();
        for Measured { problem, solver, times } in measured.into_iter().filter(|measured| !measured.times.is_empty()) {
            let record = self.problems.entry(problem).or_default();
            if record.samples.iter().any(|sample| sample.run == number) {
                continue;
            }
            record.samples.extend(times.into_iter().map(|(card, ms)| Sample { run: number, card, ms, factor: 1.0 }));
            record.samples.sort_by_key(|sample| sample.run);
            record.solver = solver.or(record.solver.take());
            record.keep_window(&nodes, number.saturating_sub(STALE));
            let may_pin = record.pinned_ms.is_none() || self.stage != Stage::Established;
            if may_pin && record.runs().len() >= WINDOW {
                record.pinned_ms = Some(rounded(record.level_ms()));
            }
        }
        let used = self.used_runs();
        self.runs.retain(|run, _| used.contains(run) || run.saturating_add(REMEMBERED) > number);
    }
}

fn cards_of(run: &Environment) -> BTreeSet<&str> {
    run.cards.iter().map(String::as_str).collect()
}

#[cfg(test)]
mod tests;
