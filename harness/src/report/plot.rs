//! Small inline SVG plots. They are styled by class and hold only numbers, so they need neither an inline style,
//! which Jenkins forbids, nor escaping.

use std::fmt::Write;

use crate::outcome::{Change, ProblemResult};
use crate::words;

/// Maps values to pixels.
#[derive(Clone, Copy)]
pub struct Scale {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Scale {
    /// Spans the finite `values`, and at least `least` times their middle.
    pub fn over(values: impl IntoIterator<Item = f64>, least: f64, pixels: (f64, f64)) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let middle = low / 2.0 + high / 2.0;
        let reach = (high - middle).max(least * middle.abs() / 2.0).max(1e-12);
        Self { values: (middle - reach, middle + reach), pixels }
    }

    /// Its two ends and its middle.
    pub fn ticks(self) -> [f64; 3] {
        [self.values.0, self.values.0.midpoint(self.values.1), self.values.1]
    }

    /// To a tenth of a pixel. What is off the scale is drawn at its edge.
    pub fn at(self, value: f64) -> f64 {
        let share = ((value - self.values.0) / (self.values.1 - self.values.0)).clamp(0.0, 1.0);
        let share = if share.is_nan() { 0.0 } else { share };
        (10.0 * (self.pixels.0 + share * (self.pixels.1 - self.pixels.0))).round() / 10.0
    }
}

fn log(percent: f64) -> f64 {
    (percent / 100.0).ln_1p()
}

/// One scale for a column of intervals, so that they can be compared by eye. Each comes with a percentage to leave room for.
pub fn interval_scale(changes: impl Iterator<Item = (Change, f64)>) -> Scale {
    Scale::over(
        changes.flat_map(|(change, room)| [change.low, change.high, room]).chain([-1.0]).map(log),
        0.0,
        (6.0, 134.0),
    )
}

/// A change and its interval against zero, and against the threshold if there is one.
pub fn interval(change: Change, threshold_percent: Option<f64>, scale: Scale) -> String {
    let [zero, low, middle, high] =
        [0.0, change.low, change.percent, change.high].map(|percent| scale.at(log(percent)));
    let limit = threshold_percent.map(|limit| format!(r#"<path class="limit" d="M{} 0v20"/>"#, scale.at(log(limit))));
    format!(
        r#"<svg class="interval" viewBox="0 0 140 20" width="140" height="20" aria-hidden="true"><path class="axis" d="M{zero} 0v20"/>{}<path class="range" d="M{low} 10H{high}"/><circle cx="{middle}" cy="10" r="3"/></svg>"#,
        limit.unwrap_or_default()
    )
}

/// The baseline's samples and then this run's, each in order, against the baseline's level and the limit.
pub fn samples(problem: &ProblemResult) -> Option<String> {
    const MOST: usize = 60;
    let newest = |times: &'_ [f64]| times[times.len().saturating_sub(MOST)..].to_vec();
    let (old, new) = (newest(&problem.baseline_times_ms), newest(&problem.times_ms));
    if new.is_empty() {
        return None;
    }
    let drift = super::view::drift(problem).unwrap_or(1.0);
    let limit = problem.baseline_ms.map(|level| level * drift * (1.0 + problem.threshold_percent / 100.0));
    let values = old.iter().chain(&new).copied().chain(problem.baseline_ms).chain(limit);
    let y = Scale::over(values, 0.05, (118.0, 12.0));
    let mut svg = String::from(
        r#"<svg class="samples" viewBox="0 0 440 150" width="440" height="150" role="img" aria-label="Samples in ms"><path class="grid" d="M196 4v124M4 128H388"/><text x="100" y="144" text-anchor="middle">baseline</text><text x="292" y="144" text-anchor="middle">this run</text>"#,
    );
    let mut labelled: Vec<f64> = Vec::new();
    for (class, level, from) in [("level", problem.ms, 196), ("axis", problem.baseline_ms, 4), ("limit", limit, 4)] {
        let Some(level) = level else { continue };
        let at = y.at(level);
        let _ = write!(svg, r#"<path class="{class}" d="M{from} {at}H388"/>"#);
        if labelled.iter().all(|taken| (taken - at).abs() > 11.0) {
            let label = if class == "limit" { "limit".to_owned() } else { words::number(level) };
            let _ = write!(svg, r#"<text x="393" y="{at}" dy="4">{label}</text>"#);
            labelled.push(at);
        }
    }
    for (class, times, left) in [("old", &old, 4.0), ("new", &new, 196.0)] {
        let _ = write!(svg, r#"<g class="{class}">"#);
        for (index, &time) in times.iter().enumerate() {
            let x = left + 192.0 * (index + 1) as f64 / (times.len() + 1) as f64;
            let _ = write!(svg, r#"<circle cx="{x:.0}" cy="{}" r="3"/>"#, y.at(time));
        }
        svg += "</g>";
    }
    Some(svg + "</svg>")
}
