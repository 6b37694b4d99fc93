//! Steps and slow drift in one series of times.
//!
//! The logarithms are cut into level or sloping pieces, so as to minimise the squared error plus a penalty for each
//! cut and slope. Fitting both at once keeps a drift from being read as a staircase, and a step as a drift.

use std::ops::Range;

use crate::gate::median;

/// The fewest runs that make a level, and a slope.
const SHORTEST_LEVEL: usize = 3;
const SHORTEST_SLOPE: usize = 8;
/// Exact repeats must not make every change significant.
const LEAST_NOISE: f64 = 0.001;
/// In standard deviations: how far from its neighbours a spike lies, and how large a step must be.
const OUTLYING: f64 = 4.0;
/// A step could lie wherever the fit is worse than the best by less than this, in variances: odds of 20 to 1.
const PLAUSIBLE: f64 = 6.0;
/// What a point that fits neither side costs, in variances: odds of 100 to 1.
const SPIKE_COST: f64 = 9.0;

/// Points that follow one line, which runs from `first` to `last`.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub points: Range<usize>,
    pub first: f64,
    pub last: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The last point that is surely before it, the first that is likely after it, and the first that surely is.
    pub before: usize,
    pub at: usize,
    pub after: usize,
    pub size: f64,
    /// False while too few runs have followed to tell it from a spike.
    pub confirmed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fit {
    pub pieces: Vec<Piece>,
    pub steps: Vec<Step>,
    pub drifts: Vec<Piece>,
}

/// Finds the steps and drifts of at least `least` in `logs`.
pub fn fit(logs: &[f64], least: f64) -> Fit {
    if logs.is_empty() {
        return Fit::default();
    }
    let sigma = noise(logs);
    let calm = without_spikes(logs, sigma);
    let sums = Sums::new(&calm, sigma);
    let cuts = sums.settle(sums.partition(&sums.candidates()));
    let pieces: Vec<Piece> = cuts.windows(2).map(|ends| sums.piece(ends[0]..ends[1])).collect();
    let steps = pieces.windows(2).filter_map(|pair| step(&pair[0], &pair[1], logs, sigma));
    let steps = steps.chain(fresh_step(logs, &calm, sigma)).filter(|step| step.size.abs() >= least).collect();
    let drifts = pieces.iter().filter(|piece| (piece.last - piece.first).abs() >= least).cloned().collect();
    Fit { pieces, steps, drifts }
}

/// From differences between neighbours, which steps and drift hardly touch. A short series' estimate is unsure,
/// and is widened.
fn noise(logs: &[f64]) -> f64 {
    let mut moves: Vec<f64> = logs.windows(2).map(|pair| (pair[1] - pair[0]).abs()).collect();
    let sigma = 1.4826 * median(&mut moves) / std::f64::consts::SQRT_2;
    sigma.max(LEAST_NOISE) * (1.0 + 6.0 / logs.len() as f64)
}

/// Replaces each run of one or two outliers with the median around it.
fn without_spikes(logs: &[f64], sigma: f64) -> Vec<f64> {
    let calm = |(at, &log): (usize, &f64)| {
        let start = at.saturating_sub(2).min(logs.len().saturating_sub(5));
        let Some(&(mut around)) = logs[start..].first_chunk::<5>() else { return log };
        if around.iter().all(|other| (other - log).abs() <= OUTLYING * sigma) {
            return log;
        }
        let middle = median(&mut around);
        if (log - middle).abs() > OUTLYING * sigma { middle } else { log }
    };
    logs.iter().enumerate().map(calm).collect()
}

/// The newest one or two points, if they stand apart from those before.
fn fresh_step(logs: &[f64], calm: &[f64], sigma: f64) -> Option<Step> {
    let last = logs.len() - 1;
    let usual = median(&mut calm[last.saturating_sub(4)..].to_vec());
    let size = logs[last] - usual;
    let apart = logs.iter().rev().take_while(|&log| (log - usual) * size.signum() > OUTLYING * sigma).count();
    let at = logs.len() - apart;
    ((1..SHORTEST_LEVEL).contains(&apart) && at >= SHORTEST_LEVEL).then(|| Step {
        before: at - 1,
        at,
        after: at,
        size,
        confirmed: false,
    })
}

/// Running sums, which give the best line through any span in constant time. Values are in standard deviations.
struct Sums {
    /// Of y, of y squared, and of y times its index.
    running: Vec<[f64; 3]>,
    origin: f64,
    sigma: f64,
    /// For a cut or a slope. It is about twice the Bayesian information criterion's, since thousands of series
    /// are searched and their noise is not normal.
    penalty: f64,
}

struct Line {
    mean: f64,
    slope: f64,
    cost: f64,
}

impl Sums {
    fn new(logs: &[f64], sigma: f64) -> Self {
        let mut running = vec![[0.0; 3]];
        for (at, log) in logs.iter().enumerate() {
            let (y, [sum, squares, moment]) = ((log - logs[0]) / sigma, running[at]);
            running.push([sum + y, squares + y * y, moment + y * at as f64]);
        }
        Self { running, origin: logs[0], sigma, penalty: 10.0 + 3.0 * (logs.len() as f64).ln() }
    }

    fn len(&self) -> usize {
        self.running.len() - 1
    }

    fn line(&self, span: Range<usize>) -> Line {
        let (low, high, count) = (self.running[span.start], self.running[span.end], span.len() as f64);
        let sum = high[0] - low[0];
        let level = Line { mean: sum / count, slope: 0.0, cost: high[1] - low[1] - sum * sum / count };
        let covariance = high[2] - low[2] - sum * (span.start as f64 + (count - 1.0) / 2.0);
        let slope = 12.0 * covariance / (count * (count * count - 1.0));
        let gain = slope * covariance - self.penalty;
        if span.len() >= SHORTEST_SLOPE && gain > 0.0 {
            Line { slope, cost: level.cost - gain, ..level }
        } else {
            level
        }
    }

    /// Where a cut is worth trying: on a grid, and at every sharp jump. Trying everywhere would take quadratic time.
    fn candidates(&self) -> Vec<usize> {
        const GRID: usize = 24;
        let (count, width) = (self.len(), SHORTEST_LEVEL);
        let jump = |at: usize| self.running[at + width][0] - 2.0 * self.running[at][0] + self.running[at - width][0];
        let sharp = |at: usize| jump(at).abs() > 3.0 * (2.0 * width as f64).sqrt();
        let inner =
            (width..(count + 1).saturating_sub(width)).filter(|&at| at % (count / GRID).max(1) == 0 || sharp(at));
        [0].into_iter().chain(inner).chain([count]).collect()
    }

    /// The cheapest way to cut at some of the `candidates`, with both ends.
    fn partition(&self, candidates: &[usize]) -> Vec<usize> {
        let mut best = vec![(0.0, 0); candidates.len()];
        for (last, &end) in candidates.iter().enumerate().skip(1) {
            let starts = candidates[..last].iter().enumerate().filter(|&(_, &start)| start + SHORTEST_LEVEL <= end);
            let costs =
                starts.map(|(first, &start)| (best[first].0 + self.line(start..end).cost + self.penalty, first));
            best[last] = costs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, 0));
        }
        let chosen = std::iter::successors(Some(candidates.len() - 1), |&last| (last > 0).then(|| best[last].1));
        let mut cuts: Vec<usize> = chosen.map(|index| candidates[index]).collect();
        cuts.reverse();
        cuts
    }

    /// The cost of each way to cut `span` in two.
    fn splits(&self, span: Range<usize>) -> impl Iterator<Item = (usize, f64)> {
        let places = span.start + SHORTEST_LEVEL..=span.end - SHORTEST_LEVEL;
        places.map(move |at| (at, self.line(span.start..at).cost + self.line(at..span.end).cost))
    }

    /// Moves each cut to the best place between its neighbours, and drops those that then earn too little.
    fn settle(&self, mut cuts: Vec<usize>) -> Vec<usize> {
        for _ in 0..2 {
            let mut index = 1;
            while index + 1 < cuts.len() {
                let span = cuts[index - 1]..cuts[index + 1];
                let best = self.splits(span.clone()).min_by(|a, b| a.1.total_cmp(&b.1));
                match best.filter(|(_, cost)| cost + self.penalty < self.line(span).cost) {
                    Some((at, _)) => (cuts[index], index) = (at, index + 1),
                    None => _ = cuts.remove(index),
                }
            }
        }
        cuts
    }

    fn piece(&self, points: Range<usize>) -> Piece {
        let Line { mean, slope, .. } = self.line(points.clone());
        let reach = slope * (points.len() - 1) as f64 / 2.0;
        Piece {
            points,
            first: self.origin + self.sigma * (mean - reach),
            last: self.origin + self.sigma * (mean + reach),
        }
    }
}

impl Piece {
    fn slope(&self) -> f64 {
        (self.last - self.first) / (self.points.len() - 1) as f64
    }

    /// Its line at any point, its own or not.
    fn at(&self, point: f64) -> f64 {
        self.first + self.slope() * (point - self.points.start as f64)
    }
}

/// The step between two pieces, unless they meet, as where a drift sets in.
fn step(left: &Piece, right: &Piece, logs: &[f64], sigma: f64) -> Option<Step> {
    let seam = right.points.start as f64 - 0.5;
    let size = right.at(seam) - left.at(seam);
    // The end of a sloping line is half as certain as a level.
    let variance = |piece: &Piece| if piece.slope() == 0.0 { 1.0 } else { 4.0 } / piece.points.len() as f64;
    if size.abs() < OUTLYING * sigma * (variance(left) + variance(right)).sqrt() {
        return None;
    }
    // It is placed by the raw times, since smoothing away a spike beside it would blame the wrong commit.
    let misfit = |piece: &Piece, point: usize| ((logs[point] - piece.at(point as f64)) / sigma).powi(2).min(SPIKE_COST);
    let mut cost = 0.0;
    let mut place_after = |point: usize| {
        cost += misfit(left, point) - misfit(right, point);
        (point + 1, cost)
    };
    let places: Vec<(usize, f64)> = (left.points.start..right.points.end).map(&mut place_after).collect();
    let &(at, best) = places.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    // Each side must be more than two spikes could explain.
    if best.max(best - cost) > -2.0 * SPIKE_COST - 1.0 {
        return None;
    }
    let plausible = || places.iter().filter(|(_, cost)| *cost < best + PLAUSIBLE).map(|(place, _)| *place);
    Some(Step { before: plausible().min()? - 1, at, after: plausible().max()?, size, confirmed: true })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAST: f64 = 0.02;

    /// Synthetic: normal noise of 1%, and a spike of 5 to 50% in one run of a hundred.
    fn series(seed: u64, runs: usize, shape: impl Fn(f64) -> f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noise = || {
            let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
            0.01 * normal + if random.f64() < 0.01 { 0.05 + 0.35 * random.f64() } else { 0.0 }
        };
        (0..runs).map(|run| shape(run as f64) + noise()).collect()
    }

    /// In how many of 200 trials the confirmed steps and the drifts are as `expected`.
    fn trials(runs: usize, shape: impl Fn(f64) -> f64, expected: impl Fn(&[Step], &[Piece]) -> bool) -> usize {
        let good = |seed: &u64| {
            let Fit { mut steps, drifts, .. } = fit(&series(*seed, runs, &shape), LEAST);
            steps.retain(|step| step.confirmed);
            expected(&steps, &drifts)
        };
        let good = (0..200).filter(good).count();
        println!("{runs} runs: {good} of 200");
        good
    }

    fn holds(step: &Step, at: usize, size: f64) -> bool {
        step.before < at && at <= step.after && (step.size - size).abs() < 0.025
    }

    fn after(run: f64, start: f64) -> f64 {
        f64::from(run >= start)
    }

    #[test]
    fn noise_and_spikes_are_neither_steps_nor_drift() {
        for runs in [1, 2, 5, 8, 12, 30, 100, 365] {
            assert!(trials(runs, |_| 0.0, |steps, drifts| steps.is_empty() && drifts.is_empty()) >= 198);
        }
    }

    #[test]
    fn a_step_is_found_and_its_range_holds_the_true_place() {
        for (runs, at, size, least) in
            [(365, 200, 0.03, 190), (365, 361, 0.1, 196), (40, 13, -0.05, 190), (6, 3, 0.2, 175)]
        {
            let one_step = |steps: &[Step], drifts: &[Piece]| {
                matches!(steps, [step] if holds(step, at, size)) && drifts.is_empty()
            };
            assert!(trials(runs, |run| size * after(run, at as f64), one_step) >= least);
        }
    }

    #[test]
    fn a_regression_that_is_soon_fixed_is_two_steps() {
        let both =
            |steps: &[Step], _: &[Piece]| matches!(steps, [up, down] if holds(up, 100, 0.1) && holds(down, 104, -0.1));
        assert!(trials(365, |run| 0.1 * (after(run, 100.0) - after(run, 104.0)), both) >= 194);
    }

    #[test]
    fn drift_is_not_a_staircase_and_hides_no_step() {
        let drift_only = |steps: &[Step], drifts: &[Piece]| steps.is_empty() && drifts.len() == 1;
        assert!(trials(365, |run| 0.05 * run / 365.0, drift_only) >= 196);
        assert!(trials(365, |run| 0.001 * (run - 250.0).max(0.0), drift_only) >= 190);
        assert!(trials(30, |run| 0.005 * run, drift_only) >= 190);
        let both =
            |steps: &[Step], drifts: &[Piece]| matches!(steps, [step] if holds(step, 150, 0.08)) && !drifts.is_empty();
        assert!(trials(365, |run| 0.0003 * run + 0.08 * after(run, 150.0), both) >= 194);
    }

    #[test]
    fn a_change_in_the_newest_runs_is_unconfirmed_and_a_tiny_one_is_left_out() {
        let steps = |tail: &[f64]| fit(&[&[0.0; 9], tail].concat(), LEAST).steps;
        assert_eq!(steps(&[0.2, 0.2]), [Step { before: 8, at: 9, after: 9, size: 0.2, confirmed: false }]);
        assert!(matches!(&steps(&[0.2; 3])[..], [step] if step.confirmed && holds(step, 9, 0.2)));
        assert_eq!([steps(&[0.2, 0.0]), steps(&[0.01; 9])], [[], []]);
    }
}
