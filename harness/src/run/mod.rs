//! One run: plan, tune, time in rounds, and judge.

pub mod baselines;
mod capture;
pub mod catalogue;
pub mod cluster;
mod engine;
pub mod folder;
mod health;
mod machine;
pub mod merge;
mod plan;
mod stage;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use machine::{Machine, Setup};
pub use stage::Stage;

use crate::baseline::Baseline;
use crate::driver::{Driver, Launch, Task};
use crate::error::{Error, Exit, Result};
use crate::journal::{self, Ending, Entry, Header, Part, Tally};
use crate::outcome::{Environment, Report};
use crate::policy::Policy;
use crate::problem::{Direction, Problem, Shape};
use crate::suite::Suite;
use crate::tuningdb::{Rows, text_of};
use crate::{cpu, files};
use engine::Engine;
use folder::Folder;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Note(&'a str),
    Warning(&'a str),
    /// Launches so far, and a guess at all of them.
    Progress {
        phase: &'static str,
        done: u64,
        expected: u64,
    },
    Regressed {
        problem: &'a Problem,
        percent: f64,
    },
    GaveUp {
        problem: &'a Problem,
        why: &'a str,
    },
}

pub type Events<'a> = &'a mut dyn FnMut(Event);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tune {
    Off,
    Missing,
    Find,
    Search,
}

impl Tune {
    pub const ALL: [Self; 4] = [Self::Off, Self::Missing, Self::Find, Self::Search];

    pub fn name(self) -> &'static str {
        ["off", "missing", "find", "search"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub tune: Tune,
    pub tune_timeout: Duration,
    pub retries: u32,
    pub verify: bool,
    pub fail_fast: bool,
    pub trace: bool,
    pub time_limit: Option<Duration>,
}

/// A golden version as the rows that it lays over the installed database.
#[derive(Clone, Debug, Default)]
pub struct Golden {
    pub version: Option<u32>,
    pub rows: Rows,
}

/// What the times are compared with.
#[derive(Clone, Debug)]
pub enum Reference {
    /// The baseline. On `main`, what is already on main is no excuse.
    Baseline { required: bool, main: bool },
    /// Another build or golden version, launched back to back with the one under test.
    Paired { driver: Arc<Driver>, golden: Golden },
    /// Nothing: every shape is timed this many times.
    Nothing { passes: usize },
}

/// The suites of one run.
#[derive(Clone, Debug, Default)]
pub struct Selection<'a> {
    /// Every suite there is. A run spends only its own share of their error budget.
    pub catalogue: &'a [Suite],
    pub suites: Vec<&'a Suite>,
    /// Selected but not to be run, with the reason.
    pub ignored: Vec<(&'a Suite, String)>,
    pub part: Option<Part>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub machine: &'a Machine,
    pub selection: &'a Selection<'a>,
    pub policy: &'a Policy,
    pub options: &'a Options,
    /// Even a run that does not compare with it uses the rankings that it carries.
    pub baseline: Option<&'a Baseline>,
    pub golden: &'a Golden,
    pub reference: Reference,
    /// The run's folder; by default a new one in the state folder.
    pub out: Option<&'a Path>,
    pub resume: bool,
}

pub struct Finished {
    pub folder: PathBuf,
    pub report: Report,
    pub tally: Tally,
}

/// One build with its staged database.
#[derive(Debug)]
pub struct Arm {
    pub driver: Arc<Driver>,
    pub stage: Stage,
}

impl Arm {
    pub fn new<'a>(
        driver: &Arc<Driver>,
        base: &str,
        golden: &Rows,
        problems: impl Iterator<Item = &'a Problem>,
    ) -> Result<Self> {
        Ok(Self { driver: Arc::clone(driver), stage: Stage::new(driver.system_db.as_deref(), base, golden, problems)? })
    }

    pub fn launch(&self, task: Task, shape: &Shape, directions: &[Direction], timeout: Duration) -> Launch {
        Launch {
            driver: Arc::clone(&self.driver),
            task,
            shape: shape.clone(),
            directions: directions.to_vec(),
            system_db: self.stage.system_db(shape),
            timeout,
            variables: Vec::new(),
            flags: Vec::new(),
            wrapper: Vec::new(),
        }
    }
}

impl Request<'_> {
    fn builds(&self) -> Vec<(&Arc<Driver>, &Golden)> {
        let other =
            if let Reference::Paired { driver, golden } = &self.reference { Some((driver, golden)) } else { None };
        [(&self.machine.driver, self.golden)].into_iter().chain(other).collect()
    }

    /// The build under test, then the one that it is paired with.
    pub fn arms(&self) -> Result<Vec<Arm>> {
        let arm = |(driver, golden): (&Arc<Driver>, &Golden)| {
            let problems = self.selection.suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem);
            let mut arm = Arm::new(driver, &self.machine.base, &golden.rows, problems)?;
            self.baseline
                .filter(|_| self.options.tune != Tune::Off)
                .into_iter()
                .for_each(|baseline| arm.stage.carry(&baseline.tuned));
            Ok(arm)
        };
        self.builds().into_iter().map(arm).collect()
    }

    /// What the run will do, and the folder that it will do it in.
    pub fn header(&self) -> (Header, PathBuf) {
        let (machine, selection) = (self.machine, self.selection);
        let describe = |(driver, golden): (&Arc<Driver>, &Golden)| Environment {
            golden: golden.version,
            tune: self.options.tune.name().to_owned(),
            threshold_percent: self.policy.forced_percent(),
            ..machine.environment(driver)
        };
        let mut environments = self.builds().into_iter().map(describe);
        let (environment, paired) = (environments.next().unwrap_or_default(), environments.next());
        let baseline = self.baseline.filter(|_| matches!(self.reference, Reference::Baseline { .. }));
        let plan = plan::plan(&plan::Inputs {
            catalogue: selection.catalogue,
            suites: &selection.suites,
            target: &machine.target,
            policy: self.policy,
            baseline,
            environment: &environment,
            paired: paired.is_some(),
            passes: if let Reference::Nothing { passes } = self.reference { passes } else { 1 },
            main: matches!(self.reference, Reference::Baseline { main: true, .. }),
        });
        let unfounded = (!self.has_baseline() && matches!(self.reference, Reference::Baseline { required: false, .. }))
            .then(|| self.no_baseline());
        let alike = matches!(self.builds()[..], [(new, ours), (old, theirs)]
            if new.build == old.build && new.variables.is_empty() && ours.version == theirs.version);
        let unfounded = unfounded.or(alike.then(|| "this compares a build with itself".to_owned()));
        let resumed = self.resume.then(|| folder::latest(&machine.setup.state)).flatten();
        let folder = self
            .out
            .map(Path::to_owned)
            .or(resumed)
            .unwrap_or_else(|| folder::default_path(&machine.setup.state, &environment.id));
        let header = Header {
            format: journal::FORMAT,
            target: machine.target.clone(),
            environment,
            reference: paired
                .map(|other| Environment { commit: None, commit_time: None, ..other })
                .or_else(|| baseline?.newest_run().cloned()),
            builds: self.builds().iter().map(|(driver, _)| driver.build.clone()).collect(),
            part: selection.part.clone(),
            notes: machine.notes.iter().chain(&selection.notes).cloned().chain(unfounded).chain(plan.notes).collect(),
            reproduce: reproduction(&machine.driver, &folder),
            suites: selection.suites.iter().copied().map(plan::spec_of).collect(),
            ignored: selection.ignored.iter().map(|(suite, why)| (plan::spec_of(suite), why.clone())).collect(),
            problems: plan.problems,
            design: plan.design,
        };
        (header, folder)
    }

    fn has_baseline(&self) -> bool {
        self.baseline.is_some_and(|baseline| !baseline.problems.is_empty())
    }

    fn no_baseline(&self) -> String {
        format!("There is no baseline for {}; start one with `miogate baseline record`", self.machine.target)
    }
}

/// Runs it all. A machine that fails midway gives a report without a verdict, and a journal that can be resumed.
pub fn execute(request: &Request, events: Events) -> Result<Finished> {
    let started = Instant::now();
    let (header, path) = request.header();
    let mut arms = request.arms()?;
    files::create_ignored_dir(&request.machine.setup.state)?;
    let mut folder = Folder::claim(&path)?;
    let mut tally = open(&mut folder, header, request)?;
    tally.notes.iter().for_each(|note| events(Event::Note(note)));
    if tally.is_complete() {
        events(Event::Note("this run had already finished, so nothing is launched and its verdict stands"));
    } else {
        let ending = match (&request.reference, request.has_baseline()) {
            (Reference::Baseline { required: true, .. }, false) => Ok(Ending::Refused(request.no_baseline())),
            _ => Engine::new(request.machine, request.options, &mut arms, &mut tally, &mut folder, events)
                .and_then(Engine::run),
        };
        let ending = ending.or_else(|error| {
            if error.exit == Exit::Machine { Ok(Ending::Broken(error.to_string())) } else { Err(error) }
        })?;
        let mut entry = Entry::Ended { ending, seconds: started.elapsed().as_secs_f64() };
        if let Err(error) = folder.append(&entry) {
            entry =
                Entry::Ended { ending: Ending::Broken(error.to_string()), seconds: started.elapsed().as_secs_f64() };
        }
        tally.apply(entry);
    }
    let mut report = journal::report(std::slice::from_mut(&mut tally));
    if request.options.trace {
        let deadline = request.options.time_limit.map(|limit| started + limit);
        capture::Capture { machine: request.machine, arms: &arms, folder: &path, deadline }.attach(&mut report, events);
    }
    if let Err(error) = keep_rows(&path, &arms[0], &report) {
        events(Event::Note(&error.to_string()));
    }
    Ok(Finished { folder: path, report, tally })
}

/// Starts the journal, or picks up the one that is there if it is of the same run.
fn open(folder: &mut Folder, header: Header, request: &Request) -> Result<Tally> {
    let Some((mut tally, bytes)) = (if request.resume { folder::read_journal(&folder.path)? } else { None }) else {
        folder.rewind(0)?;
        folder.append(&header)?;
        return Ok(Tally::new(header));
    };
    let unverified = request.options.verify
        && tally.is_complete()
        && tally.verified.len() + tally.errors.len() < tally.samples.len();
    let unfit = [(matches!(tally.ending, Some(Ending::Refused(_))), "no baseline"), (unverified, "no --verify")];
    let unfit = unfit.into_iter().find_map(|(applies, what)| applies.then(|| what.to_owned()));
    if let Some(what) = unfit.or_else(|| tally.header.unlike_resumed(&header).map(|what| format!("another {what}"))) {
        return Err(Error::input(format!("the run in this folder had {what}"))
            .in_file(&folder.path)
            .help("repeat its command, or start afresh without --resume"));
    }
    folder.rewind(bytes)?;
    if !tally.is_complete() {
        folder.append(&Entry::Resumed)?;
        tally.apply(Entry::Resumed);
    }
    Ok(tally)
}

const EMPTY_USER_DB: &str = " MIOPEN_USER_DB_PATH=$(mktemp -d)";

/// The shell text that has a driver read the rows which are kept in a run's folder.
fn rows_setting(folder: &Path) -> String {
    let rows = std::path::absolute(folder).unwrap_or(folder.to_owned()).join(folder::DATABASE);
    format!("MIOPEN_SYSTEM_DB_PATH={}", shell_words::quote(&rows.to_string_lossy()))
}

/// The shell text around a problem's arguments that launches it as the run did.
fn reproduction(driver: &Driver, folder: &Path) -> [String; 2] {
    let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let mut before = vec![rows_setting(folder) + EMPTY_USER_DB];
    before.extend(driver.variables.iter().map(|(name, value)| format!("{name}={}", shell_words::quote(value))));
    before.extend([quoted(&driver.program)].into_iter().chain(driver.is_cpu.then(|| cpu::COMMAND.to_owned())));
    [before.join(" "), format!("-t 1 -i {} -V 0", driver.iterations)]
}

/// Writes the rows that the reproducing commands read.
fn keep_rows(folder: &Path, arm: &Arm, report: &Report) -> Result<()> {
    let needed = report.problems.iter().filter(|problem| problem.reproduce.is_some());
    let mut databases = needed.map(|problem| arm.stage.system_db(&problem.command.shape));
    let Some(mut all) = databases.next() else { return Ok(()) };
    databases.for_each(|more| all.rows.overlay(&more.rows));
    let file = |ending: &str| folder.join(folder::DATABASE).join(format!("{}.{ending}", all.base));
    files::write(&file("HIP.fdb.txt"), text_of(&all.rows.find))?;
    files::write(&file("db.txt"), text_of(&all.rows.perf))
}
