//! sbatch, squeue and scancel. Each gets an argv, so nobody's text is ever shell code.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::Settings;
use crate::child::{self, Ending, Group};
use crate::error::{Error, Result, quoted};
use crate::gpu;

/// Slurm's words for a task that it will not run again by itself.
const ENDED: [&str; 9] =
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"];

/// What sbatch says when the fault is the cluster's rather than the request's.
const OUTAGES: [&str; 6] = ["unable to contact", "timed out", "temporarily", "munge", "zero bytes", "connection"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub state: String,
    pub reason: String,
}

impl Listed {
    pub fn has_ended(&self) -> bool {
        ENDED.contains(&self.state.as_str())
    }
}

/// Submits `script` with its arguments once for each of `tasks`, and returns the job's number.
pub(super) fn submit(
    settings: &Settings,
    name: &str,
    folder: &Path,
    tasks: &[u32],
    script: &[OsString],
) -> Result<u64> {
    let mut sbatch = command("sbatch");
    // Of two like options the later wins: the user's may replace these, but not the ones after them.
    sbatch.args([&format!("--job-name={name}"), "--gres=gpu:1", "--requeue"]).args(&settings.options);
    let given = [("partition", &settings.partition), ("constraint", &settings.constraint), ("time", &settings.time)];
    sbatch.args(given.iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?))));
    let tasks: Vec<String> = tasks.iter().map(u32::to_string).collect();
    sbatch.args(["--parsable", "--nodes=1", "--ntasks=1", &format!("--array={}", tasks.join(","))]);
    sbatch.args([&format!("--output={}/task-%a/log.txt", literal(folder)?), "--open-mode=append"]);
    sbatch.arg("--chdir").arg(folder).args(script);
    let said = run(&mut sbatch).map_err(|complaint| {
        if OUTAGES.iter().any(|sign| complaint.to_lowercase().contains(sign)) {
            Error::machine(complaint).help("check the cluster with `scontrol ping`")
        } else {
            Error::input(complaint).help("check the --slurm-* options against `sinfo`, on a host that can submit jobs")
        }
    })?;
    // A site's plugins may print first, and a federation adds `;CLUSTER`.
    let job = said.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
    job.ok_or_else(|| Error::machine(format!("sbatch gave no job number: {}", quoted(&said))).help("look in `squeue`"))
}

/// A folder's name within one of Slurm's file name patterns, where % expands and a backslash turns that off.
fn literal(folder: &Path) -> Result<String> {
    let name = folder.to_str().filter(|name| !name.contains('\\')).map(|name| name.replace('%', "%%"));
    name.ok_or_else(|| {
        Error::input("Slurm cannot write logs here")
            .in_file(folder)
            .help("use an --out of plain text without backslashes")
    })
}

/// The tasks that Slurm knows of. It forgets one that is cancelled while pending at once, and others in minutes.
pub(super) fn list(job: u64) -> std::result::Result<BTreeMap<u32, Listed>, String> {
    let arguments = ["--noheader", "--array", "--all", "--states=all", "--format=%K|%T|%r", &format!("--jobs={job}")];
    match run(command("squeue").args(arguments)) {
        Ok(said) => Ok(said.lines().filter_map(listed).collect()),
        Err(complaint) if complaint.contains("Invalid job id") => Ok(BTreeMap::new()),
        Err(complaint) => Err(complaint),
    }
}

fn listed(line: &str) -> Option<(u32, Listed)> {
    let mut cells = line.splitn(3, '|').map(str::trim);
    Some((cells.next()?.parse().ok()?, Listed { state: cells.next()?.to_owned(), reason: cells.next()?.to_owned() }))
}

pub(super) fn cancel(job: u64) -> std::result::Result<(), String> {
    run(command("scancel").args(["--quiet", &job.to_string()])).map(drop)
}

/// sbatch copies its variables into the job, so they hold no password, and nothing that is only the submitter's.
fn command(program: &str) -> Command {
    let mut command = child::command(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        // The first two would filter what is listed and cancelled. Tasks get their settings as arguments.
        let steers =
            ["SQUEUE_", "SCANCEL_", "MIOGATE_", "SBATCH_WAIT", "NEXTEST"].iter().any(|start| text.starts_with(start));
        if steers || gpu::VISIBILITY.contains(&&*text) {
            command.env_remove(name);
        }
    }
    command
}

/// Its stdout, or its complaint. Ctrl-C does not stop it: a job must get its number before it can be cancelled.
fn run(command: &mut Command) -> std::result::Result<String, String> {
    let program = command.get_program().display().to_string();
    let mut streams = [Vec::new(), Vec::new()];
    let mut keep = |stream: usize, bytes: &[u8]| streams[stream].extend_from_slice(bytes);
    let ending = Group::new().and_then(|mut group| group.run(command, Duration::from_secs(120), &|| false, &mut keep));
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match ending {
        Ok(Ending::Exited(status)) if status.success() => Ok(stdout),
        Ok(Ending::Exited(status)) => {
            let lines = stderr.lines().map(|line| line.rsplit("error: ").next().unwrap_or(line).trim());
            Err(format!("{program} ended with {status}: {}", Vec::from_iter(lines.take(5)).join("; ")))
        }
        Ok(Ending::TimedOut | Ending::Cancelled) => Err(format!("{program} timed out")),
        Err(error) => Err(format!("cannot start {program}: {error}")),
    }
}
