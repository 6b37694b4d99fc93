//! Which suites a command is about.

use std::collections::HashSet;
use std::str::FromStr;

use super::Suite;
use crate::problem::{Precision, Shape};

/// Each part that is given must match. Names work as in libtest.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub names: Vec<String>,
    pub skip: Vec<String>,
    pub exact: bool,
    pub precisions: Vec<Precision>,
    pub models: Vec<String>,
}

impl Filter {
    pub fn matches(&self, suite: &Suite) -> bool {
        let named = |text: &String| if self.exact { suite.name == *text } else { suite.name.contains(text) };
        let model = suite.model();
        // `Resnet50` selects every version of it, and `Resnet50_v1` does not select `Resnet50_v1.5`.
        let is_model = |text: &String| {
            model.eq_ignore_ascii_case(text)
                || model.split('_').next().is_some_and(|family| family.eq_ignore_ascii_case(text))
        };
        (self.names.is_empty() || self.names.iter().any(named))
            && !self.skip.iter().any(named)
            && (self.models.is_empty() || self.models.iter().any(is_model))
            && self.matches_precision(suite)
    }

    fn matches_precision(&self, suite: &Suite) -> bool {
        self.precisions.is_empty() || self.precisions.iter().any(|&precision| suite.has_precision(precision))
    }
}

/// The `index`th of `count` shares, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let valid = numbers.filter(|(index, count)| (1..=*count).contains(index) && *count <= 10_000);
        valid.map(|(index, count)| Self { index, count }).ok_or("use M/N, with M from 1 to N, as in 2/4")
    }
}

impl Partition {
    /// Its share of `suites`. Shares take about equal time, and depend on nothing but the suites, so every node agrees.
    pub fn share<'a>(self, suites: &[&'a Suite]) -> Vec<&'a Suite> {
        /// A launch takes about a second, and its 10 iterations run at some 20 TFLOP/s.
        fn seconds(shape: &Shape) -> f64 {
            1.0 + 30.0 * shape.flops() / 2e13
        }
        let added = |suite: &Suite, held: &HashSet<&Shape>| -> f64 {
            let mut seen = HashSet::new();
            let shapes = suite.layers.iter().map(|layer| &layer.problem.shape);
            shapes.filter(|shape| !held.contains(shape) && seen.insert(*shape)).map(seconds).sum()
        };
        let mut heaviest_first: Vec<(f64, &Suite)> =
            suites.iter().map(|&suite| (added(suite, &HashSet::new()), suite)).collect();
        heaviest_first.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.name.cmp(&b.1.name)));
        let mut shares: Vec<(f64, HashSet<&Shape>, Vec<&Suite>)> =
            vec![Default::default(); self.count.min(suites.len())];
        for (_, suite) in heaviest_first {
            // Shapes that a share already holds cost it nothing, which keeps related suites together.
            let loads = shares.iter_mut().map(|share| (share.0 + added(suite, &share.1), share));
            if let Some((load, share)) = loads.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.2.len().cmp(&b.1.2.len()))) {
                share.0 = load;
                share.1.extend(suite.layers.iter().map(|layer| &layer.problem.shape));
                share.2.push(suite);
            }
        }
        let mut own = shares.into_iter().nth(self.index - 1).map(|share| share.2).unwrap_or_default();
        own.sort_by(|a, b| a.name.cmp(&b.name));
        own
    }
}
