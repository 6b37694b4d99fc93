//! The statistics: which shapes to time next, and what their times say. `docs/statistics.md` has the method.
//!
//! Pass early, fail late: a problem may pass after any sample, but may fail only at its 4th or its 16th.
//! All values are natural logarithms of milliseconds, or differences of them.

mod design;
mod noise;
mod problem;
mod schedule;
mod stats;
mod suites;

pub use design::{Allowance, Case, Design, Test};
pub use noise::{Fleet, Observation, Past, from_two_passes, learn};
pub use problem::{CaseResult, MOST_DRIFT, PRIOR_FREEDOM, State};
pub use stats::{median, robust_mean, trim, upper_tail};
pub use suites::SUITE_PART;

use problem::{Model, Reference};

/// Problems needed before their median says anything about the machine.
const MANY: usize = 30;

/// The chance of a false alarm in a run of the whole catalogue, by its source.
pub const BUDGET_PROBLEMS: f64 = 0.0035;
const BUDGET_GROSS: f64 = 0.0005;
const BUDGET_SUITES: f64 = 0.002;
const BUDGET_DRIFT: f64 = 0.0015;
/// The chance of calling some unchanged problem improved, which would lower its baseline.
const BUDGET_IMPROVED: f64 = 0.005;

/// Whether so much is inconclusive that a green would mean nothing. A small run may have a few, but not a majority.
pub fn is_blind(inconclusive: usize, compared: usize) -> bool {
    inconclusive * if inconclusive > 3 { 5 } else { 2 } > compared
}

/// One run's evidence. Its verdicts depend only on the design and on each problem's samples, in order.
#[derive(Clone, Debug)]
pub struct Gate {
    design: Design,
    /// The problems of each shape.
    members: Vec<Vec<usize>>,
    tracks: Vec<Track>,
    /// Samples that every problem needs before any is judged.
    passes: usize,
    /// Problems that still lack some of those.
    behind: usize,
    model: Option<Model>,
    failures: usize,
}

#[derive(Clone, Debug, Default)]
struct Track {
    /// Times, or in a paired run new minus old.
    logs: Vec<f64>,
    /// In a paired run, the old build's times.
    old_logs: Vec<f64>,
    abandoned: bool,
    reference: Option<Reference>,
    result: CaseResult,
}

impl Gate {
    pub fn new(design: Design) -> Self {
        let mut members = vec![Vec::new(); design.cases.iter().map(|case| case.shape + 1).max().unwrap_or(0)];
        design.cases.iter().enumerate().for_each(|(index, case)| members[case.shape].push(index));
        // Without a history of repeats, the noise has to come from this run's own second pass.
        let learns_noise =
            design.paired || design.cases.iter().any(|c| c.past.as_ref().is_some_and(|p| p.sigma.is_none()));
        let passes = design.passes.max(if learns_noise { 2 } else { 1 });
        let (tracks, behind) = (vec![Track::default(); design.cases.len()], design.cases.len());
        Self { design, members, tracks, passes, behind, model: None, failures: 0 }
    }

    pub fn design(&self) -> &Design {
        &self.design
    }

    /// How many of each problem's samples were taken whatever the earlier ones said. Only those suit a baseline.
    pub fn passes(&self) -> usize {
        self.passes
    }

    pub fn shapes(&self) -> usize {
        self.members.len()
    }

    /// The problems that a launch of this shape should time.
    pub fn live_members(&self, shape: usize) -> impl Iterator<Item = usize> {
        self.members[shape].iter().copied().filter(|&case| !self.tracks[case].abandoned)
    }

    /// Adds a sample. In a paired run, `old` is the other build's time from the launch next to it.
    pub fn observe(&mut self, case: usize, log: f64, old: Option<f64>) {
        let track = &mut self.tracks[case];
        track.logs.push(log - old.unwrap_or(0.0));
        track.old_logs.extend(old);
        if self.model.is_some() {
            self.reassess(case);
        } else if track.logs.len() == self.passes && !track.abandoned {
            self.catch_up();
        }
    }

    /// Stops asking for a problem that the driver cannot time.
    pub fn abandon(&mut self, case: usize) {
        let track = &mut self.tracks[case];
        let was_behind = !track.abandoned && track.logs.len() < self.passes;
        track.abandoned = true;
        if was_behind && self.model.is_none() {
            self.catch_up();
        }
    }

    fn catch_up(&mut self) {
        self.behind -= 1;
        if self.behind == 0 {
            self.calibrate();
        }
    }

    /// Whether the opening passes are over.
    pub fn is_calibrated(&self) -> bool {
        self.model.is_some()
    }

    /// How many problems have failed. A failure is final.
    pub fn failures(&self) -> usize {
        self.failures
    }

    pub fn case(&self, case: usize) -> CaseResult {
        self.tracks[case].result
    }

    /// Fixes the noise and the centre from the opening passes. A run that ended before them calls this to be reported.
    pub fn calibrate(&mut self) {
        if self.model.is_some() {
            return;
        }
        let own_noise = noise::from_two_passes(self.tracks.iter().map(|track| {
            let level = track.old_logs.first().or(track.logs.first()).copied().unwrap_or(0.0);
            (level, track.logs.get(..2).map(|pair| pair[1] - pair[0]))
        }));
        let mut model = Model::new(&self.design, own_noise.overall);
        for ((track, case), sigma) in self.tracks.iter_mut().zip(&self.design.cases).zip(own_noise.by_problem) {
            track.reference = model.reference(case, sigma);
        }
        let cases = self.tracks.iter().zip(&self.design.cases).filter(|(_, case)| case.allowance.is_none());
        let shifts = cases.filter_map(|(track, _)| Some(track.logs.first()? - track.reference?.level)).collect();
        model.centre_on(shifts, &self.design);
        self.model = Some(model);
        (0..self.tracks.len()).for_each(|case| self.reassess(case));
    }

    fn reassess(&mut self, case: usize) {
        let track = &mut self.tracks[case];
        let Some(model) = self.model.as_ref().filter(|_| track.result.state != State::Failed) else { return };
        track.result = model.assess(&self.design.cases[case], track.reference, &track.logs);
        if self.design.paired && !track.old_logs.is_empty() {
            track.result.level = median(&mut track.old_logs.clone());
        }
        self.failures += usize::from(track.result.state == State::Failed);
    }
}

#[cfg(test)]
mod tests;
