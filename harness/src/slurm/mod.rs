//! One Slurm job array with a GPU for each task. Slurm schedules and requeues; this submits, waits and cancels.
//!
//! The array's folder has `task-N/log.txt`, `task-N/attempt-M/`, and `task-N/result`, a link to the attempt that counts.

mod commands;
mod watch;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use watch::Progress;
use watch::Watch;

use crate::error::{Error, Exit, Result};
use crate::{files, interrupt};

const SCRIPT: &str = include_str!("task.sh");
const TICK: Duration = Duration::from_millis(100);
/// The longest pause between two questions to the controller, which a whole site shares.
const SLOWEST_POLL: Duration = Duration::from_secs(15);
/// Jobs outlive a restart of the controller, so we do too.
const LONGEST_OUTAGE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub partition: Option<String>,
    pub constraint: Option<String>,
    pub time: Option<String>,
    /// More arguments for sbatch.
    pub options: Vec<String>,
    /// A program and its arguments that start each task, such as a container runtime.
    pub wrapper: Vec<String>,
}

pub struct Array {
    pub name: &'static str,
    /// Absolute, and shared with the nodes. Tasks that already have a result there are not run again.
    pub folder: PathBuf,
    pub tasks: u32,
    /// For miogate. Each task adds `--partition TASK/TASKS --out FOLDER`.
    pub arguments: Vec<OsString>,
    /// A file that a task leaves in its folder.
    pub proof: &'static str,
}

pub enum Event<'a> {
    Submitted {
        job: u64,
        tasks: usize,
    },
    /// At each look at the queue.
    Progress(Progress),
    /// A task has ended without a result. The others go on.
    Lost(&'a Error),
    Trouble(String),
}

impl Array {
    fn task(&self, task: u32) -> PathBuf {
        self.folder.join(format!("task-{task}"))
    }

    /// The folder of the attempt that counts.
    pub fn result(&self, task: u32) -> Option<PathBuf> {
        fs::read_link(self.task(task).join("result")).ok().map(|attempt| self.task(task).join(attempt))
    }

    /// Has a task that has a result run again.
    pub fn reopen(&self, task: u32) {
        let _ = fs::remove_file(self.task(task).join("result"));
    }

    fn open_tasks(&self) -> Vec<u32> {
        (1..=self.tasks).filter(|&task| self.result(task).is_none()).collect()
    }

    /// Runs the tasks that have no result, and succeeds only if then all have one. It leaves nothing queued.
    pub fn run(&self, settings: &Settings, observe: &mut dyn FnMut(Event)) -> Result<()> {
        let open = self.open_tasks();
        if open.is_empty() {
            return Ok(());
        }
        interrupt::catch();
        let program = self.prepare(&open)?;
        let workdir = std::env::current_dir().map_err(|e| Error::machine(format!("no current folder: {e}")))?;
        let mut script: Vec<OsString> =
            vec![self.folder.join("task.sh").into(), self.folder.clone().into(), workdir.into()];
        script.extend([self.tasks.to_string(), self.proof.to_owned()].iter().chain(&settings.wrapper).map(Into::into));
        script.extend([program.as_os_str().to_owned()].into_iter().chain(self.arguments.iter().cloned()));
        let job = commands::submit(settings, self.name, &self.folder, &open, &script)?;
        observe(Event::Submitted { job, tasks: open.len() });
        let waited = self.wait(job, &open, observe);
        if let Err(complaint) = release(job, waited.is_ok()) {
            observe(Event::Trouble(format!("job {job} may still be queued, so run `scancel {job}`: {complaint}")));
        }
        waited
    }

    /// Makes the folders, the script and a copy of this program, which lasts as long as the result.
    /// The nodes may not see the original, and a build may replace it while tasks are queued.
    fn prepare(&self, open: &[u32]) -> Result<tempfile::TempPath> {
        for &task in open {
            files::create_dir(&self.task(task))?;
            let _ = fs::remove_file(self.task(task).join("exit"));
        }
        files::write(&self.folder.join("task.sh"), SCRIPT)?;
        let copy = || {
            let path = tempfile::Builder::new().prefix("miogate-").tempfile_in(&self.folder)?.into_temp_path();
            fs::copy(std::env::current_exe()?, &path).map(|_| path)
        };
        copy().map_err(|error| files::write_error(&self.folder, &error))
    }

    fn wait(&self, job: u64, open: &[u32], observe: &mut dyn FnMut(Event)) -> Result<()> {
        let (started, mut watch) = (Instant::now(), Watch::new(open, self.tasks));
        let (mut lost, mut outage) = (Vec::new(), None);
        while !watch.is_over() {
            // Often at first, for short runs and quick failures.
            if !pause((started.elapsed() / 10).clamp(TICK * 3, SLOWEST_POLL)) {
                return Err(Error::machine(format!("interrupted, so job {job} was cancelled")));
            }
            // The queue first: a task that it calls ended has by then written all that it will.
            let listing = commands::list(job);
            watch.count_results(|task| self.result(task).is_some());
            match listing {
                Ok(listing) => {
                    outage = None;
                    for (task, state) in watch.observe(&listing, started.elapsed()) {
                        let error = self.loss(task, &state);
                        // The others would be refused alike.
                        if error.exit == Exit::Usage {
                            return Err(error);
                        }
                        observe(Event::Lost(&error));
                        lost.push((task, error.exit));
                    }
                }
                Err(complaint) => endure(&mut outage, complaint, observe)?,
            }
            observe(Event::Progress(watch.progress()));
        }
        self.shortfall(&lost)
    }

    fn loss(&self, task: u32, state: &str) -> Error {
        let log = self.task(task).join("log.txt");
        let code = fs::read_to_string(self.task(task).join("exit")).unwrap_or_default();
        let (exit, how, help) = match (state, code.trim()) {
            ("TIMEOUT", _) => (Exit::Blind, "ran out of time".to_owned(), "raise --slurm-time or --slurm-tasks"),
            ("CANCELLED", _) => (Exit::Machine, "was cancelled".to_owned(), ""),
            (_, "") if !log.exists() => {
                (Exit::Machine, format!("ended as {state} and left no log"), "the nodes must share the folder of --out")
            }
            (_, "") => (Exit::Machine, format!("ended as {state} without a result"), ""),
            (_, "2") => (Exit::Usage, "refused its input".to_owned(), ""),
            (_, code) => (Exit::Machine, format!("exited with {code} and no result"), ""),
        };
        let error = Error::machine(format!("task {task} of {} {how}{}", self.tasks, last_words(&log)));
        Error { exit, help: (!help.is_empty()).then(|| help.to_owned()), ..error }
    }

    /// A result that came late still counts.
    fn shortfall(&self, lost: &[(u32, Exit)]) -> Result<()> {
        let missing = self.open_tasks();
        if missing.is_empty() {
            return Ok(());
        }
        // Retrying cannot help if every loss was to the time limit.
        let timed_out = missing.iter().all(|&task| lost.contains(&(task, Exit::Blind)));
        let error = Error::machine(format!("{} of {} tasks gave no result: {missing:?}", missing.len(), self.tasks));
        Err(Error { exit: if timed_out { Exit::Blind } else { Exit::Machine }, ..error })
    }
}

/// Sleeps, and says whether it was left to.
fn pause(length: Duration) -> bool {
    let end = Instant::now() + length;
    while !interrupt::requested() && Instant::now() < end {
        std::thread::sleep(TICK);
    }
    !interrupt::requested()
}

fn endure(outage: &mut Option<Instant>, complaint: String, observe: &mut dyn FnMut(Event)) -> Result<()> {
    match outage {
        Some(began) if began.elapsed() > LONGEST_OUTAGE => return Err(Error::machine(complaint)),
        Some(_) => {}
        None => observe(Event::Trouble(format!("Slurm does not answer, and the wait goes on: {complaint}"))),
    }
    outage.get_or_insert_with(Instant::now);
    Ok(())
}

/// Cancels what is left of the job. After a success that is only a task's needless second attempt,
/// and the others get a moment to end by themselves, so that the site's accounts show them as completed.
fn release(job: u64, succeeded: bool) -> std::result::Result<(), String> {
    for _ in 0..if succeeded { 4 } else { 0 } {
        if commands::list(job)?.values().all(|task| task.has_ended() || task.state == "COMPLETING") {
            return Ok(());
        }
        pause(TICK * 5);
    }
    commands::cancel(job)
}

/// The end of a task's log, to follow a message.
fn last_words(log: &Path) -> String {
    let Ok(bytes) = fs::read(log) else { return String::new() };
    let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(4)..].iter().map(|line| line.replace(char::is_control, " "));
    format!("; {} ends:{}", log.display(), String::from_iter(last.map(|line| format!("\n    {line}"))))
}
