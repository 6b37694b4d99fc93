//! The verdict on a suite as a whole: many small slowdowns that no single problem shows.

use super::problem::FULL_LOOK;
use super::stats::upper_quantile;
use super::{BUDGET_SUITES, CaseResult, Gate, State, Test};

/// A suite's threshold as a part of its problems'.
pub const SUITE_PART: f64 = 0.4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TestResult {
    /// The change of its compared problems, weighted by layer count and baseline time.
    pub delta: f64,
    pub variance: f64,
    pub threshold: f64,
    /// It is slower as a whole, beyond all allowances.
    pub failed: bool,
    /// It is slower as a whole, within them.
    pub excused: bool,
    pub improved: bool,
    /// More samples could still turn it red.
    doubtful: bool,
}

impl Gate {
    pub fn test(&self, test: &Test) -> TestResult {
        let threshold = SUITE_PART * test.threshold;
        let (mut delta, mut variance, mut measured) = (0.0, 0.0, 0.0);
        let (mut counted, mut counted_variance, mut allowed, mut holds_failure) = (0.0, 0.0, 0.0, false);
        for (case, weight, result) in self.weighted(test) {
            let case = &self.design.cases[case];
            // A problem with a looser threshold than its suite must not fail it by this other route.
            let counts = weight * (test.threshold / case.threshold).min(1.0);
            delta += weight * result.delta;
            variance += weight.powi(2) * result.variance;
            counted += counts * result.delta;
            counted_variance += counts.powi(2) * result.variance;
            measured += counts.powi(2) * result.measured_variance;
            allowed += case.allowance.map_or(0.0, |allowance| counts * result.delta.min(allowance.size()).max(0.0));
            holds_failure |= result.state == State::Failed;
        }
        let excess = counted - test.on_main.unwrap_or(0.0).max(allowed);
        let drift = self.model.as_ref().map_or(0.0, |model| model.unmeasured_drift);
        let beyond_chance =
            upper_quantile(BUDGET_SUITES / self.design.all_tests as f64) * (counted_variance + drift).sqrt();
        let failed = excess >= threshold.max(beyond_chance);
        TestResult {
            delta,
            variance,
            threshold,
            failed,
            excused: !failed
                && excess < counted
                && counted >= test.on_main.map_or(threshold, |slowdown| slowdown / 2.0),
            improved: -counted
                >= threshold.max(beyond_chance) + self.model.as_ref().map_or(0.0, |model| model.machine_gain()),
            doubtful: !holds_failure && excess + 2.0 * measured.sqrt() >= threshold,
        }
    }

    /// The compared problems, each with its share of the suite's baseline time.
    fn weighted(&self, test: &Test) -> impl Iterator<Item = (usize, f64, CaseResult)> {
        let times = test.members.iter().filter(|(case, _)| self.case(*case).is_compared());
        let times = times.map(|&(case, layers)| (case, f64::from(layers) * self.case(case).level.exp()));
        let total: f64 = times.clone().map(|(_, time)| time).sum();
        times.map(move |(case, time)| (case, time / total, self.case(case)))
    }

    /// The problems that doubtful suites want more of: one sample for each percent of the suite's time.
    pub(super) fn wanted_by_suites(&self) -> impl Iterator<Item = usize> {
        let doubtful = self.design.tests.iter().filter(|test| self.test(test).doubtful);
        doubtful.flat_map(|test| self.weighted(test)).filter_map(|(case, weight, result)| {
            let short = (result.count as f64) < (100.0 * weight).min(FULL_LOOK as f64);
            (short && !self.tracks[case].abandoned).then_some(case)
        })
    }
}
