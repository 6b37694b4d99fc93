//! Black-box tests of the real binary, in one executable so that they are linked once.
//! Those that need a rig or other people's files are ignored by default; `.ci/run` runs them.

#![allow(clippy::unwrap_used)]

mod fake;
mod support;

mod baseline;
mod ci;
mod cpu;
mod db;
mod faults;
mod golden;
mod history;
mod import;
mod project;
mod reports;
mod rigs;
mod run;
mod setup;
mod slurm;
mod store;
mod test_perf;
mod trace;
mod tune;
