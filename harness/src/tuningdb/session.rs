//! A tuning session as data: what it was asked to do, its jobs, and what each job found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Rows, record};
use crate::digest::sha256;
use crate::error::{Error, Result, quoted};
use crate::problem::Problem;
use crate::suite::Suite;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Rank the solvers, each with the parameters in use.
    Find,
    /// Search each tunable solver's parameters first.
    #[default]
    Search,
}

impl Mode {
    pub fn name(self) -> &'static str {
        ["find", "search"][self as usize]
    }
}

/// The families of solvers, as `MIOPEN_DEBUG_CONV_*` spells them.
pub const FAMILIES: [&str; 5] = ["GEMM", "DIRECT", "FFT", "WINOGRAD", "IMPLICIT_GEMM"];

/// Known by its target and label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub label: String,
    pub target: String,
    /// Seconds since 1970.
    pub created: i64,
    pub miopen: String,
    pub rocm: Option<String>,
    /// The golden version that it started from.
    pub golden: Option<u32>,
    pub mode: Mode,
    /// Only these are tried, unless there are none.
    pub solvers: BTreeSet<String>,
    pub families: BTreeSet<String>,
}

impl Session {
    /// Refuses to go on in a way that would mix results which do not belong together.
    pub fn check_resumed_by(&self, asked: &Self) -> Result<()> {
        let list = |names: &BTreeSet<String>| {
            if names.is_empty() { "all".to_owned() } else { Vec::from_iter(names.clone()).join(",") }
        };
        let terms = |session: &Self| {
            [
                format!("MIOpen {}", session.miopen),
                format!("ROCm {}", session.rocm.as_deref().unwrap_or("unknown")),
                format!("mode {}", session.mode.name()),
                format!("solvers {}", list(&session.solvers)),
                format!("families {}", list(&session.families)),
            ]
        };
        terms(self).into_iter().zip(terms(asked)).find(|(was, is)| was != is).map_or(Ok(()), |(was, is)| {
            Err(Error::input(format!("the session {} was started with {was}, not {is}", quoted(&self.label)))
                .help("resume it as it was started, or choose another --label"))
        })
    }

    /// The variables that limit a launch to this session's solvers.
    pub fn variables(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        if !self.solvers.is_empty() {
            all.push(("MIOPEN_DEBUG_FIND_ONLY_SOLVER".to_owned(), Vec::from_iter(self.solvers.clone()).join(";")));
        }
        let unwanted = FAMILIES.iter().filter(|family| !self.families.is_empty() && !self.families.contains(**family));
        all.extend(unwanted.map(|family| family_off(family)));
        all
    }

    pub fn is_limited(&self) -> bool {
        !self.solvers.is_empty() || !self.families.is_empty()
    }
}

pub fn family_off(family: &str) -> (String, String) {
    (format!("MIOPEN_DEBUG_CONV_{family}"), "0".to_owned())
}

/// Where a problem was asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub suite: String,
    pub model: String,
    pub framework: Option<String>,
    pub tags: Vec<String>,
    /// How often that suite runs it.
    pub count: u32,
}

/// One problem to tune. A search dwarfs a launch, so directions are not grouped, and none can sink another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub command: Problem,
    pub configs: Vec<Config>,
    /// Its estimated time in all its suites. Jobs run in falling order of this.
    pub cost_ms: f64,
    #[serde(flatten)]
    pub result: JobResult,
}

impl Job {
    /// The same in every session and release, and fit for a file's name.
    pub fn id(&self) -> String {
        sha256(self.command.to_string())[..24].to_owned()
    }

    /// Whether running the session again runs it.
    pub fn is_open(&self) -> bool {
        matches!(self.result.state, State::Pending | State::Failed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    Done,
    /// None of the solvers that the session is limited to applies.
    NotApplicable,
    Failed,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Pending, Self::Done, Self::NotApplicable, Self::Failed];

    pub fn name(self) -> &'static str {
        ["pending", "done", "not_applicable", "failed"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobResult {
    pub state: State,
    pub error: Option<String>,
    /// What MIOpen wrote: one find-db row and, after a search, one perf-db row.
    pub rows: Rows,
    /// The solvers that apply, fastest first.
    pub solvers: Vec<String>,
    /// The digest of a kernel db that holds the winner's kernels.
    pub kernels: Option<String>,
    /// The end of a failed launch's output.
    pub log: Option<String>,
    pub card: Option<String>,
    pub seconds: f64,
}

impl JobResult {
    pub fn done(rows: Rows) -> Self {
        let ranked = rows.find.values().flat_map(|text| record::ranked(text)).filter(record::Timed::is_measured);
        let solvers = ranked.map(|entry| entry.solver.to_owned()).collect();
        Self { state: State::Done, solvers, rows, ..Self::default() }
    }

    pub fn failed(error: impl ToString) -> Self {
        Self { state: State::Failed, error: Some(error.to_string()), ..Self::default() }
    }
}

/// How many of these jobs are in that state.
pub fn count(jobs: &[Job], state: State) -> usize {
    jobs.iter().filter(|job| job.result.state == state).count()
}

/// A job for each of the suites' convolutions, costliest first. Batch norm has no find-db, and so no job.
/// `known_ms` gives a problem's time where some database has one.
pub fn plan(
    suites: &[&Suite],
    tags: &[String],
    framework: Option<&str>,
    known_ms: impl Fn(&Problem) -> Option<f64>,
) -> Vec<Job> {
    /// A modest GPU. It only places the problems without a time among those with one.
    const FLOPS_PER_MS: f64 = 2e10;
    let mut configs: BTreeMap<&Problem, Vec<Config>> = BTreeMap::new();
    for suite in suites {
        let framework = framework.or_else(|| framework_named_in(&suite.name)).map(str::to_owned);
        let config =
            Config { suite: suite.name.clone(), model: suite.model(), framework, tags: tags.to_vec(), count: 0 };
        for layer in suite.layers.iter().filter(|layer| layer.problem.shape.as_conv().is_some()) {
            configs.entry(&layer.problem).or_default().push(Config { count: layer.count, ..config.clone() });
        }
    }
    let job = |(problem, configs): (&Problem, Vec<Config>)| {
        let ms = known_ms(problem).unwrap_or_else(|| problem.shape.flops() / FLOPS_PER_MS);
        let cost_ms = ms * configs.iter().map(|config| f64::from(config.count)).sum::<f64>();
        Job { command: problem.clone(), configs, cost_ms, result: JobResult::default() }
    };
    let mut jobs: Vec<Job> = configs.into_iter().map(job).collect();
    jobs.sort_by(|a, b| b.cost_ms.total_cmp(&a.cost_ms));
    jobs
}

fn framework_named_in(suite: &str) -> Option<&'static str> {
    let is_named = |name: &&str| suite.split(['_', '-']).any(|word| word.eq_ignore_ascii_case(name));
    ["pytorch", "tensorflow", "jax", "migraphx", "caffe2", "onnx"].into_iter().find(is_named)
}
