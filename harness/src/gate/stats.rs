//! Robust estimators and distribution tails.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// The median, or 0 of nothing. Reorders `values`.
pub fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (lower, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { (lower.iter().copied().fold(f64::MIN, f64::max) + upper) / 2.0 }
}

/// The standard deviation of one sample, from differences between pairs of samples.
pub fn spread(differences: impl Iterator<Item = f64>) -> Option<f64> {
    /// Makes a normal distribution's median absolute value into its standard deviation.
    const MAD_TO_SD: f64 = 1.4826;
    /// The driver prints six decimals, and exact repeats must not make every change significant.
    const LEAST: f64 = 0.001;
    let mut sizes: Vec<f64> = differences.map(f64::abs).collect();
    (!sizes.is_empty()).then(|| (MAD_TO_SD * median(&mut sizes) / std::f64::consts::SQRT_2).max(LEAST))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub squares: f64,
    pub count: f64,
}

impl Moments {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (sum, count) = values.clone().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        let mean = sum / f64::max(count, 1.0);
        Self { mean, squares: values.map(|value| (value - mean).powi(2)).sum(), count }
    }

    pub fn deviation(self) -> f64 {
        (self.squares / (self.count - 1.0).max(1.0)).sqrt()
    }
}

/// The moments without one spike, if there is one. A spike is always slow, but in a difference it has either sign.
pub fn trim(values: &[f64], sigma: f64, either_side: bool) -> Moments {
    const SPIKE_SIGMAS: f64 = 4.0;
    let all = Moments::of(values.iter().copied());
    let excess = |value: f64| if either_side { (value - all.mean).abs() } else { value };
    let odd = (0..values.len()).max_by(|&a, &b| excess(values[a]).total_cmp(&excess(values[b])));
    let Some(odd) = odd.filter(|_| values.len() > 1 + usize::from(either_side)) else { return all };
    let rest = Moments::of(values[..odd].iter().chain(&values[odd + 1..]).copied());
    if (values[odd] - rest.mean).abs() > SPIKE_SIGMAS * sigma.max(rest.deviation()) { rest } else { all }
}

/// The mean without one spike, where nothing is known of the noise but that it is about a percent or more.
pub fn robust_mean(values: &[f64]) -> f64 {
    trim(values, 0.01, false).mean
}

/// The chance that Student's t exceeds `t`.
pub fn upper_tail(t: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| !t.is_nan()).map_or(1.0, |student| student.sf(t))
}

/// The value that a standard normal exceeds with this chance.
pub fn upper_quantile(chance: f64) -> f64 {
    -Normal::standard().inverse_cdf(chance.clamp(1e-15, 0.5))
}
