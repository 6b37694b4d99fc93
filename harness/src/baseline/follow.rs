//! How a baseline follows golden to another version.

use serde::{Deserialize, Serialize};

use super::{Baseline, Decision, Record, rounded, tag};
use crate::problem::Problem;

/// What another golden version does to one problem.
#[derive(Clone, Debug)]
pub struct Move {
    pub problem: Problem,
    /// Its rows in the two versions, as any text that tells them apart.
    pub from: String,
    pub to: String,
    /// Its new time over its old one, as promotions measured it.
    pub factor: f64,
    /// Whether the factor can be relied on for this baseline. If not, only a remembered level will do.
    pub is_current: bool,
    pub solver: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Former {
    ms: f64,
    /// That level over the present one, as far as only golden has moved it.
    factor: f64,
}

impl Former {
    pub(super) fn numbers(self) -> [f64; 2] {
        [self.ms, self.factor]
    }
}

impl Baseline {
    /// Moves the levels, pins included, and records why. Returns how many problems it had to forget instead.
    pub fn move_levels(&mut self, moves: impl IntoIterator<Item = Move>, mut why: Decision) -> usize {
        let before = self.problems.len();
        for step in moves {
            match self.problems.get_mut(&step.problem).map(|record| record.follow(&step)) {
                Some(true) => why.problems += 1,
                Some(false) => drop(self.problems.remove(&step.problem)),
                None => {}
            }
        }
        self.decisions.push(why);
        before - self.problems.len()
    }
}

impl Record {
    /// Returns whether it knows where to go.
    fn follow(&mut self, step: &Move) -> bool {
        let (level, pin, on_main) = (self.level_ms(), self.pinned_ms, self.on_main_ms.map(|ms| ms * step.factor));
        let factor = match self.memory.former.remove(&tag(&step.to)) {
            // A later gain may belong to the rows that go, and an accepted slowdown to both.
            Some(former) => former.factor.max(former.ms / level),
            None if !step.is_current => return false,
            // A gain on what main has regressed first undoes that regression.
            None => on_main.map_or(step.factor, |ms| step.factor.max((ms / level).min(1.0))),
        };
        self.memory.former.insert(tag(&step.from), Former { ms: rounded(level), factor: 1.0 });
        self.memory.former.values_mut().for_each(|former| former.factor = rounded(former.factor / factor));
        self.move_to(level * factor);
        self.pinned_ms = pin.map(|ms| rounded(ms * factor));
        self.on_main_ms = on_main.map(rounded).filter(|&ms| ms > 1.001 * self.judged_ms());
        self.solver = step.solver.clone().or(self.solver.take());
        true
    }
}
