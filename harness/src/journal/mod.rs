//! A run's journal: a header that says what is to be judged and how, then a line for each finished launch.
//! Verdicts, resuming, merging and refreshing are all folds over it, so none of them needs the baseline again.

mod evidence;
mod tally;
mod verdict;

pub use evidence::{evidence, passes};
use serde::{Deserialize, Serialize};
pub use tally::Tally;
pub use verdict::{VERDICT_CHECK, missing_suites, report};

use crate::error::{Error, Result};
use crate::gate::Design;
use crate::outcome::Environment;
use crate::problem::Problem;
use crate::tuningdb::Rows;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub target: String,
    pub environment: Environment,
    pub reference: Option<Environment>,
    /// The fingerprint of the build under test, then of the one that it is paired with.
    pub builds: Vec<String>,
    pub part: Option<Part>,
    pub notes: Vec<String>,
    /// The shell text before and after a problem's arguments that times it again.
    pub reproduce: [String; 2],
    /// In the order of the design's tests.
    pub suites: Vec<SuiteSpec>,
    /// Selected but not run, each with the reason.
    pub ignored: Vec<(SuiteSpec, String)>,
    /// In the order of the design's cases.
    pub problems: Vec<ProblemSpec>,
    pub design: Design,
}

/// Marks a run as one shard of a larger one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The suites that all the shards must cover between them.
    pub whole: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuiteSpec {
    pub name: String,
    pub model: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProblemSpec {
    pub command: Problem,
    pub baseline_solver: Option<String>,
    pub baseline_times_ms: Vec<f64>,
    /// The identity of the waiver that covers it.
    pub waiver: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Launches that finished: one, or one for each build of a paired run.
    Launched {
        shape: Option<usize>,
        card: String,
        launches: u64,
        seconds: f64,
        result: Launched,
    },
    /// The driver kept failing on this problem, on a GPU that works.
    GaveUp {
        case: usize,
        card: String,
        why: String,
        log: Option<String>,
        /// Only the build that it is paired with failed, which is no fault of the change.
        #[serde(default)]
        reference: bool,
    },
    /// Nothing that this card measured counts.
    SetAside {
        card: String,
        why: String,
    },
    Note(String),
    Resumed,
    Ended {
        ending: Ending,
        seconds: f64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Launched {
    Timed(Vec<Time>),
    /// A tuning launch, or a timing launch that missed the staged database and so gave no sample.
    Tuned(Vec<Adoption>),
    Verified(Vec<usize>),
    Failed {
        cases: Vec<usize>,
        why: String,
        log: Option<String>,
    },
    /// A check of the GPU itself.
    Probed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Time {
    pub case: usize,
    pub ms: f64,
    pub solver: Option<String>,
    /// The other build's time and solver, in a paired run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<(f64, Option<String>)>,
    /// The wall-clock time and the solver's number, which only `test-perf` asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wall: Option<(f64, Option<u32>)>,
}

/// What a launch added to one build's staged database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adoption {
    /// 0 for the build under test.
    pub arm: usize,
    /// The keys as MIOpen derived them.
    pub keys: Vec<String>,
    pub rows: Rows,
    /// Whether the rows fill a gap, rather than replace what a database has.
    pub fills_gap: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Complete,
    FailedFast,
    OutOfTime,
    Interrupted,
    /// The machine failed, for this reason.
    Broken(String),
    /// The gate said no before any launch, for this reason.
    Refused(String),
}

/// Folds a journal's lines, each with its newline. A last line without one was cut by a crash, and is left out.
/// Returns the bytes that were used, too.
pub fn fold(lines: impl Iterator<Item = Result<Vec<u8>>>) -> Result<Option<(Tally, u64)>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let damaged =
        |cause: &dyn std::fmt::Display| Error::input(format!("the journal is damaged: {cause}")).help("run again");
    let mut folded: Option<(Tally, u64)> = None;
    for (line, number) in lines.zip(1..) {
        let line = line?;
        if !line.ends_with(b"\n") {
            break;
        }
        let unreadable = |error: serde_json::Error| damaged(&error).at_line(number);
        match &mut folded {
            None => {
                let Version { format } = serde_json::from_slice(&line).map_err(unreadable)?;
                if format > FORMAT {
                    return Err(Error::too_new("journal", format, FORMAT));
                }
                let header: Header = serde_json::from_slice(&line).map_err(unreadable)?;
                if !header.is_consistent() {
                    return Err(damaged(&"its header contradicts itself").at_line(number));
                }
                folded = Some((Tally::new(header), line.len() as u64));
            }
            Some((tally, bytes)) => {
                let entry: Entry = serde_json::from_slice(&line).map_err(unreadable)?;
                if !entry.fits(&tally.header) {
                    return Err(damaged(&"this entry does not fit the header").at_line(number));
                }
                tally.apply(entry);
                *bytes += line.len() as u64;
            }
        }
    }
    Ok(folded)
}

impl Header {
    /// What keeps the two from being shards of one run.
    pub fn unlike(&self, other: &Self) -> Option<&'static str> {
        let (ours, theirs) = (&self.environment, &other.environment);
        let kind = |header: &Self| (header.design.paired, header.reference.is_some());
        first_of([
            (self.target != other.target, "target"),
            (ours.commit.as_ref().zip(theirs.commit.as_ref()).is_some_and(|(a, b)| a != b), "commit"),
            (ours.miopen != theirs.miopen, "MIOpen version"),
            (ours.golden != theirs.golden, "golden version"),
            (
                kind(self) != kind(other) && !self.suites.is_empty() && !other.suites.is_empty(),
                "baseline or kind of comparison",
            ),
            (self.design.threshold != other.design.threshold, "threshold"),
        ])
        .or_else(|| ours.launched_unlike(theirs))
    }

    /// What keeps `new` from going on with this run.
    pub fn unlike_resumed(&self, new: &Self) -> Option<&'static str> {
        let problems = |header: &Self| Vec::from_iter(header.problems.iter().map(|spec| spec.command.clone()));
        let thresholds = |header: &Self| Vec::from_iter(header.design.cases.iter().map(|case| case.threshold));
        first_of([
            (!new.environment.cards.iter().all(|card| self.environment.cards.contains(card)), "set of GPUs"),
            (self.builds != new.builds, "build of the driver"),
            (self.suites != new.suites || problems(self) != problems(new), "set of suites"),
            (self.environment.tune != new.environment.tune, "--tune"),
            (self.design.passes != new.design.passes, "number of runs"),
            (thresholds(self) != thresholds(new), "threshold"),
        ])
        .or_else(|| self.unlike(new))
    }

    /// Whether every index in it points at something, so that folding cannot panic.
    fn is_consistent(&self) -> bool {
        let Design { cases, tests, passes, .. } = &self.design;
        cases.len() == self.problems.len()
            && tests.len() == self.suites.len()
            && *passes > 0
            && cases
                .iter()
                .all(|case| case.shape < cases.len() && case.past.as_ref().is_none_or(|past| !past.logs.is_empty()))
            && tests.iter().flat_map(|test| &test.members).all(|&(case, _)| case < cases.len())
    }
}

fn first_of<const N: usize>(differences: [(bool, &'static str); N]) -> Option<&'static str> {
    differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
}

impl Entry {
    fn fits(&self, header: &Header) -> bool {
        let known = |index: &usize| *index < header.problems.len();
        match self {
            Self::Launched { shape, result, .. } => {
                shape.iter().all(known)
                    && match result {
                        Launched::Timed(times) => times.iter().all(|time| {
                            let old = time.old.as_ref().map(|(ms, _)| *ms);
                            known(&time.case) && time.ms > 0.0 && old.is_some_and(|ms| ms > 0.0) == header.design.paired
                        }),
                        Launched::Verified(cases) | Launched::Failed { cases, .. } => cases.iter().all(known),
                        Launched::Tuned(adoptions) => {
                            adoptions.iter().all(|adoption| adoption.arm < header.builds.len())
                        }
                        Launched::Probed => true,
                    }
            }
            Self::GaveUp { case, .. } => known(case),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests;
