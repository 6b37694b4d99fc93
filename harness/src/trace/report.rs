//! A trace, summarised: the timeline, and time by kernel, by operator and by collective.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use serde::Serialize;

use super::time::{Nanos, millis};
use super::timeline::{Class, Timeline};
use super::{Collective, Format, Kind, Trace, Vendor, Work};
use crate::error::{Error, Result};
use crate::outcome::SCHEMA;

/// Stands for the operator of work that the trace links to none.
const NO_OPERATOR: &str = "(no operator recorded)";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub schema: u32,
    pub format: Format,
    pub vendor: Option<Vendor>,
    /// Every GPU that did work.
    pub devices: Vec<u64>,
    /// The GPU that the figures are for, unless they are for all together.
    pub device: Option<u64>,
    /// Kernels, copies and fills.
    pub event_count: usize,
    #[serde(flatten)]
    pub timeline: Timeline,
    pub kernel_count: u64,
    /// Each list has its largest total first.
    pub kernels: Vec<Total>,
    pub operators: Vec<Total>,
    pub collectives: Vec<CollectiveTotal>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Total {
    pub name: String,
    #[serde(flatten)]
    pub times: Times,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CollectiveTotal {
    #[serde(flatten)]
    pub collective: Collective,
    /// The size of one call's input.
    pub bytes: Option<u64>,
    #[serde(flatten)]
    pub times: Times,
}

/// The GPU time of some calls. The total is a plain sum, so calls that overlap count twice.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Times {
    pub count: u64,
    pub total_ms: f64,
    pub mean_ms: f64,
    pub median_ms: f64,
    pub min_ms: f64,
    pub max_ms: f64,
}

impl Times {
    /// `lengths` is not empty.
    fn of(mut lengths: Vec<Nanos>) -> Self {
        lengths.sort_unstable();
        let (count, total_ms) = (lengths.len(), millis(lengths.iter().sum()));
        Self {
            count: count as u64,
            total_ms,
            mean_ms: total_ms / count as f64,
            median_ms: millis(lengths[(count - 1) / 2] + lengths[count / 2]) / 2.0,
            min_ms: millis(lengths[0]),
            max_ms: millis(lengths[count - 1]),
        }
    }
}

impl Trace {
    /// Summarises one GPU. By default that is all together, except in JAX, which runs the same program on each.
    pub fn report(&self, device: Option<u64>) -> Result<Report> {
        let devices: BTreeSet<u64> = self.work.iter().filter_map(|work| work.device).collect();
        if let Some(missing) = device.filter(|device| !devices.contains(device)) {
            return Err(Error::input(format!("device {missing} did no work in this trace"))
                .help(format!("its devices are {:?}", Vec::from_iter(&devices))));
        }
        let device = device.or(devices.first().copied().filter(|_| self.format == Format::Jax));
        let work: Vec<&Work> = self.work.iter().filter(|work| device.is_none() || work.device == device).collect();
        let classes = self.classes(&work);
        let kernels = work.iter().filter(|work| work.kind == Kind::Kernel);
        let kernels = totals(kernels.map(|work| (&*work.name, work.span.length())));
        let communication = work.iter().zip(&classes).filter(|(_, class)| **class == Class::Communication);
        Ok(Report {
            schema: SCHEMA,
            format: self.format,
            vendor: self.vendor,
            devices: devices.into_iter().collect(),
            device,
            event_count: work.len(),
            timeline: Timeline::of(work.iter().map(|work| work.span).zip(classes.iter().copied()).collect()),
            kernel_count: kernels.iter().map(|kernel| kernel.times.count).sum(),
            kernels,
            operators: operators(&work),
            collectives: collectives(communication.map(|(work, _)| *work)),
        })
    }

    fn classes(&self, work: &[&Work]) -> Vec<Class> {
        // Searching a long name is slow, and equal names share one allocation.
        let mut known = HashMap::new();
        let class = |work: &&Work| {
            let key = (work.name.as_ptr(), work.kind == Kind::Copy);
            *known.entry(key).or_insert_with(|| Class::of(work, self.format != Format::Jax))
        };
        work.iter().map(class).collect()
    }
}

/// The times of the calls that share a key, largest total first and otherwise by key.
fn grouped<K: Hash + Ord>(calls: impl Iterator<Item = (K, Nanos)>) -> Vec<(K, Times)> {
    let mut lengths: HashMap<K, Vec<Nanos>> = HashMap::new();
    calls.for_each(|(key, length)| lengths.entry(key).or_default().push(length));
    let mut groups: Vec<_> = lengths.into_iter().map(|(key, lengths)| (key, Times::of(lengths))).collect();
    groups.sort_by(|a, b| b.1.total_ms.total_cmp(&a.1.total_ms).then_with(|| a.0.cmp(&b.0)));
    groups
}

fn totals<'a>(calls: impl Iterator<Item = (&'a str, Nanos)>) -> Vec<Total> {
    grouped(calls).into_iter().map(|(name, times)| Total { name: name.to_owned(), times }).collect()
}

/// Each call's time is that of all the work that it launched itself, copies and fills included.
fn operators(work: &[&Work]) -> Vec<Total> {
    let mut calls: BTreeMap<usize, (&str, Nanos)> = BTreeMap::new();
    let mut unlinked = Vec::new();
    for work in work {
        match &work.caller {
            Some(call) => calls.entry(call.number).or_insert((&call.operator, 0)).1 += work.span.length(),
            None => unlinked.push((NO_OPERATOR, work.span.length())),
        }
    }
    if calls.is_empty() { Vec::new() } else { totals(calls.into_values().chain(unlinked)) }
}

/// A kernel that does not say which collective it ran goes by its own name.
fn collectives<'a>(work: impl Iterator<Item = &'a Work>) -> Vec<CollectiveTotal> {
    let described = |work: &Work| {
        let by_name = || Collective { name: work.name.to_string(), ..Collective::default() };
        (work.collective.as_deref().cloned().unwrap_or_else(by_name), work.span.length())
    };
    let total = |(collective, times)| CollectiveTotal { bytes: input_bytes(&collective), collective, times };
    grouped(work.map(described)).into_iter().map(total).collect()
}

fn input_bytes(collective: &Collective) -> Option<u64> {
    let element = match collective.dtype.as_deref()? {
        "Double" | "Long" => 8,
        "Float" | "Int" => 4,
        "Half" | "BFloat16" | "Short" => 2,
        "Byte" | "Char" | "Bool" => 1,
        other => other.starts_with("Float8").then_some(1)?,
    };
    collective.in_nelems?.checked_mul(element)
}
