//! Learns the noise from the baseline and from repeats, and never from the difference under test:
//! a broad change would pass for noise and blind the gate.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::MANY;
use super::stats::{Moments, median, spread};

/// One baseline sample.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// Numbered in order of time.
    pub run: u32,
    /// The same number for runs that used the same cards.
    pub node: u32,
    pub log: f64,
}

/// What the baseline says about one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Its samples, each less its run's drift.
    pub logs: Vec<f64>,
    /// The launch noise of problems that take about as long, if the baseline holds repeats on one node.
    pub sigma: Option<f64>,
    /// The reviewed level, which does not follow a slow creep.
    pub pin: Option<f64>,
}

/// What the baseline says about the machines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    /// How many runs a typical problem has.
    pub runs: f64,
    pub nodes: usize,
    /// The standard deviation of what a whole run shares.
    pub drift: f64,
    /// The noise of a sample among others from its node, and among those from other nodes.
    pub within: Option<f64>,
    pub across: Option<f64>,
}

/// Each problem's past, not yet pinned, and the fleet. Every problem needs at least one sample.
pub fn learn(mut histories: Vec<Vec<Observation>>) -> (Vec<Past>, Fleet) {
    let shifts = remove_drift(&mut histories);
    let nodes = histories.iter().flatten().map(|sample| sample.node).collect::<BTreeSet<_>>().len();
    let mut across = Vec::new();
    let mut steps_of = |history: &mut Vec<Observation>| {
        history.sort_by_key(|sample| (sample.node, sample.run));
        let mut within = Vec::new();
        for pair in history.windows(2) {
            if pair[0].node == pair[1].node { &mut within } else { &mut across }.push(pair[1].log - pair[0].log);
        }
        (Moments::of(history.iter().map(|sample| sample.log)).mean, within)
    };
    let steps: Vec<(f64, Vec<f64>)> = histories.iter_mut().map(&mut steps_of).collect();
    let repeated = steps.iter().filter(|(_, within)| !within.is_empty()).count();
    let noise = (2 * repeated >= steps.len()).then(|| binned(&steps)).filter(|noise| noise.overall.is_some());
    let runs_of = |history: &Vec<Observation>| history.chunk_by(|a, b| a.run == b.run).count() as f64;
    let fleet = Fleet {
        runs: median(&mut histories.iter().map(runs_of).collect::<Vec<_>>()),
        nodes,
        drift: drift_of(&shifts, nodes),
        within: noise.as_ref().and_then(|noise| noise.overall),
        across: spread(across.into_iter()),
    };
    let past = |(index, history): (usize, &Vec<Observation>)| Past {
        logs: history.iter().map(|sample| sample.log).collect(),
        sigma: noise.as_ref().map(|noise| noise.by_problem[index]),
        pin: None,
    };
    (histories.iter().enumerate().map(past).collect(), fleet)
}

/// On one node, a steady trend is creep and not noise. Steps from run to run hardly see it.
fn drift_of(shifts: &[f64], nodes: usize) -> f64 {
    let deviation = Moments::of(shifts.iter().copied()).deviation();
    let steps = Moments::of(shifts.windows(2).map(|pair| (pair[1] - pair[0]).powi(2) / 2.0));
    if nodes == 1 { deviation.min(steps.mean.sqrt()) } else { deviation }.abs()
}

/// Subtracts what each run's problems share, and returns those shifts in order of time.
fn remove_drift(histories: &mut [Vec<Observation>]) -> Vec<f64> {
    let mut residuals: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
    for history in histories.iter().filter(|history| history.iter().any(|sample| sample.run != history[0].run)) {
        let mean = Moments::of(history.iter().map(|sample| sample.log)).mean;
        history.iter().for_each(|sample| residuals.entry(sample.run).or_default().push(sample.log - mean));
    }
    residuals.retain(|_, values| values.len() >= MANY);
    let shifts: BTreeMap<u32, f64> =
        residuals.into_iter().map(|(run, mut values)| (run, median(&mut values))).collect();
    let moments = Moments::of(shifts.values().copied());
    for sample in histories.iter_mut().flatten() {
        sample.log -= shifts.get(&sample.run).map_or(0.0, |shift| shift - moments.mean);
    }
    shifts.into_values().collect()
}

pub struct LaunchNoise {
    pub by_problem: Vec<f64>,
    pub overall: Option<f64>,
}

/// The noise from each problem's level and the difference between its first two samples.
pub fn from_two_passes(problems: impl Iterator<Item = (f64, Option<f64>)>) -> LaunchNoise {
    let mut steps: Vec<(f64, Vec<f64>)> = problems.map(|(level, step)| (level, step.into_iter().collect())).collect();
    let mut all: Vec<f64> = steps.iter().flat_map(|(_, step)| step).copied().collect();
    if all.len() >= MANY {
        let shared = median(&mut all);
        steps.iter_mut().flat_map(|(_, step)| step).for_each(|step| *step -= shared);
    }
    binned(&steps)
}

/// Short kernels are noisier, so problems share an estimate only with those of a similar time.
fn binned(steps: &[(f64, Vec<f64>)]) -> LaunchNoise {
    /// Stands in when a run ended before anything was timed twice. It then only widens reported intervals.
    const UNKNOWN: f64 = 0.02;
    let mut order: Vec<usize> = (0..steps.len()).collect();
    order.sort_by(|&a, &b| steps[a].0.total_cmp(&steps[b].0));
    let spread_of = |bin: &[usize]| spread(bin.iter().flat_map(|&index| &steps[index].1).copied());
    let overall = spread_of(&order);
    let mut by_problem = vec![0.0; steps.len()];
    for bin in order.chunks(steps.len().div_ceil((steps.len() / 100).clamp(1, 8)).max(1)) {
        let sigma = spread_of(bin).or(overall).unwrap_or(UNKNOWN);
        bin.iter().for_each(|&index| by_problem[index] = sigma);
    }
    LaunchNoise { by_problem, overall }
}
