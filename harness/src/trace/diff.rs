//! Two traces compared, by kernel or by operator, and whether the new one is too slow.

use std::collections::BTreeMap;

use serde::Serialize;

use super::timeline::Timeline;
use super::{Report, Total};
use crate::error::{Error, Result};
use crate::outcome::SCHEMA;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Kernel,
    Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limits {
    /// How much slower a row's calls, or all rows together, may be.
    pub threshold_percent: f64,
    /// A row with less of the new trace's time than this fails nothing: one trace cannot tell its noise.
    pub min_share_percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Slower,
    Added,
    Faster,
    Removed,
    Same,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Side {
    pub count: u64,
    pub total_ms: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    pub name: String,
    pub change: Change,
    pub old: Option<Side>,
    pub new: Option<Side>,
    /// Of the total time.
    pub delta_ms: f64,
    /// The change in time per call.
    pub percent: Option<f64>,
    pub fails: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub schema: u32,
    pub by: By,
    #[serde(flatten)]
    pub limits: Limits,
    pub regressed: bool,
    /// All rows together. This is what catches one kernel replaced by a slower one.
    pub total: Row,
    /// The most time lost first.
    pub rows: Vec<Row>,
    pub old: Timeline,
    pub new: Timeline,
}

/// Compares by operator if the vendors differ, since their kernels have different names, unless `by` says otherwise.
pub fn compare(old: &Report, new: &Report, by: Option<By>, limits: Limits) -> Result<Diff> {
    let across_vendors = old.vendor.zip(new.vendor).is_some_and(|(old, new)| old != new);
    let have_operators = !old.operators.is_empty() && !new.operators.is_empty();
    let by = by.unwrap_or(if across_vendors && have_operators { By::Operator } else { By::Kernel });
    let mut pairs: BTreeMap<String, [Option<Side>; 2]> = BTreeMap::new();
    let mut sums = [Side::default(); 2];
    for (which, report) in [old, new].into_iter().enumerate() {
        for Total { name, times } in totals_of(report, by, ["old", "new"][which])? {
            let name = if across_vendors && by == By::Operator { without_library(name) } else { name.clone() };
            for side in [pairs.entry(name).or_default()[which].get_or_insert_default(), &mut sums[which]] {
                side.count += times.count;
                side.total_ms += times.total_ms;
            }
        }
    }
    let least_ms = sums[1].total_ms * limits.min_share_percent / 100.0;
    let mut rows: Vec<Row> = pairs.into_iter().map(|(name, sides)| row(name, sides, limits, least_ms)).collect();
    rows.sort_by(|a, b| b.delta_ms.total_cmp(&a.delta_ms));
    // Each trace as one call, so that more calls count as more time.
    let whole = sums.map(|sum| Some(Side { count: 1, ..sum }));
    let total = Row { old: Some(sums[0]), new: Some(sums[1]), ..row("total".to_owned(), whole, limits, 0.0) };
    let regressed = total.fails || rows.iter().any(|row| row.fails);
    Ok(Diff { schema: SCHEMA, by, limits, regressed, total, rows, old: old.timeline, new: new.timeline })
}

fn totals_of<'a>(report: &'a Report, by: By, which: &str) -> Result<&'a [Total]> {
    let (totals, what, help) = match by {
        By::Kernel => (&report.kernels, "kernels", "give a trace in which the GPU ran kernels"),
        By::Operator => (&report.operators, "operators", "compare --by kernel, or record CPU activity as well"),
    };
    if totals.is_empty() {
        Err(Error::input(format!("the {which} trace has no {what}")).help(help))
    } else {
        Ok(totals)
    }
}

/// `aten::miopen_convolution` and `aten::cudnn_convolution` are one operator, as are the runtimes' launch calls.
fn without_library(operator: &str) -> String {
    let plain = operator.replace("::miopen_", "::").replace("::cudnn_", "::");
    let call = ["hip", "cuda"].iter().find_map(|runtime| plain.strip_prefix(runtime));
    call.filter(|call| call.starts_with(char::is_uppercase)).unwrap_or(&plain).to_owned()
}

fn row(name: String, [old, new]: [Option<Side>; 2], limits: Limits, least_ms: f64) -> Row {
    let per_call = |side: Side| side.total_ms / side.count as f64;
    // The allowance keeps a change of exactly the threshold from being decided by rounding.
    let beyond = |a: Side, b: Side| per_call(a) > per_call(b) * (1.0 + limits.threshold_percent / 100.0 + 1e-12);
    let change = match (old, new) {
        (None, _) => Change::Added,
        (_, None) => Change::Removed,
        (Some(old), Some(new)) if beyond(new, old) => Change::Slower,
        (Some(old), Some(new)) if beyond(old, new) => Change::Faster,
        _ => Change::Same,
    };
    let percent =
        old.zip(new).map(|(old, new)| 100.0 * (per_call(new) / per_call(old) - 1.0)).filter(|p| p.is_finite());
    let [old_ms, new_ms] = [old, new].map(|side| side.unwrap_or_default().total_ms);
    let fails = change == Change::Slower && new_ms >= least_ms;
    Row { name, change, old, new, delta_ms: new_ms - old_ms, percent, fails }
}
