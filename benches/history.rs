//! `history` over a year of synthetic daily runs of 3,000 problems, beside reading those runs' reports;
//! and what storing a run and writing its reports cost at 3,000 and 30,000 problems.

#![allow(clippy::unwrap_used)]

#[path = "../tests/cli/reports/synthetic.rs"]
mod synthetic;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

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

fn show(name: &str, runs: impl Iterator<Item = [f64; 2]>) {
    let [wall, cpu] = runs.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])]).unwrap();
    println!("  {name:32}{wall:5.2} s wall {cpu:5.2} s CPU");
}

/// Wall and CPU seconds.
fn measure(folder: &Path, arguments: &str) -> [f64; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_miogate"));
    command.args(arguments.split(' ')).current_dir(folder).env_clear().stdout(Stdio::null());
    let (started, spent) = (Instant::now(), children_cpu());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    [started.elapsed().as_secs_f64(), children_cpu() - spent]
}

fn children_cpu() -> f64 {
    // SAFETY: `rusage` is plain integers, and `getrusage` writes only to the one that it is given.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}
