//! How two databases differ. Stored times were taken apart, so their ratios describe files and prove nothing.

use std::collections::HashMap;

use serde::Serialize;

use super::{Kind, record};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diff {
    pub old_keys: usize,
    pub new_keys: usize,
    pub added: usize,
    pub removed: usize,
    /// Keys whose record is the same, apart from the order of a perf-db's entries.
    pub same: usize,
    pub changed: usize,
    pub other_solver: usize,
    pub slower: usize,
    pub twice_slower: usize,
    pub faster: usize,
    pub worst_ratio: Option<f64>,
    pub geometric_mean: Option<f64>,
    /// Every key that differs: the highest ratio first, then those without one, by key.
    pub keys: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub key: String,
    pub old: Option<Side>,
    pub new: Option<Side>,
    /// New lowest time over old lowest time.
    pub ratio: Option<f64>,
}

/// A find-db row's first solver and its time, or else the whole record.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Side {
    First { solver: String, ms: f64 },
    Record { record: String },
}

impl Side {
    fn of(kind: Kind, text: &str) -> Self {
        match record::first(text).filter(|_| kind == Kind::Find) {
            Some(first) => Self::First { solver: first.solver.to_owned(), ms: first.ms },
            None => Self::Record { record: text.to_owned() },
        }
    }
}

/// A key counts as slower above `1 + tolerance` and as faster below `1 - tolerance`.
pub fn diff(kind: Kind, old: &HashMap<&str, &str>, new: &HashMap<&str, &str>, tolerance: f64) -> Diff {
    let mut diff = Diff { old_keys: old.len(), new_keys: new.len(), ..Diff::default() };
    let mut ratios = Vec::new();
    for (key, before) in old {
        let after = new.get(key);
        let ratio = after.filter(|_| kind == Kind::Find).and_then(|after| ratio_of(before, after));
        ratios.extend(ratio);
        if after.is_some_and(|after| is_same(kind, before, after)) {
            diff.same += 1;
            continue;
        }
        let (old, new) = (Some(Side::of(kind, before)), after.map(|after| Side::of(kind, after)));
        if let (Some(Side::First { solver: a, .. }), Some(Side::First { solver: b, .. })) = (&old, &new) {
            diff.other_solver += usize::from(a != b);
        }
        *(if after.is_some() { &mut diff.changed } else { &mut diff.removed }) += 1;
        diff.keys.push(Difference { key: key.to_string(), old, new, ratio });
    }
    for (key, after) in new.iter().filter(|(key, _)| !old.contains_key(*key)) {
        diff.added += 1;
        diff.keys.push(Difference { key: key.to_string(), old: None, new: Some(Side::of(kind, after)), ratio: None });
    }
    diff.keys.sort_by(|a, b| b.ratio.unwrap_or(0.0).total_cmp(&a.ratio.unwrap_or(0.0)).then_with(|| a.key.cmp(&b.key)));
    // Sorted, so that the sum does not depend on the order of a hash map.
    ratios.sort_by(f64::total_cmp);
    diff.slower = ratios.iter().filter(|ratio| **ratio > 1.0 + tolerance).count();
    diff.twice_slower = ratios.iter().filter(|ratio| **ratio > 2.0).count();
    diff.faster = ratios.iter().filter(|ratio| **ratio < 1.0 - tolerance).count();
    diff.worst_ratio = ratios.last().copied();
    let mean_log = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
    diff.geometric_mean = diff.worst_ratio.map(|_| mean_log.exp());
    diff
}

fn ratio_of(before: &str, after: &str) -> Option<f64> {
    let lowest = |text| record::first(text).filter(record::Timed::is_measured).map(|first| first.ms);
    let old = lowest(before)?;
    Some(if before == after { 1.0 } else { lowest(after)? / old })
}

fn is_same(kind: Kind, before: &str, after: &str) -> bool {
    let covers =
        |a, b| record::entries(a).all(|(solver, _)| record::value_of(a, solver) == record::value_of(b, solver));
    before == after || kind == Kind::Perf && covers(before, after) && covers(after, before)
}
