//! `--trace`: launches each regressed problem once more, under rocprofv3, to show its kernels.
//! A profiler slows what it watches, so these launches come after the verdict and never enter the journal.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{Arm, Event, Events, Machine};
use crate::driver::{Driver, Fault, Launch, Outcome, Pool, Task};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::outcome::{KernelTime, ProblemResult, Report, Verdict};
use crate::trace::Trace;

/// The subfolder of a run that holds the profiler's own files.
pub const TRACES: &str = "traces";
/// How the notes start that this adds to a report.
pub const WARNING: &str = "--trace: ";
const PROFILER: &str = "rocprofv3";
/// Those files take megabytes each, so only the worst problems' are kept.
const KEPT: usize = 20;
/// After this many failures and no success, the profiler is taken to be broken.
const PATIENCE: usize = 3;

/// One problem in one build.
struct Job {
    /// Its place among the regressed problems, worst first, and in the report.
    rank: usize,
    problem: usize,
    arm: usize,
    launch: Launch,
    /// Whether `launch` holds a ranking that an earlier capture had to make.
    ranked: bool,
}

pub struct Capture<'a> {
    pub machine: &'a Machine,
    pub arms: &'a [Arm],
    pub folder: &'a Path,
    pub deadline: Option<Instant>,
}

impl Capture<'_> {
    /// Fills in the kernels of the report's regressed problems. Whatever goes wrong is only a warning.
    pub fn attach(&self, report: &mut Report, events: Events) {
        if let Err(error) = self.try_attach(report, events) {
            let warning = format!("{WARNING}{}", error.cause);
            events(Event::Warning(&warning));
            report.notes.push(warning);
        }
    }

    fn try_attach(&self, report: &mut Report, events: Events) -> Result<()> {
        let profilers = self.profilers()?;
        let mut queue = self.jobs(&report.problems);
        if queue.is_empty() {
            return Ok(());
        }
        let (wanted, mut done, mut failures) = (queue.len(), 0, Vec::new());
        let mut pool: Pool<(Job, tempfile::TempDir)> = self.machine.pool(self.deadline)?;
        loop {
            for (gpu, job) in Vec::from_iter(pool.idle()).into_iter().map_while(|gpu| Some((gpu, queue.pop_front()?))) {
                let scratch = tempfile::tempdir().map_err(|e| files::write_error(&std::env::temp_dir(), &e))?;
                let launch = Launch { wrapper: wrapper(&profilers[job.arm], scratch.path()), ..job.launch.clone() };
                pool.submit(gpu, (job, scratch), vec![launch]);
            }
            let Some((_, (mut job, scratch), outcomes)) = pool.next() else { break };
            let outcome = &outcomes[0];
            report.launches += u64::from(outcome.fault != Some(Fault::Cancelled));
            // With no row to go by, MIOpen tried every solver, and all their kernels are in this trace.
            if outcome.fault.is_none() && !outcome.written.find.is_empty() && !job.ranked {
                job.launch.system_db.rows.overlay(&outcome.written);
                queue.push_front(Job { ranked: true, ..job });
                continue;
            }
            match self.take(&job, outcome, scratch.path(), &mut report.problems[job.problem]) {
                Ok(()) => done += 1,
                Err(error) => failures.push(error.cause),
            }
            if outcome.fault == Some(Fault::Cancelled) || done == 0 && failures.len() >= PATIENCE {
                queue.clear();
            }
            events(Event::Progress { phase: "tracing", done: (done + failures.len()) as u64, expected: wanted as u64 });
        }
        let shortfall = |first| Error::machine(format!("{} of {wanted} captures are missing: {first}", wanted - done));
        failures.first().map_or(Ok(()), |first| Err(shortfall(first)))
    }

    /// A profiler for each build. It loads into the driver's process, so the build's own comes first.
    fn profilers(&self) -> Result<Vec<PathBuf>> {
        if self.machine.driver.is_cpu {
            return Err(Error::input("the CPU driver has no GPU kernels to capture"));
        }
        let beside = |driver: &Driver| which::which(driver.program.with_file_name(PROFILER)).ok();
        let within = |prefix: OsString| Path::new(&prefix).join("bin").join(PROFILER);
        let elsewhere = std::env::var_os("ROCM_PATH").map(within).into_iter();
        let mut elsewhere = elsewhere.chain([PROFILER.into(), within("/opt/rocm".into())]);
        let usual = beside(&self.machine.driver).or_else(|| elsewhere.find_map(|path| which::which(path).ok()));
        let usual = usual.ok_or_else(|| {
            Error::machine(format!(
                "{PROFILER} is not beside the driver, in ROCM_PATH, on PATH or in /opt/rocm, so no kernels are \
                 captured; it comes with ROCm's rocprofiler-sdk package"
            ))
        })?;
        Ok(self.arms.iter().map(|arm| beside(&arm.driver).unwrap_or_else(|| usual.clone())).collect())
    }

    fn jobs(&self, problems: &[ProblemResult]) -> VecDeque<Job> {
        let mut regressed: Vec<usize> =
            (0..problems.len()).filter(|&at| problems[at].verdict == Verdict::Regressed).collect();
        let percent = |at: &usize| problems[*at].change.map_or(0.0, |change| change.percent);
        regressed.sort_by(|a, b| percent(b).total_cmp(&percent(a)));
        let mut jobs = VecDeque::new();
        for (rank, problem) in (1..).zip(regressed) {
            let command = &problems[problem].command;
            // One direction a launch, since a trace does not say which direction a kernel served.
            let launch =
                |arm: &Arm| arm.launch(Task::Time, &command.shape, &[command.direction], self.machine.setup.timeout);
            let launches = self.arms.iter().map(launch).enumerate();
            jobs.extend(launches.map(|(arm, launch)| Job { rank, problem, arm, launch, ranked: false }));
        }
        jobs
    }

    /// Puts what one launch left in `scratch` into its problem's result.
    fn take(&self, job: &Job, outcome: &Outcome, scratch: &Path, result: &mut ProblemResult) -> Result<()> {
        match &outcome.fault {
            Some(Fault::Cancelled) => return Err(Error::machine("the run was stopped, or its time ran out")),
            Some(Fault::Driver(why) | Fault::Machine(why)) => {
                return Err(Error::machine(format!("under {PROFILER}, {why}")));
            }
            None => {}
        }
        let written = written_traces(scratch);
        *[&mut result.kernels, &mut result.reference_kernels][job.arm] = kernels_in(&written)?;
        let kept = self.folder.join(TRACES).join(format!("{}-{}", job.rank, result.command.label()));
        for file in written.iter().filter(|_| job.rank <= KEPT) {
            let copy = kept.join(["new", "reference"][job.arm]).join(file.file_name().unwrap_or_default());
            files::write_with(&copy, |out| std::io::copy(&mut fs::File::open(file)?, out).map(drop))?;
        }
        Ok(())
    }
}

/// JSON is the one output that every release of the profiler offers and none has deprecated.
fn wrapper(profiler: &Path, folder: &Path) -> Vec<OsString> {
    let flags = ["--kernel-trace", "--output-format", "json", "-o", "driver", "-d"].map(OsString::from);
    [profiler.into()].into_iter().chain(flags).chain([folder.into(), "--".into()]).collect()
}

/// Releases differ in the subfolders that they make, and each process writes its own file.
fn written_traces(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let within = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => written_traces(&entry.path()),
        _ => Vec::from_iter(entry.file_name().to_string_lossy().ends_with("_results.json").then(|| entry.path())),
    };
    entries.flat_map(within).collect()
}

fn kernels_in(paths: &[PathBuf]) -> Result<Vec<KernelTime>> {
    let mut traces = paths.iter().map(|path| Trace::read(files::open_text(path, Limits::STREAM)?));
    let mut trace = traces.next().ok_or_else(|| Error::machine(format!("{PROFILER} wrote no trace")))??;
    traces.try_for_each(|other| trace.merge(other?))?;
    let kernels = trace.report(None)?.kernels;
    if kernels.is_empty() {
        return Err(Error::machine(format!("{PROFILER} saw no kernel")));
    }
    let brief = |total: crate::trace::Total| KernelTime {
        name: total.name,
        count: total.times.count,
        total_ms: total.times.total_ms,
    };
    Ok(kernels.into_iter().map(brief).collect())
}
