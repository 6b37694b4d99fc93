//! What a run found, as plain data: the contents of `report.json`, and the input of every other report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::error::Exit;
use crate::problem::Problem;

/// The version of every JSON that programs read from miogate. Fields may be added without raising it.
pub const SCHEMA: u32 = 1;

/// Ordered by how much attention each needs, so that the worst of several is their maximum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Not timed: an ignored suite, or a run that ended early.
    #[default]
    Skipped,
    /// Timed, and compared with nothing.
    NoBaseline,
    Pass,
    Improved,
    Inconclusive,
    /// The driver kept failing.
    Error,
    Regressed,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["skipped", "no_baseline", "pass", "improved", "inconclusive", "error", "regressed"][self as usize]
    }
}

/// How a whole run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Green,
    Red,
    /// Too much is inconclusive, or time ran out.
    Blind,
    /// The machine failed or the run was interrupted, so there is no verdict.
    #[default]
    Broken,
}

impl Status {
    pub fn exit(self) -> Exit {
        [Exit::Success, Exit::Refused, Exit::Blind, Exit::Machine][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["green", "red", "blind", "broken"][self as usize]
    }
}

/// Where, when and with what a set of times was taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// The run's unique name.
    pub id: String,
    /// Seconds since 1970.
    pub started: i64,
    pub host: String,
    pub cards: Vec<String>,
    pub product: String,
    pub driver: String,
    pub miopen: String,
    pub rocm: Option<String>,
    pub golden: Option<u32>,
    pub tune: String,
    pub commit: Option<String>,
    /// When that commit was made, in seconds since 1970.
    pub commit_time: Option<i64>,
    /// `NAME=VALUE` for each `--env`.
    pub env: Vec<String>,
    /// In each launch.
    pub iterations: Option<u32>,
    /// From `--threshold`.
    pub threshold_percent: Option<f64>,
}

impl Environment {
    /// Whether it tuned problems that a database has. Those results last only as long as the run.
    pub fn retuned(&self) -> bool {
        matches!(self.tune.as_str(), "find" | "search")
    }

    /// The option by which its launches differ from `other`'s, so that their times are not of the same thing.
    pub fn launched_unlike(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (BTreeSet::from_iter(&self.env) != BTreeSet::from_iter(&other.env), "--env"),
            (self.tune != other.tune && (self.retuned() || other.retuned()), "--tune"),
            (self.iterations.zip(other.iterations).is_some_and(|(ours, theirs)| ours != theirs), "--iterations"),
        ];
        differences.into_iter().find_map(|(differs, option)| differs.then_some(option))
    }
}

/// A time from its logarithm, less the digits that the trip there and back leaves behind.
pub fn ms_of(log: f64) -> f64 {
    format!("{:.11e}", log.exp()).parse().unwrap_or(f64::NAN)
}

/// New time over old time, minus one, in percent, with an interval of two standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub percent: f64,
    pub low: f64,
    pub high: f64,
}

impl Change {
    /// From a difference of logarithms and its variance.
    pub fn from_log(delta: f64, variance: f64) -> Self {
        let reach = 2.0 * variance.sqrt();
        let [percent, low, high] = [delta, delta - reach, delta + reach].map(|x| 100.0 * x.exp_m1());
        Self { percent, low, high }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:+.1}% [{:+.1}%, {:+.1}%]", self.percent, self.low, self.high)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub target: String,
    pub status: Status,
    /// The verdict in one sentence.
    pub headline: String,
    /// Driver launches of every kind.
    pub launches: u64,
    pub seconds: f64,
    /// Of this run, or of the first shard of a merged one, with the cards of all.
    pub environment: Environment,
    /// Of the baseline's newest run, or of the `--against` build.
    pub reference: Option<Environment>,
    /// Whatever must be said aloud: an unknown card, a GPU set aside, lines skipped.
    pub notes: Vec<String>,
    pub suites: Vec<SuiteResult>,
    /// Tests that are not suites: the promotion, or the reason that the run has no verdict.
    pub checks: Vec<Check>,
    pub problems: Vec<ProblemResult>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SuiteResult {
    pub name: String,
    pub model: String,
    pub verdict: Verdict,
    /// The sum over its timed problems, each times its layer count.
    pub ms: Option<f64>,
    pub baseline_ms: Option<f64>,
    /// Over the problems that have a baseline.
    pub change: Option<Change>,
    /// Why it is skipped, or red without a red problem.
    pub reason: Option<String>,
    /// Driver time spent on its problems.
    pub seconds: f64,
}

impl SuiteResult {
    pub fn fails(&self) -> bool {
        self.verdict >= Verdict::Error
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProblemResult {
    pub key: Option<String>,
    pub command: Problem,
    pub suites: Vec<String>,
    /// Its layer count in those of them that hold it more than once.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<String, u32>,
    pub verdict: Verdict,
    /// How many times it was timed.
    pub samples: usize,
    pub ms: Option<f64>,
    pub baseline_ms: Option<f64>,
    pub solver: Option<String>,
    pub baseline_solver: Option<String>,
    pub change: Option<Change>,
    pub threshold_percent: f64,
    /// Each sample, in order.
    pub times_ms: Vec<f64>,
    pub baseline_times_ms: Vec<f64>,
    /// Why a regression fails nothing: its waiver's reason, or that it is already on main.
    pub excuse: Option<String>,
    /// Why the driver failed.
    pub error: Option<String>,
    /// The output of its last failed launch, relative to the run's folder.
    pub log: Option<String>,
    /// A shell command that times it again; given for problems that need attention.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// From `--trace`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelTime>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reference_kernels: Vec<KernelTime>,
}

impl ProblemResult {
    /// Whether it turns its suites red.
    pub fn fails(&self) -> bool {
        self.verdict == Verdict::Error || self.verdict == Verdict::Regressed && self.excuse.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelTime {
    pub name: String,
    pub count: u64,
    pub total_ms: f64,
}
