//! The verdict on one problem.

use super::stats::{Moments, median, trim, upper_quantile, upper_tail};
use super::{BUDGET_DRIFT, BUDGET_GROSS, BUDGET_IMPROVED, BUDGET_PROBLEMS, Case, Design, MANY};

/// The two sample counts at which a problem may fail.
const GROSS_LOOK: usize = 4;
pub const FULL_LOOK: usize = 16;
/// Samples spent on a problem that is under its threshold but not clearly so.
const PATIENCE: usize = 8;
/// How many degrees of freedom the noise of similar problems is worth.
pub const PRIOR_FREEDOM: f64 = 3.0;
/// The most that runs are believed to differ, as a part of the threshold. More would hide a broad regression.
pub const MOST_DRIFT: f64 = 0.6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Untimed,
    /// Timed, with nothing to compare with.
    Uncompared,
    /// More samples are wanted.
    Open,
    Passed,
    Improved,
    Inconclusive,
    /// Slower, within its allowance.
    Excused,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CaseResult {
    pub state: State,
    /// The samples that the verdict rests on.
    pub count: usize,
    /// The time that it is compared with.
    pub level: f64,
    /// Its change from that level, less the run's drift.
    pub delta: f64,
    pub variance: f64,
    /// The variance without the assumed spread of cards, which guards failures and need not hinder passes.
    pub(super) measured_variance: f64,
    /// How many standard errors it lies above its threshold; negative below it.
    pub(super) severity: f64,
}

impl CaseResult {
    pub fn is_compared(&self) -> bool {
        !matches!(self.state, State::Untimed | State::Uncompared)
    }

    /// Whether `delta` is precise enough to move a baseline by.
    pub fn is_confirmed(&self) -> bool {
        self.is_compared() && self.count >= GROSS_LOOK
    }
}

/// What one problem's samples are compared with.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub level: f64,
    /// Of the baseline's samples; a paired run has none.
    past: Moments,
    sigma: f64,
    /// How far above the level the slowest baseline sample lies.
    slowest: f64,
}

/// What all the problems of a run share.
#[derive(Clone, Debug)]
pub struct Model {
    paired: bool,
    /// Variance between cards that relaunching cannot remove: learnt from the baseline, or assumed.
    learnt_cards: f64,
    assumed_cards: f64,
    /// The standard error of the run's drift against the baseline.
    drift: f64,
    /// The drift that is taken off every sample, and the one that an improvement must also beat.
    centre: f64,
    gain: f64,
    /// The variance of the drift, when there are too few problems to measure it.
    pub unmeasured_drift: f64,
    /// The number that each problem's error budget is divided by.
    tests: f64,
}

/// Noise that no number of launches removes, such as where a build's code happens to lie in memory.
fn floor(threshold: f64) -> f64 {
    (threshold / 10.0).max(0.005)
}

impl Model {
    /// `own_noise` is the launch noise of this run's opening passes, for a baseline that has no repeats.
    pub fn new(design: &Design, own_noise: Option<f64>) -> Self {
        let fleet = &design.fleet;
        let unseen_card = 1.0 + 1.0 / fleet.nodes.max(1) as f64;
        let between =
            fleet.across.zip(fleet.within.or(own_noise)).map(|(across, within)| across.powi(2) - within.powi(2));
        let assumed = design.card_spread.unwrap_or(0.0).powi(2) * unseen_card;
        // A few nodes can agree by luck, so the assumed spread fades only as the baseline sees more of them.
        let doubt = (2.0 / fleet.nodes.max(1) as f64).min(1.0);
        let baseline_error = 1.0 + 1.0 / fleet.runs.max(1.0);
        let least = (2.0 * floor(design.threshold)).powi(2) * baseline_error + assumed * doubt;
        let seen = fleet.drift.min(MOST_DRIFT * design.threshold);
        Self {
            paired: design.paired,
            learnt_cards: between.unwrap_or(0.0).max(0.0) * unseen_card,
            assumed_cards: if between.is_none() { assumed } else { 0.0 },
            drift: if design.paired { 0.0 } else { least.max(seen.powi(2) * baseline_error).sqrt() },
            centre: 0.0,
            gain: 0.0,
            unmeasured_drift: 0.0,
            tests: design.cases.len() as f64 / design.share,
        }
    }

    pub fn reference(&self, case: &Case, own_sigma: f64) -> Option<Reference> {
        if self.paired {
            return Some(Reference { level: 0.0, past: Moments::default(), sigma: own_sigma, slowest: 0.0 });
        }
        let past = case.past.as_ref()?;
        let sigma = past.sigma.unwrap_or(own_sigma);
        let moments = trim(&past.logs, sigma, false);
        // The pin takes over only beyond its own error, or the lower of two estimates would be biased.
        let slack = (floor(case.threshold).powi(2) + self.learnt_cards).sqrt();
        let level = past.pin.map_or(moments.mean, |pin| moments.mean.min(pin + slack));
        let slowest = past.logs.iter().copied().fold(f64::MIN, f64::max) - moments.mean;
        Some(Reference { level, past: moments, sigma, slowest })
    }

    /// A small shift of everything is the machine's drift. A large one counts in full, and a gain is never
    /// taken off, since it would make the unchanged problems look slower.
    pub fn centre_on(&mut self, mut shifts: Vec<f64>, design: &Design) {
        if shifts.len() < MANY {
            self.unmeasured_drift = self.drift.powi(2);
            return;
        }
        let budget = BUDGET_DRIFT * design.tests.len() as f64 / design.all_tests as f64;
        let shift = median(&mut shifts);
        if shift.abs() < upper_quantile(budget) * self.drift {
            (self.centre, self.gain) = (shift.max(0.0), shift.min(0.0));
        }
    }

    /// How much faster the machine itself is than the baseline's.
    pub fn machine_gain(&self) -> f64 {
        -self.gain
    }

    pub fn assess(&self, case: &Case, reference: Option<Reference>, logs: &[f64]) -> CaseResult {
        let Some(reference) = reference.filter(|_| !logs.is_empty()) else {
            let state = if logs.is_empty() { State::Untimed } else { State::Uncompared };
            return CaseResult { state, count: logs.len(), ..CaseResult::default() };
        };
        let look = |count: usize| self.look(case, reference, &logs[..count.min(logs.len())]);
        let gross = (logs.len() > GROSS_LOOK).then(|| look(GROSS_LOOK)).filter(|early| early.state == State::Failed);
        gross.unwrap_or_else(|| look(FULL_LOOK))
    }

    fn look(&self, case: &Case, reference: Reference, logs: &[f64]) -> CaseResult {
        let Reference { level, past, sigma, slowest } = reference;
        let (count, threshold) = (logs.len(), case.threshold);
        let now = trim(logs, sigma, self.paired);
        let delta = now.mean - level - self.centre;
        let freedom = PRIOR_FREEDOM + (past.count - 1.0).max(0.0) + now.count - 1.0;
        let launch = (PRIOR_FREEDOM * sigma.powi(2) + past.squares + now.squares) / freedom;
        let of_means = now.count.recip() + if self.paired { 0.0 } else { past.count.recip() };
        let measured_variance = launch * of_means + floor(threshold).powi(2) + self.learnt_cards;
        let variance = measured_variance + self.assumed_cards;
        let beyond_chance = |change: f64, budget: f64| {
            upper_tail(change / (variance + self.unmeasured_drift).sqrt(), freedom) < budget / self.tests
        };

        let raise = case.allowance.map_or(0.0, |allowance| allowance.raise(threshold));
        let excess = delta - raise;
        let fastest = logs.iter().copied().fold(f64::MAX, f64::min) - level - self.centre - raise;
        let failed = match count {
            GROSS_LOOK => fastest >= threshold + slowest.max(1.5f64.ln()) && beyond_chance(excess, BUDGET_GROSS),
            FULL_LOOK => excess >= threshold && beyond_chance(excess, BUDGET_PROBLEMS),
            _ => false,
        };
        let clear = excess + 2.0 * measured_variance.sqrt() < threshold;
        let excused = case.allowance.is_some_and(|allowance| delta >= allowance.used_from(threshold));
        let gain = self.gain - delta;
        let state = if failed {
            State::Failed
        } else if !clear && count < if excess >= threshold { FULL_LOOK } else { PATIENCE } {
            State::Open
        } else if (excused || gain >= threshold) && count < GROSS_LOOK {
            // Either may move the baseline, which one sample is too little for.
            State::Open
        } else if excused {
            State::Excused
        } else if !clear {
            State::Inconclusive
        } else if gain >= threshold && beyond_chance(gain, BUDGET_IMPROVED) {
            State::Improved
        } else {
            State::Passed
        };
        CaseResult {
            state,
            count,
            level,
            delta,
            variance,
            measured_variance,
            severity: (excess - threshold) / variance.sqrt(),
        }
    }
}
