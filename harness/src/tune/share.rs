//! A session's jobs through files, for nodes that cannot reach the store: a plan goes in, and a file for
//! each job comes out. Every step can be repeated, even while an earlier attempt is still running.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Harvest, Plan, worker};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::run::{Events, Machine};
use crate::store::Store;
use crate::suite::Partition;
use crate::tuningdb::session::{Job, JobResult, Session, State};

const FORMAT: u32 = 1;
const RESULTS: &str = "results";
/// A failure has a file of its own, so that it can never replace another attempt's success.
const ENDINGS: [&str; 2] = ["failed", "json"];

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    contents: T,
}

/// Jobs are dealt out costliest first, so shares take about as long.
pub(super) fn of(jobs: Vec<Job>, partition: Option<Partition>) -> Vec<Job> {
    let Partition { index, count } = partition.unwrap_or(Partition { index: 1, count: 1 });
    jobs.into_iter().skip(index - 1).step_by(count).collect()
}

pub fn write_plan(path: &Path, plan: &Plan) -> Result<()> {
    write(path, plan)
}

pub fn read_plan(path: &Path) -> Result<Plan> {
    read(path)
}

/// How many jobs have been finished into `folder` and not yet gathered.
pub fn count(folder: &Path) -> usize {
    let files = fs::read_dir(folder.join(RESULTS)).into_iter().flatten().flatten();
    files.filter(|file| file.path().extension().is_some_and(|ending| ending == "json")).count()
}

/// Runs one share of a plan into `folder`, apart from the jobs that have a result there already.
pub fn run(plan: &Path, partition: Option<Partition>, folder: &Path, machine: &Machine, events: Events) -> Result<()> {
    let mut plan = read_plan(plan)?;
    if plan.session.target != machine.target {
        return Err(Error::machine(format!(
            "the session is for {}, and this node has {}",
            plan.session.target, machine.target
        ))
        .help("send the job to nodes of one kind"));
    }
    let here = Session {
        miopen: machine.driver.version.clone(),
        rocm: machine.driver.rocm_version.clone(),
        ..plan.session.clone()
    };
    plan.session.check_resumed_by(&here)?;
    plan.jobs = of(plan.jobs, partition);
    plan.jobs.retain(|job| !result_path(folder, &job.id(), "json").exists());
    worker::work(machine, &plan, &mut |harvest, _| keep(folder, harvest), events)
}

pub(super) fn keep(folder: &Path, Harvest { job, result, kernels }: &Harvest) -> Result<()> {
    // The result comes last, since it is what marks the job as done.
    kernels.as_ref().map_or(Ok(()), |bytes| files::write(&result_path(folder, job, "ukdb"), bytes))?;
    write(&result_path(folder, job, ENDINGS[usize::from(result.state != State::Failed)]), result)
}

/// Moves the folder's results into the session, and returns the ids of the jobs that they finish.
pub fn gather(folder: &Path, store: &Store, session: &Session) -> Result<BTreeSet<String>> {
    let mut finished = BTreeSet::new();
    for path in fs::read_dir(folder.join(RESULTS)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some((job, _)) = name.split_once('.').filter(|(_, ending)| ENDINGS.contains(ending)) else { continue };
        let result: JobResult = match read(&path) {
            // Another process gathered it first.
            Err(_) if !path.exists() => continue,
            result => result?,
        };
        let kernel_db = (result.state == State::Done).then(|| result_path(folder, job, "ukdb"));
        finished.extend((result.state != State::Failed).then(|| job.to_owned()));
        let kernels = kernel_db.as_ref().and_then(|path| fs::read(path).ok());
        Harvest { job: job.to_owned(), result, kernels }.store_in(store, session)?;
        [&path].into_iter().chain(&kernel_db).for_each(|stored| _ = fs::remove_file(stored));
    }
    Ok(finished)
}

fn result_path(folder: &Path, job: &str, ending: &str) -> PathBuf {
    folder.join(RESULTS).join(format!("{job}.{ending}"))
}

fn write(path: &Path, contents: &impl Serialize) -> Result<()> {
    files::write_with(path, |out| Ok(serde_json::to_writer(out, &Versioned { format: FORMAT, contents })?))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let damaged = |error| Error::input(format!("it is damaged: {error}")).help("delete it, and resume the session");
    let text = files::read_text(path, Limits::STREAM)?;
    let parsed =
        serde_json::from_str::<Versioned<&serde_json::value::RawValue>>(&text).map_err(damaged).and_then(|file| {
            if file.format > FORMAT {
                return Err(Error::too_new("tuning file", file.format, FORMAT));
            }
            serde_json::from_str(file.contents.get()).map_err(damaged)
        });
    parsed.map_err(|error| error.in_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_result_keeps_opening_and_a_newer_one_is_refused() {
        let (frozen, file) =
            (include_str!("../../../tests/frozen/tuning-result-1.json"), tempfile::NamedTempFile::new().unwrap());
        fs::write(&file, frozen).unwrap();
        let result: JobResult = read(file.path()).unwrap();
        assert_eq!((result.state, result.rows.find.len(), result.rows.perf.len()), (State::Done, 1, 1));
        fs::write(&file, frozen.replace("\"format\":1", "\"format\":2")).unwrap();
        assert!(read::<JobResult>(file.path()).unwrap_err().cause.contains("format 2"));
    }
}
