//! Tuning sessions: plan the jobs, run the open ones on every GPU, and save each result as it comes.

pub mod share;
mod worker;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::digest::sha256;
use crate::error::{Error, Result};
use crate::problem::Problem;
use crate::run::{Event, Events, Golden, Machine, Stage};
use crate::store::Store;
use crate::suite::{Partition, Suite};
use crate::tuningdb::session::{self, Job, JobResult, Mode, Session};
use crate::tuningdb::{Rows, record};

/// What the user asks of a session.
#[derive(Clone, Debug, Default)]
pub struct Request<'a> {
    pub label: String,
    pub suites: Vec<&'a Suite>,
    pub mode: Mode,
    pub solvers: BTreeSet<String>,
    pub families: BTreeSet<String>,
    /// Only the problems that no database has.
    pub missing: bool,
    pub tags: Vec<String>,
    pub framework: Option<String>,
    pub partition: Option<Partition>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Limits {
    /// For one launch.
    pub timeout: Duration,
    pub retries: u32,
    /// No job starts after this long. One that is running may finish, since hours may have gone into it.
    pub budget: Option<Duration>,
}

/// All that a node needs to run some of a session's jobs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub session: Session,
    /// Costliest first.
    pub jobs: Vec<Job>,
    /// Golden's rows, whose parameters are the ones in use.
    pub golden: Rows,
    pub limits: Limits,
}

/// A finished job, with the kernel db of its winner.
#[derive(Clone, Debug)]
pub struct Harvest {
    pub job: String,
    pub result: JobResult,
    pub kernels: Option<Vec<u8>>,
}

/// Every job that the request means on this machine, finished or not. It needs no store.
pub fn survey(request: &Request, machine: &Machine, golden: &Golden) -> Result<Plan> {
    let Machine { target, base, driver, .. } = machine;
    let problems = request.suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem);
    let stage = Stage::new(driver.system_db.as_deref(), base, &golden.rows, problems)?;
    let known_ms = |problem: &Problem| {
        let rows = stage.system_db(&problem.shape).rows;
        record::ranked(rows.find.get(&problem.key()?)?)
            .into_iter()
            .find(record::Timed::is_measured)
            .map(|entry| entry.ms)
    };
    let mut asked = session::plan(&request.suites, &request.tags, request.framework.as_deref(), known_ms);
    if asked.is_empty() {
        return Err(
            Error::input("the selected suites hold no convolution").help("batch norm has no find-db, and is not tuned")
        );
    }
    asked.retain(|job| !request.missing || stage.lacks(&job.command));
    let session = Session {
        label: request.label.clone(),
        target: target.to_owned(),
        created: jiff::Timestamp::now().as_second(),
        miopen: driver.version.clone(),
        rocm: driver.rocm_version.clone(),
        golden: golden.version,
        mode: request.mode,
        solvers: request.solvers.clone(),
        families: request.families.clone(),
    };
    Ok(Plan { session, jobs: asked, golden: golden.rows.clone(), limits: request.limits })
}

/// Records a survey's session, or finds it again, and keeps the jobs that are still open. It needs no GPU.
pub fn enter(store: &Store, survey: Plan, partition: Option<Partition>) -> Result<Plan> {
    let Plan { session, jobs: asked, golden, limits } = survey;
    let session = store.open_session(&session, &asked)?;
    let asked: BTreeSet<&Problem> = asked.iter().map(|job| &job.command).collect();
    let mut jobs = store.jobs(&session)?;
    jobs.retain(|job| asked.contains(&job.command));
    // Shared out before the finished ones are dropped, so that nodes which start at different times agree.
    let jobs = share::of(jobs, partition).into_iter().filter(Job::is_open).collect();
    Ok(Plan { session, jobs, golden, limits })
}

/// Runs or resumes a session on this machine. Results that the store cannot take wait in a folder, for the end
/// of this run or the start of the next.
pub fn run(store: &Store, machine: &Machine, request: &Request, golden: &Golden, events: Events) -> Result<Session> {
    let mut plan = enter(store, survey(request, machine, golden)?, request.partition)?;
    let spool = spool_of(&machine.setup.state, &plan.session);
    let gathered = share::gather(&spool, store, &plan.session)?;
    plan.jobs.retain(|job| !gathered.contains(&job.id()));
    let mut spooled = false;
    let mut save = |harvest: &Harvest, events: Events| {
        let Err(error) = harvest.store_in(store, &plan.session) else { return Ok(()) };
        if !std::mem::replace(&mut spooled, true) {
            events(Event::Note(&format!("{}; results wait in {}", error.cause, spool.display())));
        }
        share::keep(&spool, harvest)
    };
    let worked = worker::work(machine, &plan, &mut save, events);
    share::gather(&spool, store, &plan.session).map_err(|error| {
        error.help(format!("the results are kept in {}, and the same command stores them", spool.display()))
    })?;
    worked.map(|()| plan.session)
}

impl Harvest {
    fn store_in(&self, store: &Store, session: &Session) -> Result<()> {
        store.finish_job(session, &self.job, &self.result, self.kernels.as_deref()).map(drop)
    }
}

/// A session's own folder. Labels are free text, so they do not name it.
pub fn spool_of(state: &Path, session: &Session) -> PathBuf {
    let identity = format!("{}\n{}\n{}", session.target, session.label, session.created);
    state.join("sessions").join(&sha256(identity)[..16])
}
