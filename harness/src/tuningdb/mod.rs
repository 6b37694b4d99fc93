//! MIOpen's tuning databases as data. The find-db says which solver is fastest for a problem,
//! the perf-db holds each tunable solver's parameters, and the kernel db caches compiled kernels.

pub mod change;
pub mod check;
pub mod diff;
pub mod golden;
mod kernel;
pub mod keys;
pub mod merge;
pub mod record;
mod rows;
pub mod session;
pub mod solvers;
mod text;
pub mod trial;

pub use kernel::Kernel;
pub use rows::Rows;
pub use text::{Kind, TextDb, overlay_text, text_of};

#[cfg(test)]
pub mod tests;
