//! The sequential test that decides a promotion. A sample is ln(new) - ln(old), from two launches side by side.
//!
//! Refuse early, accept late: a refusal only keeps what is in use, so it needs little evidence. Accepting a slower
//! choice is the one costly error, and every key of a session has a chance to make it.

use crate::gate::{from_two_passes, trim, upper_tail};

/// Pairs before any decision, before accepting, and at most.
const OPENING_PAIRS: usize = 2;
const ACCEPTING_PAIRS: usize = 3;
const MOST_PAIRS: usize = 10;

/// As shares of the gate's threshold. At 5%: a slowdown of 2% must be ruled out, a gain that cannot reach 2.5% is not
/// pursued, and differences of 0.5% are never believed.
const TOLERANCE: f64 = 0.4;
const WORTHWHILE: f64 = 0.5;
const FLOOR: f64 = 0.1;

/// The chance, at each look, of accepting a tie as a win, and of accepting a choice that is slower by the tolerance.
const CHANCE_OF_TIE: f64 = 0.01;
const CHANCE_OF_HARM: f64 = 0.0003;
/// The latter where a tie is enough, and so must be within reach.
const CHANCE_OF_HARM_IN_A_TIE: f64 = 0.002;
/// Standard errors by which a candidate may be better than it looks.
const BENEFIT_OF_DOUBT: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    Faster,
    NotSlower,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Open,
    /// It cleared its bar.
    Cleared,
    /// Both arms ran the same solver with the same parameters.
    Identical,
    Slower,
    NoGain,
    /// Too noisy to tell within the pairs allowed.
    Unproven,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub old_ms: f64,
    pub new_ms: f64,
    pub identical: bool,
}

impl Pair {
    fn log(&self) -> f64 {
        (self.new_ms / self.old_ms).ln()
    }
}

#[derive(Clone, Debug)]
pub struct Entrant {
    pub bar: Bar,
    /// The gate's threshold for it, as a logarithm.
    pub threshold: f64,
    pub pairs: Vec<Pair>,
    pub finding: Finding,
    pub mean: f64,
    pub standard_error: f64,
}

impl Entrant {
    pub fn new(bar: Bar, threshold: f64) -> Self {
        Self { bar, threshold, pairs: Vec::new(), finding: Finding::Open, mean: 0.0, standard_error: 0.0 }
    }

    /// How far to move its baseline. Winners were selected for looking good, and a level that is too low would
    /// turn a later run red, so the move stops one standard error short.
    pub fn level_shift(&self) -> f64 {
        if self.finding == Finding::Identical { 0.0 } else { (self.mean + self.standard_error).min(self.mean.max(0.0)) }
    }

    /// `sigma` is the noise of pairs of a similar length, and counts as `weight` samples.
    fn assess(&mut self, sigma: f64, weight: f64) {
        let logs: Vec<f64> = self.pairs.iter().map(Pair::log).collect();
        // With three pairs or fewer, the odd one may be the only honest one.
        let sample = trim(&logs, if logs.len() > ACCEPTING_PAIRS { sigma } else { f64::INFINITY }, true);
        let freedom = weight + sample.count - 1.0;
        let variance = (weight * sigma * sigma + sample.squares) / freedom / sample.count;
        let (mean, error) = (sample.mean, variance.sqrt().hypot(FLOOR * self.threshold));
        let is_below = |limit: f64, chance: f64| upper_tail((limit - mean) / error, freedom) < chance;
        let tolerance = TOLERANCE * self.threshold;
        let (cleared, hoped_for) = match self.bar {
            Bar::Faster => {
                (is_below(0.0, CHANCE_OF_TIE) && is_below(tolerance, CHANCE_OF_HARM), -WORTHWHILE * self.threshold)
            }
            Bar::NotSlower => (is_below(tolerance, CHANCE_OF_HARM_IN_A_TIE), 0.0),
        };
        (self.mean, self.standard_error) = (mean, error);
        self.finding = match logs.len() {
            _ if self.pairs.iter().all(|pair| pair.identical) => Finding::Identical,
            ACCEPTING_PAIRS.. if cleared => Finding::Cleared,
            _ if mean - BENEFIT_OF_DOUBT * error > 0.0 => Finding::Slower,
            _ if mean - BENEFIT_OF_DOUBT * error > hoped_for => Finding::NoGain,
            MOST_PAIRS.. => Finding::Unproven,
            _ => Finding::Open,
        };
    }
}

/// Decides what can be decided after a round. The noise comes from repeats, never from the difference under test.
pub fn judge(entrants: &mut [Entrant]) {
    const MOST_WEIGHT: usize = 3;
    let mut timed: Vec<&mut Entrant> =
        entrants.iter_mut().filter(|entrant| entrant.pairs.len() >= OPENING_PAIRS).collect();
    let noise =
        from_two_passes(timed.iter().map(|e| (e.pairs[0].old_ms.ln(), Some(e.pairs[1].log() - e.pairs[0].log()))));
    // An entrant's own pairs are already among its samples.
    let weight = timed.len().saturating_sub(1).min(MOST_WEIGHT) as f64;
    for (entrant, sigma) in
        timed.iter_mut().zip(noise.by_problem).filter(|(entrant, _)| entrant.finding == Finding::Open)
    {
        entrant.assess(sigma, weight);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times each (ms, true new over old) under synthetic noise: 1% and more for short kernels, with rare spikes.
    fn simulate(cases: &[(f64, f64)], bar: Bar, seed: u64) -> Vec<Entrant> {
        let mut random = fastrand::Rng::with_seed(seed);
        let normal =
            |r: &mut fastrand::Rng| (-2.0 * (1.0 - r.f64()).ln()).sqrt() * (std::f64::consts::TAU * r.f64()).cos();
        let sigmas: Vec<f64> =
            cases.iter().map(|(ms, _)| 0.01 * (1.0 + 0.1 / ms).sqrt() * (0.4 * normal(&mut random)).exp()).collect();
        let mut entrants = vec![Entrant::new(bar, 1.05f64.ln()); cases.len()];
        while entrants.iter().any(|entrant| entrant.finding == Finding::Open) {
            for ((entrant, (ms, ratio)), sigma) in entrants.iter_mut().zip(cases).zip(&sigmas) {
                let mut time = |ms: f64| {
                    let spike = if random.f64() < 0.01 { 1.05 + 0.45 * random.f64() } else { 1.0 };
                    ms * spike * (sigma * normal(&mut random)).exp()
                };
                if entrant.finding == Finding::Open {
                    entrant.pairs.push(Pair { old_ms: time(*ms), new_ms: time(ms * ratio), identical: false });
                }
            }
            judge(&mut entrants);
        }
        entrants
    }

    /// The share of 1,000 problems that clear their bar, and the pairs that each takes.
    fn outcome(ratio: f64, bar: Bar) -> (f64, f64) {
        let cases: Vec<_> = (0..1000).map(|at| (0.02 * 1.9f64.powi(at % 10), ratio)).collect();
        let all = simulate(&cases, bar, 7);
        let cleared = all.iter().filter(|entrant| entrant.finding == Finding::Cleared).count();
        (cleared as f64 / 1000.0, all.iter().map(|entrant| entrant.pairs.len()).sum::<usize>() as f64 / 1000.0)
    }

    #[test]
    fn losers_are_refused_and_winners_accepted_in_a_few_pairs() {
        let [loser, tie, winner] = [1.021, 1.0, 0.94].map(|ratio| outcome(ratio, Bar::Faster));
        assert!(loser.0 <= 0.002 && loser.1 < 2.5, "{loser:?}");
        assert!(tie.0 < 0.01 && tie.1 < 3.5, "{tie:?}");
        assert!(winner.0 > 0.95 && winner.1 < 4.5, "{winner:?}");
        assert!(outcome(1.03, Bar::NotSlower).0 < 0.003 && outcome(0.97, Bar::NotSlower).0 > 0.9);
    }

    #[test]
    fn a_lone_key_is_judged_on_its_own_noise() {
        let cleared = |ratio| {
            (0..100).filter(|&seed| simulate(&[(1.0, ratio)], Bar::Faster, seed)[0].finding == Finding::Cleared).count()
        };
        assert!(cleared(1.021) == 0 && cleared(0.85) >= 95);
    }

    #[test]
    fn the_baseline_moves_no_further_than_what_was_proven() {
        let winner = &simulate(&[(1.0, 0.8)], Bar::Faster, 1)[0];
        assert!(winner.mean < winner.level_shift() && winner.level_shift() < 0.85f64.ln());
    }
}
