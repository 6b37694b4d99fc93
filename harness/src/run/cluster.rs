//! A run whose shards are the tasks of a Slurm job array.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::{self, Folder, JOURNAL, SHARDS};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::journal::Ending;
use crate::report;
use crate::slurm::Array;

/// The subfolder of a run that holds its array.
const SLURM: &str = "slurm";
const PLAN: &str = "array.json";
const FORMAT: u32 = 1;

/// What `--resume` needs to know of the array.
#[derive(Deserialize, Serialize)]
struct Plan {
    format: u32,
    /// Of the array's own folder. No two arrays share one, so a task that outlives its array can reach no other.
    name: String,
    tasks: u32,
    arguments: Vec<String>,
}

pub struct Cluster {
    pub array: Array,
    folder: Folder,
}

impl Cluster {
    /// Takes the run's folder for an array of `arguments`, or for the rest of the one that is there.
    pub fn open(out: &Path, tasks: u32, arguments: Vec<OsString>, resume: bool) -> Result<Self> {
        let mut folder = Folder::claim(out)?;
        let root = std::path::absolute(out.join(SLURM)).map_err(|e| files::write_error(out, &e))?;
        let words = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        // A run that ran out of time is resumed with more.
        let words = words.filter(|word| !word.starts_with("--time-limit=")).collect();
        let fresh = Plan { format: FORMAT, name: format!("{:08x}", fastrand::u32(..)), tasks, arguments: words };
        let earlier = if resume { read_plan(&root.join(PLAN))? } else { None };
        let is_local = resume && folder::read_journal(out)?.is_some();
        if is_local || earlier.as_ref().is_some_and(|plan| plan.arguments != fresh.arguments) {
            return Err(Error::input("the run in this folder had other options, or was of another commit")
                .in_file(out)
                .help("repeat its command, or start afresh without --resume"));
        }
        // Until this run has a verdict, nothing of an earlier one may pass for it.
        folder.rewind(0)?;
        let _ = fs::remove_dir_all(out.join(SHARDS));
        if earlier.is_none() {
            if root.join(PLAN).exists() {
                let _ = fs::remove_dir_all(&root);
            }
            files::write_with(&root.join(PLAN), |out| Ok(serde_json::to_writer_pretty(out, &fresh)?))?;
        }
        let Plan { name, tasks, .. } = earlier.unwrap_or(fresh);
        let array = Array { name: "miogate-run", folder: root.join(name), tasks, arguments, proof: report::JSON };
        let ran_out = |shard: &Path| match folder::read_journal(shard) {
            Ok(Some((tally, _))) => tally.ending == Some(Ending::OutOfTime) && !tally.is_red(),
            _ => false,
        };
        (1..=tasks)
            .filter(|&task| array.result(task).is_some_and(|shard| ran_out(&shard)))
            .for_each(|task| array.reopen(task));
        Ok(Self { array, folder })
    }

    /// Gives up the run's folder for the merge, and returns the shards.
    pub fn into_shards(self) -> Vec<PathBuf> {
        (1..=self.array.tasks).filter_map(|task| self.array.result(task)).collect()
    }
}

/// The empty journal was only the lock on the folder. A merged run has none.
impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.path.join(JOURNAL));
    }
}

fn read_plan(path: &Path) -> Result<Option<Plan>> {
    if !files::exists(path)? {
        return Ok(None);
    }
    let damaged = || Error::input("it is damaged").in_file(path).help("start afresh without --resume");
    let value: serde_json::Value =
        serde_json::from_str(&files::read_text(path, Limits::DATA)?).map_err(|_| damaged())?;
    if let Some(format) = value["format"].as_u64().filter(|&format| format > u64::from(FORMAT)) {
        return Err(Error::too_new("job array", format, FORMAT).in_file(path));
    }
    let is_sound = |plan: &Plan| (1..=1000).contains(&plan.tasks) && u32::from_str_radix(&plan.name, 16).is_ok();
    serde_json::from_value(value).ok().filter(is_sound).map(Some).ok_or_else(damaged)
}
