//! Tells a bad GPU from a bad change.

use std::collections::BTreeSet;

use crate::gate::median;
use crate::journal::Tally;

/// Small problems of different kinds. A GPU that can time none of them is broken, whatever the change is.
pub const CANARIES: [&str; 3] = [
    "conv -n 1 -c 8 -H 10 -W 10 -k 8 -F 1",
    "convfp16 -n 1 -c 8 -H 10 -W 10 -k 8 -y 1 -x 1 -F 4",
    "bnorm -n 2 -c 8 -H 10 -W 10 -m 1 -F 1",
];
/// A GPU is set aside when it is slower than its peers by this part of the threshold.
const SLOW_PART: f64 = 0.7;

#[derive(Clone, Debug, Default)]
pub struct Health {
    successes: u32,
    failures: u32,
    failures_in_a_row: u32,
    failed_shapes: BTreeSet<usize>,
    /// How often it has been compared with a peer.
    pub probes: u32,
}

impl Health {
    pub fn succeeded(&mut self) {
        self.successes += 1;
        self.failures_in_a_row = 0;
    }

    pub fn failed(&mut self, shape: usize) {
        self.failures += 1;
        self.failures_in_a_row += 1;
        self.failed_shapes.insert(shape);
    }

    /// Whether to check that it can run anything at all.
    pub fn is_doubtful(&self) -> bool {
        self.failures_in_a_row >= if self.successes == 0 { 1 } else { 4 }
    }

    /// Whether it fails often, on several shapes, and much more often than its peers.
    pub fn is_flaky<'a>(&self, peers: impl Iterator<Item = &'a Self>) -> bool {
        let (failures, launches) = peers
            .fold((0, 0), |(failures, all), peer| (failures + peer.failures, all + peer.failures + peer.successes));
        let rate = f64::from(self.failures) / f64::from(self.failures + self.successes);
        self.failures >= 5
            && self.failed_shapes.len() >= 3
            && rate > f64::max(0.2, 5.0 * f64::from(failures + 1) / f64::from(launches + 1))
    }
}

/// Each card that looks slower than its peers, with a typical peer. A real regression can look the same,
/// so this is only a reason to compare the two directly.
pub fn suspects(tally: &Tally, cards: &[usize]) -> Vec<(usize, usize)> {
    let mut residuals = vec![Vec::new(); tally.cards.len()];
    for (case, samples) in tally.samples.iter().enumerate() {
        let mut logs: Vec<f64> = samples.iter().map(|sample| sample.ms.ln()).collect();
        let result = tally.gate.case(case);
        let level = match logs.len() {
            3.. => median(&mut logs),
            _ if result.is_compared() => result.level,
            2 => logs[0].min(logs[1]),
            _ => continue,
        };
        samples.iter().for_each(|sample| residuals[sample.card].push(sample.ms.ln() - level));
    }
    let mut offsets: Vec<(f64, usize)> = Vec::new();
    for &card in cards {
        offsets.extend(
            Some(&mut residuals[card]).filter(|values| !values.is_empty()).map(|values| (median(values), card)),
        );
    }
    offsets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let Some(&(typical, peer)) = offsets.get(offsets.len().saturating_sub(2) / 2) else { return Vec::new() };
    let limit = SLOW_PART * tally.header.design.threshold;
    offsets.iter().rev().filter(|(offset, _)| offset - typical > limit).map(|&(_, card)| (card, peer)).collect()
}

/// How much slower the suspect is, if its direct comparisons with a peer agree that it is too slow.
pub fn confirmed_slowdown(mut differences: Vec<f64>, threshold: f64) -> Option<f64> {
    let limit = SLOW_PART * threshold;
    let dissenting = differences.iter().filter(|&&difference| difference < limit / 2.0).count();
    Some(median(&mut differences)).filter(|&slowdown| slowdown > limit && dissenting <= 1 && differences.len() >= 4)
}
