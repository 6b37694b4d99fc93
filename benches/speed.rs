//! What a verdict costs, on the rigs of `tests/rigs`. Their kernel times are synthetic; the launches are real.
//!
//!     RIG_REAL=PREFIX RIG_REPLAY=PREFIX cargo bench --bench speed -- [staging] [gpus] [overhead]

#![allow(clippy::unwrap_used)]

mod cost;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use cost::Cost;

const RESNET: &str = "Resnet50_v1.5_FP16_BS128";

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts = [
        ("staging", "RIG_REAL", staging as fn(&Rig)),
        ("gpus", "RIG_REPLAY", gpus),
        ("overhead", "RIG_REPLAY", overhead),
    ];
    for (name, variable, part) in
        parts.into_iter().filter(|(name, ..)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        println!("{name}");
        match std::env::var_os(variable) {
            Some(prefix) => part(&Rig { prefix: prefix.into(), folder: tempfile::tempdir().unwrap() }),
            None => println!("  not measured: it needs {variable}"),
        }
    }
}

struct Rig {
    prefix: PathBuf,
    folder: tempfile::TempDir,
}

impl Rig {
    fn suites(&self) -> PathBuf {
        self.prefix.join("share/miopen/perf_models")
    }

    /// The cost of a green run, and its launches.
    fn miogate(&self, suites: &Path, variables: &[(&str, &str)], arguments: &str) -> (Cost, f64) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_miogate"));
        command.args(arguments.split(' ')).args(["--seed", "7", "--out", "run", "--leases", "leases"]);
        command.arg("--rocm").arg(&self.prefix).arg("--suites").arg(suites).envs(variables.iter().copied());
        let cost = Cost::of(command.current_dir(&self.folder), 0);
        let report = fs::read_to_string(self.folder.path().join("run/report.json")).unwrap();
        // Parsing the report would raise the peak memory of later children.
        let launches = report.split_once("\"launches\":").unwrap().1.split(',').next().unwrap().trim().parse().unwrap();
        (cost, launches)
    }

    /// Seconds for the driver's launches with these arguments, on its full database.
    fn bare(&self, launches: &[Vec<&str>]) -> f64 {
        let started = Instant::now();
        for arguments in launches {
            let mut command = Command::new(self.prefix.join("bin/MIOpenDriver"));
            command.args(arguments).env("MIOPEN_SYSTEM_DB_PATH", self.prefix.join("share/miopen/db"));
            command.envs(
                ["MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"].map(|name| (name, self.folder.path().join(name))),
            );
            assert!(command.output().unwrap().status.success());
        }
        started.elapsed().as_secs_f64()
    }
}

/// A verdict on one suite, beside one launch of each of its lines. Both have warm kernel caches.
fn staging(rig: &Rig) {
    let text = fs::read_to_string(rig.suites().join(format!("{RESNET}.txt"))).unwrap();
    let lines: Vec<Vec<&str>> =
        text.lines().map(|line| line.split(' ').skip(1).chain("-V 0 -i 10 -t 1 -G 1".split(' ')).collect()).collect();
    rig.miogate(&rig.suites(), &[], &format!("baseline record {RESNET} --runs 10"));
    rig.bare(&lines);
    for _ in 0..3 {
        let each_line = rig.bare(&lines);
        println!("  {} lines, each launched once: {each_line:.1} s", lines.len());
        for (pages, variables) in [("small", &[("GLIBC_TUNABLES", "")][..]), ("huge", &[])] {
            let (Cost { wall, .. }, launches) = rig.miogate(&rig.suites(), variables, &format!("run {RESNET}"));
            println!(
                "    a verdict in {launches} launches, {pages} pages: {wall:.1} s, {:.1} times as fast",
                each_line / wall
            );
        }
    }
    println!("  starting the driver at all takes {:.3} s", rig.bare(&vec![vec!["--version"]; 20]) / 20.0);
}

/// A full run on one GPU and on eight, with launches of 100 ms. Without noise both do the same work. With it they
/// also have later rounds, whose number of launches differs by chance.
fn gpus(rig: &Rig) {
    for noise in ["0", "1"] {
        let [one, eight] = ["1", "8"].map(|gpus| {
            let variables = [("REPLAY_GPUS", gpus), ("REPLAY_NOISE", noise), ("REPLAY_STARTUP_MS", "100")];
            rig.miogate(&rig.suites(), &variables[..2], "baseline record --restart");
            let (Cost { wall, .. }, launches) = rig.miogate(&rig.suites(), &variables, "run");
            println!("  noise {noise}, {gpus} GPU(s): {wall:.1} s, {launches} launches");
            [wall, wall / launches]
        });
        println!("    {:.2} times as fast; {:.2} times by launch", one[0] / eight[0], one[1] / eight[1]);
    }
}

/// miogate's own cost for the catalogue, and for ten copies of it with other batch sizes.
fn overhead(rig: &Rig) {
    let tenfold = rig.folder.path().join("tenfold");
    fs::create_dir(&tenfold).unwrap();
    for file in fs::read_dir(rig.suites()).unwrap().map(|entry| entry.unwrap().path()) {
        for copy in 0..10 {
            let text = fs::read_to_string(&file).unwrap().replace(" --spatial_dim", &format!("{copy} --spatial_dim"));
            fs::write(tenfold.join(format!("{copy}{}", file.file_name().unwrap().display())), text).unwrap();
        }
    }
    let [plain, large] = [rig.suites(), tenfold].map(|suites| {
        rig.miogate(&suites, &[("REPLAY_GPUS", "2")], "baseline record --restart");
        let (cost, launches) = rig.miogate(&suites, &[("REPLAY_GPUS", "2")], "run");
        println!("  {launches} launches: {cost}");
        cost
    });
    println!(
        "  ten times the problems: {:.1} times the CPU, {:.1} times the memory",
        large.cpu / plain.cpu,
        large.megabytes / plain.megabytes
    );
}
