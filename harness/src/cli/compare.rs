//! `miogate compare`.

use std::path::{Path, PathBuf};

use super::shared::Shared;
use super::{out, store};
use crate::error::{Error, Exit, Result};
use crate::outcome::{Report, Verdict};
use crate::policy::Percent;
use crate::trend::{self, Side};
use crate::{report, test_perf};

const EXAMPLES: &str = "\
Examples:
  miogate compare runs/monday runs/tuesday           Two runs' folders
  miogate compare 20260104-0200 20260105 --out diff  Two stored runs, with the reports in diff/
  miogate compare old_results/ perf_results/         Results of test_perf.py";

/// Compare two finished runs problem by problem, launching nothing
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's folder, a stored run's id, or a result file of test_perf.py or a folder of them
    old: PathBuf,
    /// The same, for the side that is judged
    new: PathBuf,
    /// The slowdown that fails a problem [default: 5, or as miogate.toml says]
    #[arg(long, value_name = "PCT")]
    threshold: Option<Percent>,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    Ok(compare([&args.old, &args.new], args.threshold, shared)?.status.exit())
}

/// Judges, prints, and with `--out` writes the reports.
pub fn compare(names: [&Path; 2], threshold: Option<Percent>, shared: &Shared) -> Result<Report> {
    if let Some(folder) = shared.out.as_deref().filter(|folder| report::is_run(folder)) {
        let is_input = |name: &&Path| {
            name.canonicalize().is_ok_and(|name| folder.canonicalize().is_ok_and(|out| name.starts_with(out)))
        };
        if names.iter().any(is_input) {
            return Err(Error::input("--out would overwrite a run that is being compared")
                .in_file(folder)
                .help("name another folder"));
        }
    }
    let mut notes = Vec::new();
    let mut sides = [load(names[0], shared, &mut notes)?, load(names[1], shared, &mut notes)?];
    if sides.iter().any(|side| side.target.is_none()) {
        for solver in
            sides.iter_mut().flat_map(|side| side.problems.values_mut()).filter_map(|times| times.solver.as_mut())
        {
            *solver = test_perf::solver_name(solver).to_owned();
        }
    }
    let policy = shared.policy.with_threshold(threshold);
    let mut report = trend::compare(&sides[0], &sides[1], shared.target.as_deref(), &policy)?;
    report.notes.extend(notes);
    if !shared.json() {
        [Verdict::Improved, Verdict::Inconclusive]
            .into_iter()
            .filter_map(|verdict| report::listing(&report, verdict))
            .for_each(out::say);
    }
    store::present(&report, shared)?;
    Ok(report)
}

fn load(name: &Path, shared: &Shared, notes: &mut Vec<String>) -> Result<Side> {
    if report::is_run(name) || name.extension().is_some_and(|ending| ending == "json") {
        return report::read(name).and_then(Side::try_from).map_err(|error| error.in_file(name));
    }
    if !name.exists() && name.components().count() == 1 && name.extension().is_none() {
        let stored = store::existing(shared).and_then(|store| store.run(&name.to_string_lossy()));
        let missing =
            |error: Error| Error { cause: format!("there is no such file or folder, and {}", error.cause), ..error };
        return stored.map_err(missing).and_then(Side::try_from).map_err(|error| error.in_file(name));
    }
    let mut files = test_perf::read(name)?;
    notes.extend(files.iter_mut().flat_map(|file| file.notes.drain(..)));
    let mut side = test_perf::side(files);
    (side.environment.id, side.is_folder) = (name.display().to_string(), name.is_dir());
    Ok(side)
}
