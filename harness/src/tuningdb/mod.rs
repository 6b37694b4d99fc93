//! MIOpen's tuning databases as data. The find-db says which solver is fastest for a problem,
//! and the perf-db holds each tunable solver's parameters.

mod rows;

pub use rows::Rows;
