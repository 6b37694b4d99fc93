//! `miogate baseline import`.

use std::path::PathBuf;

use crate::baseline::{Baseline, Measured};
use crate::cli::out;
use crate::cli::shared::Shared;
use crate::error::{Error, Exit, Result};
use crate::outcome::Environment;
use crate::run::{Machine, baselines};
use crate::test_perf::{self, Results};
use crate::{digest, policy, words};

/// The driver of an imported run.
const SCRIPT: &str = "test_perf.py";

const EXAMPLES: &str = "\
Examples:
  miogate baseline import perf_results/ --target gfx90a_110
  miogate baseline import build-*/perf_results/*.txt --target gfx90a_110   Several builds, oldest first";

/// Start a baseline from the archived results of test_perf.py
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A result file, or a folder of them
    #[arg(required = true, value_name = "CSV")]
    files: Vec<PathBuf>,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    let files: Vec<Vec<Results>> = args.files.iter().map(|path| test_perf::read(path)).collect::<Result<_>>()?;
    let files: Vec<Results> = files.into_iter().flatten().collect();
    files.iter().flat_map(|file| &file.notes).for_each(out::warn);
    let target = target(shared)?;
    if !target.contains('_') && !policy::is_cpu(&target) {
        out::warn(format_args!(
            "runs will not look for {target}: a GPU's target has its compute units, as in gfx90a_110"
        ));
    }
    let path = baselines::path(&shared.baselines, &target);
    let (added, problems) = baselines::update(&shared.baselines, &target, |baseline| {
        if baseline.runs.values().any(|run| run.driver != SCRIPT) {
            return Err(Error::input("this baseline holds runs of miogate's own, which older times would spoil")
                .in_file(&path)
                .help("import into another folder with --baselines, or delete this file first"));
        }
        Ok((files.iter().filter(|file| add(baseline, file)).count(), baseline.problems.len()))
    })?;
    if shared.json() {
        out::fields(serde_json::json!({"target": target, "files": files.len(), "added": added, "problems": problems}));
    } else {
        let known =
            if added < files.len() { format!(", and had {} already", files.len() - added) } else { String::new() };
        let (added, problems) = (words::count(added, "file"), words::count(problems, "problem"));
        out::say(format_args!("imported {added}{known}: {} now has {problems}", path.display()));
    }
    Ok(Exit::Success)
}

/// The files do not say what they were timed on, so it is the named target or else this machine's GPU.
fn target(shared: &Shared) -> Result<String> {
    let found =
        || Machine::find(&shared.setup()).ok().map(|machine| machine.target).filter(|name| !policy::is_cpu(name));
    shared.target.clone().or_else(found).ok_or_else(|| {
        Error::input("the results of test_perf.py do not say what they were timed on, and no GPU was found here")
            .help("name the target, as in --target gfx90a_110")
    })
}

/// Adds a file as a run of its own, since each was a Jenkins stage. It is named by its times, so it is added once.
fn add(baseline: &mut Baseline, file: &Results) -> bool {
    let timed = file.problems.iter().filter(|(_, (_, times))| !times.ms.is_empty());
    let contents: String = timed.clone().map(|(problem, (_, times))| format!("{problem} {:?}\n", times.ms)).collect();
    let run = Environment {
        id: format!("imported-{}", &digest::sha256(contents)[..16]),
        driver: SCRIPT.into(),
        cards: vec!["unknown".into()],
        ..Environment::default()
    };
    let new = !baseline.holds_run(&run.id);
    let measured = timed.map(|(problem, (_, times))| Measured {
        problem: problem.clone(),
        solver: times.solver.clone(),
        times: times.ms.iter().map(|&ms| (0, ms)).collect(),
    });
    if new {
        baseline.add_run(&run, measured);
    }
    new
}
