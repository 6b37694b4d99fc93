//! Finds the PyTorch operator behind each piece of GPU work.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::time::Span;
use super::{Call, Name};

pub(super) type Thread = usize;

/// What a GPU event says about its origin.
pub(super) struct Link {
    /// Shared with the innermost operator.
    pub external_id: Option<u64>,
    /// Shared with the launch call.
    pub correlation: Option<u64>,
}

struct HostCall {
    name: Name,
    thread: Thread,
    span: Span,
    is_launch: bool,
}

/// The operators and launch calls of the CPU threads.
#[derive(Default)]
pub(super) struct Host {
    calls: Vec<HostCall>,
    by_external_id: HashMap<u64, usize>,
    by_correlation: HashMap<u64, usize>,
}

impl Host {
    pub fn add_operator(&mut self, name: Name, thread: Thread, span: Span, external_id: Option<u64>) {
        // Zero is what the profiler writes for no id.
        self.by_external_id.extend(external_id.filter(|&id| id > 0).map(|id| (id, self.calls.len())));
        self.calls.push(HostCall { name, thread, span, is_launch: false });
    }

    pub fn add_launch(&mut self, name: Name, thread: Thread, span: Span, correlation: u64) {
        self.by_correlation.insert(correlation, self.calls.len());
        self.calls.push(HostCall { name, thread, span, is_launch: true });
    }

    /// For each link: its operator, or else the bare launch call, as for a graph, or else nothing,
    /// as for work launched before recording began.
    pub fn callers(&self, links: &[Link]) -> Vec<Option<Call>> {
        let owners = self.owners();
        let caller = |link: &Link| {
            let direct = link.external_id.and_then(|id| self.by_external_id.get(&id).copied());
            let number = direct.or_else(|| Some(owners[*self.by_correlation.get(&link.correlation?)?]))?;
            Some(Call { operator: self.calls[number].name.clone(), number })
        };
        links.iter().map(caller).collect()
    }

    /// For each launch, the innermost operator around it on its thread, or else itself.
    fn owners(&self) -> Vec<usize> {
        let mut owners: Vec<usize> = (0..self.calls.len()).collect();
        let mut order = owners.clone();
        order.sort_by_key(|&index| {
            let call = &self.calls[index];
            (call.thread, call.span.start, call.is_launch, Reverse(call.span.end))
        });
        let mut open: Vec<usize> = Vec::new();
        for index in order {
            let call = &self.calls[index];
            let is_over = |outer: &HostCall| outer.thread != call.thread || outer.span.end <= call.span.start;
            while open.pop_if(|outer| is_over(&self.calls[*outer])).is_some() {}
            if call.is_launch {
                owners[index] = open.last().copied().unwrap_or(index);
            } else {
                open.push(index);
            }
        }
        owners
    }
}
