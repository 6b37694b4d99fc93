//! `history` over a year of synthetic daily runs of 3,000 problems, beside reading those runs' reports;
//! and what storing a run and writing its reports cost at 3,000 and 30,000 problems.

#![allow(clippy::unwrap_used)]

mod cost;
#[path = "../tests/cli/reports/synthetic.rs"]
mod synthetic;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use cost::Cost;

const DAYS: usize = 365;
const PROBLEMS: usize = 3000;
const SUITES: usize = 66;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut random = fastrand::Rng::with_seed(1);
    let mut parsing = 0.0;
    for day in 0..DAYS {
        let times: Vec<f64> = (0..PROBLEMS).map(|problem| level(day, problem) * (0.98 + 0.04 * random.f64())).collect();
        let text = synthetic::run(day, SUITES, &times).to_string();
        let started = Instant::now();
        serde_json::from_str::<serde::de::IgnoredAny>(&text).unwrap();
        parsing += started.elapsed().as_secs_f64();
        fs::write(folder.join("report.json"), text).unwrap();
        measure(folder, "store add .");
    }
    let megabytes = fs::metadata(folder.join(".miogate/store.sqlite")).unwrap().len() / 1_000_000;
    println!(
        "{DAYS} runs of {PROBLEMS} problems: the store has {megabytes} MB; only scanning their JSON takes {parsing:.2} s"
    );
    for arguments in ["history --out page", "history Net7", "history --problems --out page"] {
        show(arguments, (0..3).map(|_| measure(folder, arguments)));
    }
    for scale in [1, 10] {
        println!("one run of {} problems, a third of them regressed:", scale * PROBLEMS);
        let times: Vec<f64> = (0..scale * PROBLEMS).map(|problem| if problem % 3 == 2 { 1.12 } else { 1.0 }).collect();
        let add = |day| {
            fs::write(folder.join("report.json"), synthetic::run(day, scale * SUITES - 1, &times).to_string()).unwrap();
            measure(folder, "store add .")
        };
        show("store add", (0..3).map(|again| add(DAYS + scale * 3 + again)));
        let render = format!("store show day{} --out again", DAYS + scale * 3);
        show("print failures, write reports", (0..3).map(|_| measure(folder, &render)));
    }
}

/// Everything gains 8% on one day, a tenth of the problems drift, and some step on a day of their own.
fn level(day: usize, problem: usize) -> f64 {
    let upgrade = if day >= 120 { 0.92 } else { 1.0 };
    let drift = if problem.is_multiple_of(10) { 1.0 + 0.0003 * day as f64 } else { 1.0 };
    upgrade * drift * if problem.is_multiple_of(97) && day > problem % DAYS { 3.0 } else { 1.0 }
}

fn show(name: &str, runs: impl Iterator<Item = Cost>) {
    let Cost { wall, cpu, .. } = Cost::quickest(runs);
    println!("  {name:32}{wall:5.2} s wall {cpu:5.2} s CPU");
}

fn measure(folder: &Path, arguments: &str) -> Cost {
    Cost::of(Command::new(env!("CARGO_BIN_EXE_miogate")).args(arguments.split(' ')).current_dir(folder).env_clear(), 0)
}
