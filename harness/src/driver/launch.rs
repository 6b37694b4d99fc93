//! One hermetic launch: a staged system database, an empty user database, one GPU, an argv and no shell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::log::Stream;
use super::transcript::Transcript;
use super::{Driver, Timing};
use crate::child::{Ending, Group};
use crate::gpu::{self, Gpu};
use crate::problem::{Direction, Precision, Shape};
use crate::tuningdb::Rows;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Time,
    /// Also checks the numbers.
    Verify,
    /// Ranks all the solvers, whatever the database says.
    Find,
    /// Searches their parameters first.
    Search,
}

/// What a launch sees as its system database. MIOpen parses all of it at every launch, so it holds little.
#[derive(Clone, Debug, Default)]
pub struct SystemDb {
    /// How MIOpen names this target's files, such as `gfx90a6e`.
    pub base: String,
    /// The whole of the text find-db and perf-db.
    pub rows: Rows,
    /// Files to put beside those: kernel databases, a SQLite perf-db, heuristics.
    pub linked: Arc<Vec<PathBuf>>,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub driver: Arc<Driver>,
    pub task: Task,
    pub shape: Shape,
    pub directions: Vec<Direction>,
    pub system_db: SystemDb,
    pub timeout: Duration,
    /// Set after everything else, `--env` included.
    pub variables: Vec<(String, OsString)>,
    /// Passed after the usual flags, and so in their place.
    pub flags: Vec<String>,
    /// A program and its arguments that start the driver, such as a profiler.
    pub wrapper: Vec<OsString>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The driver crashed, hung, or did not print what was due.
    Driver(String),
    /// We could not even try.
    Machine(String),
    Cancelled,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub fault: Option<Fault>,
    /// One for each direction, in the driver's order; none after a fault.
    pub timings: Vec<Timing>,
    /// What MIOpen put in its user database. After plain timing, any find-db row here means a miss.
    pub written: Rows,
    /// The names of the text files that it wrote there.
    pub user_files: Vec<String>,
    /// The command and the start and end of its output.
    pub log: String,
    pub seconds: f64,
}

impl Launch {
    pub fn arguments(&self) -> Vec<String> {
        let verifying = self.task == Task::Verify;
        // -G leaves BF16 and INT8 buffers uninitialised, and stray NaNs or zeros change how fast a GPU runs.
        let fillable =
            self.shape.as_conv().is_some_and(|conv| matches!(conv.precision, Precision::Fp32 | Precision::Fp16));
        let iterations = self.driver.iterations.to_string();
        let run = ["-t", "1", "-i", &iterations, "-V", if verifying { "1" } else { "0" }];
        let fill = (fillable && self.driver.fills_on_gpu && !verifying).then_some(["-G", "1"]);
        let wall = self.driver.wall_clock.then_some(["-w", "1"]);
        let run = run.into_iter().chain(fill.into_iter().chain(wall).flatten()).map(str::to_owned);
        self.shape.arguments(&self.directions).into_iter().chain(run).chain(self.flags.iter().cloned()).collect()
    }

    fn command(&self, gpu: &Gpu, system: &Path, user: &Path) -> Command {
        let mut command = self.driver.command(&self.wrapper);
        command.args(self.arguments());
        command.envs([
            ("MIOPEN_SYSTEM_DB_PATH", system),
            ("MIOPEN_USER_DB_PATH", user),
            ("MIOPEN_CUSTOM_CACHE_DIR", &self.driver.kernel_cache),
        ]);
        command.envs(self.driver.variables.iter().cloned());
        command.envs(gpu.selector.iter().map(|selector| (gpu::VISIBILITY[0], selector)));
        command.envs(matches!(self.task, Task::Find | Task::Search).then_some(("MIOPEN_FIND_MODE", "1")));
        command.envs((self.task == Task::Search).then_some(("MIOPEN_FIND_ENFORCE", "4")));
        command.envs(self.variables.iter().cloned());
        command
    }
}

/// One GPU's scratch folder and process group.
pub(super) struct Bench {
    gpu: Gpu,
    folder: PathBuf,
    group: Group,
    /// The system folder made for each set of linked files.
    systems: Vec<Arc<Vec<PathBuf>>>,
}

impl Bench {
    pub fn new(gpu: Gpu, folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(folder.join("user"))?;
        Ok(Self { gpu, folder, group: Group::new()?, systems: Vec::new() })
    }

    pub fn launch(&mut self, launch: &Launch, cancelled: &dyn Fn() -> bool) -> Outcome {
        let started = Instant::now();
        let outcome = self.try_launch(launch, cancelled).unwrap_or_else(|error| {
            let cause = format!("cannot launch {}: {error}", launch.driver.program.display());
            Outcome { fault: Some(Fault::Machine(cause)), ..Outcome::default() }
        });
        Outcome { seconds: started.elapsed().as_secs_f64(), ..outcome }
    }

    fn try_launch(&mut self, launch: &Launch, cancelled: &dyn Fn() -> bool) -> io::Result<Outcome> {
        let (system, user) = (self.stage(&launch.system_db)?, self.folder.join("user"));
        let mut transcript = Transcript::default();
        let mut streams = [Stream::default(), Stream::default()];
        let mut sink = |stream: usize, bytes: &[u8]| streams[stream].feed(bytes, |line| transcript.read(line));
        let ending =
            self.group.run(&mut launch.command(&self.gpu, &system, &user), launch.timeout, cancelled, &mut sink)?;
        streams.iter().for_each(|stream| transcript.read(stream.unfinished_line()));
        let said = transcript.failure_line();
        let cause = match ending {
            Ending::Cancelled => {
                return take_user_db(&user).map(|_| Outcome { fault: Some(Fault::Cancelled), ..Outcome::default() });
            }
            Ending::TimedOut => Some(format!("the driver timed out after {} s", launch.timeout.as_secs_f64())),
            Ending::Exited(status) if !status.success() => Some(format!(
                "the driver ended with {status}{}",
                said.map_or(String::new(), |line| format!(": {line}"))
            )),
            Ending::Exited(_) => said
                .map(str::to_owned)
                .or_else(|| transcript.shortfall(&launch.directions, launch.task == Task::Verify)),
        };
        let mut timings = transcript.timings();
        timings.retain(|timing| cause.is_none() && launch.directions.contains(&timing.direction));
        let (written, user_files) = take_user_db(&user)?;
        let [stdout, stderr] = streams.map(Stream::into_text);
        let log = format!(
            "$ MIOpenDriver {}\n# on {}\n\n## stdout\n{stdout}\n## stderr\n{stderr}",
            launch.arguments().join(" "),
            self.gpu.card
        );
        Ok(Outcome { fault: cause.map(Fault::Driver), timings, written, user_files, log, seconds: 0.0 })
    }

    fn stage(&mut self, db: &SystemDb) -> io::Result<PathBuf> {
        let known = self.systems.iter().position(|linked| *linked == db.linked);
        let folder = self.folder.join(format!("system-{}", known.unwrap_or(self.systems.len())));
        if known.is_none() {
            fs::create_dir_all(&folder)?;
            for file in db.linked.iter() {
                std::os::unix::fs::symlink(file, folder.join(file.file_name().unwrap_or_default()))?;
            }
            self.systems.push(Arc::clone(&db.linked));
        }
        for (ending, rows) in [("HIP.fdb.txt", &db.rows.find), ("db.txt", &db.rows.perf)] {
            let path = folder.join(format!("{}.{ending}", db.base));
            // Removed first: writing through a link would change the install, and truncating makes ext4 flush.
            let _ = fs::remove_file(&path);
            fs::write(path, rows.iter().flat_map(|(key, row)| [key, "=", row, "\n"]).collect::<String>())?;
        }
        Ok(folder)
    }
}

/// Reads the user database and empties its folder for the next launch.
fn take_user_db(folder: &Path) -> io::Result<(Rows, Vec<String>)> {
    let (mut rows, mut names) = (Rows::default(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        let table: Option<&mut BTreeMap<String, String>> = match name.rsplit('.').nth(1) {
            _ if !name.ends_with(".txt") || name.starts_with("batchnorm_") => None,
            Some("ufdb") => Some(&mut rows.find),
            Some("udb") => Some(&mut rows.perf),
            _ => None,
        };
        if let Some(table) = table {
            for (key, row) in String::from_utf8_lossy(&fs::read(&path)?).lines().filter_map(|line| line.split_once('='))
            {
                table.entry(key.to_owned()).or_insert_with(|| row.to_owned());
            }
            names.push(name);
        }
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))?;
    }
    Ok((rows, names))
}
