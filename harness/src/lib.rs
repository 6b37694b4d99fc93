//! miogate is the performance gate for MIOpen. It is used through its command line; see the README.
//!
//! The modules form four layers, and imports point only towards the first.

// Pure: no files, processes, clock or SQL.
mod baseline;
mod builtin;
mod digest;
mod error;
mod gate;
mod journal;
mod outcome;
mod policy;
mod problem;
mod suite;
mod table;
mod trace;
mod trend;
mod tuningdb;
mod words;

// Edges: one outside thing each.
mod bunzip;
mod child;
mod cpu;
mod dbfile;
mod driver;
mod files;
mod git;
mod gpu;
mod interrupt;
mod report;
mod slurm;
mod store;
mod test_perf;

// Flows: join the two, and never print.
mod golden;
mod run;
mod tune;

// Front: arguments in, exit code out.
mod cli;

#[cfg(test)]
mod damage;

/// Runs the `miogate` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
