//! Which shapes to launch next.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::problem::FULL_LOOK;
use super::{Gate, State};

/// A round is filled up to this many shapes, so that one short disturbance cannot cover all of a problem's samples.
const LEAST_ROUND: usize = 8;

impl Gate {
    /// The next round, in launch order, given the shapes still being launched. With none of those, an empty
    /// round means that the run is complete; with some, that their results are needed first.
    pub fn round(&self, busy: &[usize], random: &mut Rng) -> Vec<usize> {
        let mut shapes = if self.is_calibrated() { self.confirming(busy, random) } else { self.opening(busy) };
        random.shuffle(&mut shapes);
        shapes
    }

    /// The shapes that are furthest behind in the opening passes.
    fn opening(&self, busy: &[usize]) -> Vec<usize> {
        let least = |shape: usize| self.live_members(shape).map(|case| self.tracks[case].logs.len()).min();
        let idle = (0..self.shapes()).filter(|shape| !busy.contains(shape));
        let behind: Vec<_> =
            idle.filter_map(|shape| Some((least(shape).filter(|&n| n < self.passes)?, shape))).collect();
        let fewest = behind.iter().map(|&(count, _)| count).min();
        behind.into_iter().filter(|&(count, _)| Some(count) == fewest).map(|(_, shape)| shape).collect()
    }

    fn confirming(&self, busy: &[usize], random: &mut Rng) -> Vec<usize> {
        let mut open = self.open_shapes();
        if open.is_empty() && busy.is_empty() {
            open.extend(self.wanted_by_suites().map(|case| (self.design.cases[case].shape, f64::MIN)));
        }
        let mut worst_first: Vec<(usize, f64)> = open.into_iter().filter(|(shape, _)| !busy.contains(shape)).collect();
        worst_first.sort_by(|a, b| b.1.total_cmp(&a.1));
        // When a regression looks broad, its worst shapes go first, so that the red comes early. Otherwise rounds
        // stay long, which spreads a problem's samples over more time.
        let broad = worst_first.get(self.shapes() / 8).is_some_and(|&(_, severity)| severity >= 0.0);
        if broad && self.failures == 0 {
            worst_first.truncate((self.shapes() / 32).clamp(LEAST_ROUND, 4 * LEAST_ROUND));
        }
        let mut shapes: Vec<usize> = worst_first.into_iter().map(|(shape, _)| shape).collect();
        if shapes.len() >= LEAST_ROUND {
            return shapes;
        }
        if shapes.is_empty() || !busy.is_empty() {
            return Vec::new();
        }
        let others = (0..self.shapes()).filter(|&s| !shapes.contains(&s) && self.live_members(s).next().is_some());
        let filler = random.choose_multiple(others, LEAST_ROUND - shapes.len());
        shapes.extend(filler);
        shapes
    }

    /// Each shape that holds an open problem, with the severity of its worst one.
    fn open_shapes(&self) -> BTreeMap<usize, f64> {
        let mut open = BTreeMap::new();
        for (track, case) in self.tracks.iter().zip(&self.design.cases) {
            if track.result.state == State::Open && !track.abandoned {
                let worst = open.entry(case.shape).or_insert(f64::MIN);
                *worst = track.result.severity.max(*worst);
            }
        }
        open
    }

    /// Whether nothing more is wanted.
    pub fn is_complete(&self) -> bool {
        self.behind == 0 && self.open_shapes().is_empty() && self.wanted_by_suites().next().is_none()
    }

    /// A guess at the launches still to come, for progress.
    pub fn launches_ahead(&self) -> usize {
        /// What confirming costs on unchanged code, in launches a shape.
        const CLEAN_CONFIRMATION: f64 = 0.6;
        let wanted = |case: usize| match (&self.tracks[case], self.is_calibrated()) {
            (track, false) => self.passes.saturating_sub(track.logs.len()),
            (track, true) if track.result.state != State::Open => 0,
            (track, true) if track.result.severity >= 0.0 && track.result.count > 1 => FULL_LOOK - track.result.count,
            _ => 2,
        };
        let known: usize = (0..self.shapes()).filter_map(|shape| self.live_members(shape).map(wanted).max()).sum();
        let compares = self.design.paired || self.design.cases.iter().any(|case| case.past.is_some());
        known + if compares && !self.is_calibrated() { (CLEAN_CONFIRMATION * self.shapes() as f64) as usize } else { 0 }
    }
}
