//! Where the time between the first and the last GPU event went. The definitions are TraceLens':
//! time counts as computation if anything computes, else as communication, else as a copy, else as idle.

use serde::Serialize;

use super::time::{Nanos, Span, millis};
use super::{Kind, Work};

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Computation,
    Communication,
    Copy,
}

/// Kernels by which the runtime copies memory.
const COPY_KERNELS: [&str; 7] = [
    "MEMORY_COPY_HOST_TO_DEVICE",
    "MEMORY_COPY_DEVICE_TO_HOST",
    "MEMORY_COPY_DEVICE_TO_DEVICE",
    "__amd_rocclr_copyBuffer",
    "__amd_rocclr_copyBufferRect",
    "__amd_rocclr_copyBufferAligned",
    "__amd_rocclr_copyBufferRectAligned",
];

impl Class {
    /// JAX names its copies, so there the runtime's copy kernels count as computation.
    pub(super) fn of(work: &Work, has_copy_kernels: bool) -> Self {
        let name = work.name.strip_suffix(".kd").unwrap_or(&work.name);
        let lower = name.to_ascii_lowercase();
        if work.kind == Kind::Copy || has_copy_kernels && COPY_KERNELS.contains(&name) {
            Self::Copy
        } else if ["nccl", "rccl", "cross_device_reduce"].iter().any(|word| lower.contains(word)) {
            Self::Communication
        } else {
            Self::Computation
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Timeline {
    pub total_ms: f64,
    pub busy_ms: f64,
    pub idle_ms: f64,
    pub computation_ms: f64,
    pub exposed_comm_ms: f64,
    pub exposed_memcpy_ms: f64,
    pub total_comm_ms: f64,
    pub total_memcpy_ms: f64,
}

impl Timeline {
    /// The total and what it splits into, named for people.
    pub fn parts(&self) -> [(&'static str, f64); 6] {
        [
            ("total", self.total_ms),
            ("busy", self.busy_ms),
            ("  computation", self.computation_ms),
            ("  exposed communication", self.exposed_comm_ms),
            ("  exposed copies", self.exposed_memcpy_ms),
            ("idle", self.idle_ms),
        ]
    }

    pub(super) fn of(mut spans: Vec<(Span, Class)>) -> Self {
        spans.sort_unstable();
        let covered = |wanted: fn(Class) -> bool| union(spans.iter().filter(|s| wanted(s.1)).map(|s| s.0));
        let computation = covered(|class| class == Class::Computation);
        let with_communication = covered(|class| class <= Class::Communication);
        let busy = covered(|_| true);
        let last_end = spans.iter().map(|(span, _)| span.end).max();
        let total = last_end.zip(spans.first()).map_or(0, |(end, (first, _))| end - first.start);
        Self {
            total_ms: millis(total),
            busy_ms: millis(busy),
            idle_ms: millis(total - busy),
            computation_ms: millis(computation),
            exposed_comm_ms: millis(with_communication - computation),
            exposed_memcpy_ms: millis(busy - with_communication),
            total_comm_ms: millis(covered(|class| class == Class::Communication)),
            total_memcpy_ms: millis(covered(|class| class == Class::Copy)),
        }
    }
}

/// The length of the union of spans that are sorted by start.
fn union(spans: impl Iterator<Item = Span>) -> Nanos {
    let (mut length, mut reached) = (0, Nanos::MIN);
    for span in spans {
        length += (span.end - span.start.max(reached)).max(0);
        reached = reached.max(span.end);
    }
    length
}
