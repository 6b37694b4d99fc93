//! How far the gate can be trusted: the product's own gate and scheduler, driven in memory by simulated machines.
//!
//!     cargo bench --bench trust -- [--suites DIR] [--find-db FILE] [--scale 1] [--seed 7] [STUDY...]
//!
//! Every figure is simulated. A find-db gives the problems their times; without one they come from their arithmetic.

// The library exports none of these, so they are compiled in. The benchmark uses only part of each.
#![allow(dead_code, unused_imports)]

#[path = "../../harness/src/bunzip.rs"]
mod bunzip;
#[cfg(test)]
#[path = "../../harness/src/damage.rs"]
mod damage;
#[path = "../../harness/src/error.rs"]
mod error;
#[path = "../../harness/src/files.rs"]
mod files;
#[path = "../../harness/src/gate/mod.rs"]
mod gate;
#[path = "../../harness/src/problem/mod.rs"]
mod problem;
#[path = "../../harness/src/suite/mod.rs"]
mod suite;

mod machine;
mod studies;
mod workload;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = "suites")]
    suites: PathBuf,
    #[arg(long)]
    find_db: Option<PathBuf>,
    /// Multiplies the number of trials
    #[arg(long, default_value = "1")]
    scale: f64,
    #[arg(long, default_value = "7")]
    seed: u64,
    /// Only the studies whose name contains one of these
    studies: Vec<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> error::Result<()> {
    let args = Args::parse();
    let workload = workload::Workload::load(&args.suites, args.find_db.as_deref())?;
    println!(
        "SIMULATED: {} suites, {} problems, {} shapes",
        workload.suites.len(),
        workload.ms.len(),
        workload.shapes()
    );
    for (name, trials, study) in studies::all() {
        if args.studies.is_empty() || args.studies.iter().any(|wanted| name.contains(wanted)) {
            let seed = name.bytes().fold(args.seed, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
            let mut figures = studies::Figures::default();
            let mut random = fastrand::Rng::with_seed(seed);
            for trial in 0..((trials as f64 * args.scale) as usize).max(1) {
                study(&workload, trial, &mut random, &mut figures);
            }
            println!("{name:<22}{figures}");
        }
    }
    Ok(())
}
