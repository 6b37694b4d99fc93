//! Everything that the gate knows before the first launch. A journal stores it, so that a run is always judged alike.

use serde::{Deserialize, Serialize};

use super::{Fleet, Past};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub cases: Vec<Case>,
    pub tests: Vec<Test>,
    /// The target's threshold, which scales the drift that a run may show.
    pub threshold: f64,
    /// Whether each sample is the difference between two builds, launched back to back.
    pub paired: bool,
    /// The least number of samples of every problem.
    pub passes: usize,
    /// What the baseline says about the machines.
    pub fleet: Fleet,
    /// How far cards are assumed to differ, if the baseline is not all from this run's own cards.
    pub card_spread: Option<f64>,
    /// This run's part of the catalogue's problems, counted suite by suite, and so of the error budget.
    pub share: f64,
    /// The number of suites in the catalogue.
    pub all_tests: usize,
}

/// A problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub shape: usize,
    pub threshold: f64,
    pub past: Option<Past>,
    pub allowance: Option<Allowance>,
}

/// A suite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    /// Each problem with its layer count.
    pub members: Vec<(usize, u32)>,
    /// Its threshold for problems. The one for the whole suite is a part of it.
    pub threshold: f64,
    /// How much slower the whole suite already is on main.
    pub on_main: Option<f64>,
}

/// A slowdown that is reported and fails nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Allowance {
    /// Anything up to this bound.
    Waived(f64),
    /// This much is already on main. A change fails if it adds a threshold more.
    OnMain(f64),
}

impl Allowance {
    /// How far the level that the threshold counts from is raised.
    pub(super) fn raise(self, threshold: f64) -> f64 {
        match self {
            Self::Waived(bound) => (bound - threshold).max(0.0),
            Self::OnMain(slowdown) => slowdown,
        }
    }

    /// From what change on the allowance counts as used.
    pub(super) fn used_from(self, threshold: f64) -> f64 {
        match self {
            Self::Waived(_) => threshold,
            Self::OnMain(slowdown) => slowdown / 2.0,
        }
    }

    pub(super) fn size(self) -> f64 {
        let (Self::Waived(size) | Self::OnMain(size)) = self;
        size
    }
}
