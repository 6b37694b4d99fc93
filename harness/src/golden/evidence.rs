//! What a promotion measured and decided: the contents of `promotion.json`, which is stored with the version.

use serde::Serialize;

use super::Followed;
use crate::error::Exit;
use crate::outcome::{Change, Environment, SuiteResult};
use crate::problem::Problem;
use crate::tuningdb::change::Role;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Promoted,
    /// A dry run that passed.
    WouldPromote,
    /// Nothing beat what is in use.
    #[default]
    Unchanged,
    /// The suites regressed, or another promotion came first.
    Refused,
    /// The suites were too noisy to judge.
    Blind,
}

impl Status {
    pub fn exit(self) -> Exit {
        match self {
            Self::Promoted | Self::WouldPromote | Self::Unchanged => Exit::Success,
            Self::Refused => Exit::Refused,
            Self::Blind => Exit::Blind,
        }
    }
}

/// Why a key is promoted, or why its old entry stays: first for a fault, and from `Slower` on for its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Faster,
    NotSlower,
    FailedVerification,
    DriverFailed,
    NotSelected,
    Slower,
    NoGain,
    Unproven,
    AlreadyInUse,
    SharedRow,
}

impl Reason {
    pub fn accepts(self) -> bool {
        self <= Self::NotSlower
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::NotSlower => "not slower",
            Self::FailedVerification => "failed verification",
            Self::DriverFailed => "the driver failed",
            Self::NotSelected => "the driver did not select it",
            Self::Slower => "slower",
            Self::NoGain => "no gain",
            Self::Unproven => "too noisy to prove",
            Self::AlreadyInUse => "already in use",
            Self::SharedRow => "shares a perf-db row with a key that stays",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct KeyEvidence {
    pub key: String,
    pub command: Option<Problem>,
    pub role: Role,
    /// The keys of one group move together.
    pub group: usize,
    pub accepted: bool,
    pub reason: Reason,
    pub detail: Option<String>,
    pub verified: bool,
    pub old_solver: Option<String>,
    pub new_solver: Option<String>,
    /// Medians.
    pub old_ms: Option<f64>,
    pub new_ms: Option<f64>,
    pub change: Option<Change>,
    /// Each pair's old and new time, in order.
    pub pairs_ms: Vec<[f64; 2]>,
    /// How far its baseline moves, as a logarithm.
    #[serde(skip)]
    pub level_shift: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Evidence {
    pub schema: u32,
    pub target: String,
    pub label: String,
    pub status: Status,
    pub headline: String,
    /// The version that it started from, and the one that it wrote.
    pub parent: Option<u32>,
    pub version: Option<u32>,
    /// Those of the suites included.
    pub launches: u64,
    /// The shapes that hold a key which the session would change.
    pub shapes: usize,
    pub environment: Environment,
    pub notes: Vec<String>,
    pub keys: Vec<KeyEvidence>,
    /// The suites that hold an accepted key, over those keys.
    pub suites: Vec<SuiteResult>,
    pub baseline: Option<Followed>,
}
