//! Reads finished runs' folders and judges them as one run.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::EMPTY_USER_DB;
use super::capture::{self, TRACES};
use super::folder::{self, DATABASE, FAILED, JOURNAL, SHARDS};
use crate::error::{Error, Result};
use crate::journal::{self, Tally, VERDICT_CHECK};
use crate::outcome::{Report, Status};
use crate::{files, report};

/// All the shards of one run.
pub struct Shards {
    pub folders: Vec<PathBuf>,
    pub tallies: Vec<Tally>,
}

impl Shards {
    /// Reads the folders, each a run's or a merged run's, and refuses if they are not the whole of one run.
    pub fn read(runs: &[PathBuf]) -> Result<Self> {
        let mut all: Vec<(PathBuf, Tally)> = Vec::new();
        for path in runs.iter().flat_map(|run| shards_in(run)) {
            let (tally, _) = folder::read_journal(&path)?.ok_or_else(|| {
                Error::input("there is no run here, so a shard may be missing")
                    .in_file(&path)
                    .help("name the folders that `run --out` wrote")
            })?;
            if let Some((first, what)) =
                all.first().and_then(|(at, first)| Some((at, first.header.unlike(&tally.header)?)))
            {
                return Err(Error::input(format!("it has another {what} than {}", first.display()))
                    .in_file(&path)
                    .help("merge only the shards of one run"));
            }
            if all.iter().all(|(_, known)| known.header.environment.id != tally.header.environment.id) {
                all.push((path, tally));
            }
        }
        // The merged run takes the first shard's name, whatever order they were named in.
        all.sort_by(|(_, a), (_, b)| a.header.environment.id.cmp(&b.header.environment.id));
        let finished = all.iter().filter(|(_, tally)| tally.is_complete()).flat_map(|(_, tally)| &tally.header.suites);
        let finished: BTreeSet<String> = finished.map(|suite| suite.name.clone()).collect();
        // A try that broke off has no say once another has finished its suites, unless it had found a failure.
        all.retain(|(_, tally)| {
            tally.is_complete()
                || tally.is_red()
                || tally.header.suites.is_empty()
                || tally.header.suites.iter().any(|suite| !finished.contains(&suite.name))
        });
        let (folders, tallies) = all.into_iter().unzip();
        let shards = Self { folders, tallies };
        let missing = journal::missing_suites(&shards.tallies);
        if !missing.is_empty() {
            let more = if missing.len() > 5 { format!(" and {} more", missing.len() - 5) } else { String::new() };
            return Err(Error::input(format!(
                "a shard is missing: no run here holds {}{more}",
                missing[..missing.len().min(5)].join(", ")
            ))
            .help("run the missing shard, and name all the shards' folders"));
        }
        Ok(shards)
    }

    /// The report, with what was added to each shard's own after its journal ended: traces and other tests.
    pub fn judge(&mut self) -> Report {
        let mut merged = journal::report(&mut self.tallies);
        for own in self.folders.iter().filter_map(|folder| report::read(folder).ok()) {
            merged.checks.extend(own.checks.into_iter().filter(|check| check.name != VERDICT_CHECK));
            for note in own.notes.into_iter().filter(|note| note.starts_with(capture::WARNING)) {
                if !merged.notes.contains(&note) {
                    merged.notes.push(note);
                }
            }
            for traced in own.problems.into_iter().filter(|problem| !problem.kernels.is_empty()) {
                if let Ok(at) = merged.problems.binary_search_by(|problem| problem.command.cmp(&traced.command)) {
                    (merged.problems[at].kernels, merged.problems[at].reference_kernels) =
                        (traced.kernels, traced.reference_kernels);
                }
            }
        }
        if let Some(check) = merged.checks.iter().find(|check| !check.passed).filter(|_| merged.status == Status::Green)
        {
            (merged.status, merged.headline) = (Status::Red, format!("{} failed", check.name));
        }
        merged
    }

    /// Makes `out` the folder of the merged run, by copying the shards into it, and judges them.
    pub fn merge_into(&mut self, out: &Path) -> Result<Report> {
        let same = |a: &Path, b: &Path| a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b));
        if matches!(&self.folders[..], [only] if same(only, out)) {
            return Ok(self.judge());
        }
        if out.join(JOURNAL).exists() {
            return Err(Error::input("this folder holds a run of its own")
                .in_file(out)
                .help("merge into another --out"));
        }
        let is_shard = |entry: fs::DirEntry| entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        if !fs::read_dir(out.join(SHARDS)).into_iter().flatten().flatten().all(is_shard) {
            return Err(Error::input(format!("this folder's {SHARDS} is not a merged run's, and would be replaced"))
                .in_file(out)
                .help("merge into another --out"));
        }
        files::create_dir(out)?;
        let fresh = tempfile::tempdir_in(out).map_err(|e| files::write_error(out, &e))?;
        for (number, (folder, tally)) in (1..).zip(self.folders.iter().zip(&mut self.tallies)) {
            for name in [JOURNAL, report::JSON, FAILED, DATABASE, TRACES] {
                copy(&folder.join(name), &fresh.path().join(format!("{SHARDS}/{number}/{name}")))?;
            }
            let [before, _] = &mut tally.header.reproduce;
            if let Some(rest) = before.find(EMPTY_USER_DB) {
                before.replace_range(..rest, &super::rows_setting(&out.join(SHARDS).join(number.to_string())));
            }
            tally
                .errors
                .values_mut()
                .for_each(|error| error.log = error.log.take().map(|log| format!("{SHARDS}/{number}/{log}")));
        }
        let report = self.judge();
        let _ = fs::remove_dir_all(out.join(SHARDS));
        fs::rename(fresh.path().join(SHARDS), out.join(SHARDS)).map_err(|e| files::write_error(out, &e))?;
        Ok(report)
    }
}

fn shards_in(run: &Path) -> Vec<PathBuf> {
    let numbered = (1..).map(|number: usize| run.join(SHARDS).join(number.to_string()));
    let shards: Vec<PathBuf> = numbered.take_while(|shard| shard.is_dir()).collect();
    if shards.is_empty() || run.join(JOURNAL).exists() { vec![run.to_owned()] } else { shards }
}

/// Copies a file or a folder, if it is there.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        to.parent().map_or(Ok(()), files::create_dir)?;
        return fs::copy(from, to).map(drop).map_err(|e| files::write_error(to, &e));
    }
    fs::read_dir(from)
        .into_iter()
        .flatten()
        .flatten()
        .try_for_each(|entry| copy(&entry.path(), &to.join(entry.file_name())))
}
