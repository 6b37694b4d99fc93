//! Runs jobs with MIOpenDriver. All that a session asks of a way to run jobs is [`work`]: a plan in, harvests out.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use super::{Harvest, Plan};
use crate::driver::{Fault, Outcome, Pool, Task};
use crate::error::{Error, Result};
use crate::run::{Arm, Event, Events, Machine};
use crate::tuningdb::record;
use crate::tuningdb::session::{Job, JobResult, Mode, State, family_off};
use crate::{dbfile, files, interrupt};

/// Characters kept of a failed launch's output.
const LOG_TAIL: usize = 4000;
/// How MIOpen says that no solver applies.
const NO_SOLVER: &str = "No suitable algorithm was found";

pub type Save<'a> = &'a mut dyn FnMut(&Harvest, Events) -> Result<()>;

enum Step {
    Tune,
    /// MIOpen stores no ranking if it skipped a solver for lack of workspace, which GEMM needs most of.
    TuneWithoutGemm,
    /// A search compiles every candidate. One plain launch with an empty cache compiles only the winner.
    CollectKernels(JobResult),
}

struct Attempt<'a> {
    job: &'a Job,
    step: Step,
    failures: u32,
    failed_on: Option<usize>,
    seconds: f64,
}

struct Worker<'a> {
    machine: &'a Machine,
    plan: &'a Plan,
    arm: Arm,
    pool: Pool<Attempt<'a>>,
    queue: VecDeque<Attempt<'a>>,
    scratch: tempfile::TempDir,
}

/// Runs the plan's jobs until all have a result or the budget is spent.
pub fn work(machine: &Machine, plan: &Plan, save: Save, events: Events) -> Result<()> {
    let started = Instant::now();
    let mut worker = Worker {
        machine,
        plan,
        arm: Arm::new(&machine.driver, &machine.base, &plan.golden, plan.jobs.iter().map(|job| &job.command))?,
        pool: machine.pool(None)?,
        queue: plan
            .jobs
            .iter()
            .map(|job| Attempt { job, step: Step::Tune, failures: 0, failed_on: None, seconds: 0.0 })
            .collect(),
        scratch: tempfile::tempdir().map_err(|e| files::write_error(&std::env::temp_dir(), &e))?,
    };
    let mut done = 0;
    worker.dispatch()?;
    while let Some((gpu, attempt, outcomes)) = worker.pool.next() {
        let job = attempt.job;
        let harvest = worker.settle(gpu, attempt, &outcomes[0])?;
        if plan.limits.budget.is_some_and(|budget| started.elapsed() >= budget) {
            worker.queue.retain(|attempt| attempt.failures > 0);
        }
        worker.dispatch()?;
        let Some(harvest) = harvest else { continue };
        save(&harvest, events)?;
        if let (State::Failed, Some(why)) = (harvest.result.state, &harvest.result.error) {
            events(Event::GaveUp { problem: &job.command, why });
        }
        done += 1;
        events(Event::Progress { phase: "tuning", done, expected: plan.jobs.len() as u64 });
    }
    if interrupt::requested() {
        return Err(
            Error::machine("tuning was interrupted").help("finished jobs are saved, and the same command resumes")
        );
    }
    Ok(())
}

impl<'a> Worker<'a> {
    /// A retry goes to another GPU, so that one bad card cannot fail a job.
    fn dispatch(&mut self) -> Result<()> {
        for gpu in self.pool.idle().filter(|_| !interrupt::requested()).collect::<Vec<_>>() {
            let suits = |attempt: &Attempt| attempt.failed_on != Some(gpu) || self.machine.gpus.len() == 1;
            if let Some(attempt) = self.queue.iter().position(suits).and_then(|at| self.queue.remove(at)) {
                self.launch(gpu, attempt)?;
            }
        }
        Ok(())
    }

    fn folder(&self, gpu: usize, name: &str) -> PathBuf {
        self.scratch.path().join(format!("{gpu}-{name}"))
    }

    fn launch(&mut self, gpu: usize, attempt: Attempt<'a>) -> Result<()> {
        let session = &self.plan.session;
        // The candidates' kernels stay out of the cache that timing uses, but serve this GPU's later jobs.
        let (task, cache, emptied) = match (&attempt.step, session.mode) {
            (Step::CollectKernels(_), _) => (Task::Time, "winner", "winner"),
            (_, Mode::Find) => (Task::Find, "candidates", "user"),
            (_, Mode::Search) => (Task::Search, "candidates", "user"),
        };
        let _ = fs::remove_dir_all(self.folder(gpu, emptied));
        files::create_dir(&self.folder(gpu, emptied))?;
        let problem = &attempt.job.command;
        let mut launch = self.arm.launch(task, &problem.shape, &[problem.direction], self.plan.limits.timeout);
        let no_gemm = matches!(attempt.step, Step::TuneWithoutGemm).then(|| family_off("GEMM"));
        launch
            .variables
            .extend(session.variables().into_iter().chain(no_gemm).map(|(name, value)| (name, value.into())));
        launch.variables.push(("MIOPEN_USER_DB_PATH".to_owned(), self.folder(gpu, "user").into()));
        launch.variables.push(("MIOPEN_CUSTOM_CACHE_DIR".to_owned(), self.folder(gpu, cache).into()));
        self.pool.submit(gpu, attempt, vec![launch]);
        Ok(())
    }

    /// Starts the job's next step, or returns its harvest.
    fn settle(&mut self, gpu: usize, mut attempt: Attempt<'a>, outcome: &Outcome) -> Result<Option<Harvest>> {
        attempt.seconds += outcome.seconds;
        let mut kernels = None;
        let result = match (std::mem::replace(&mut attempt.step, Step::Tune), &outcome.fault) {
            // Kernels only save compiling, so a ranking is kept without them.
            (Step::CollectKernels(result), fault) => {
                let found = dbfile::read_user(&self.folder(gpu, "winner"))
                    .ok()
                    .filter(|found| fault.is_none() && !found.1.is_empty());
                kernels = found.map(|(_, kernels)| dbfile::kernels_to_bytes(&kernels)).transpose()?;
                result
            }
            (_, Some(Fault::Cancelled)) => return Ok(None),
            (_, Some(Fault::Machine(cause))) => return Err(Error::machine(cause)),
            (_, Some(Fault::Driver(_))) if self.plan.session.is_limited() && outcome.log.contains(NO_SOLVER) => {
                JobResult { state: State::NotApplicable, ..JobResult::default() }
            }
            (_, Some(Fault::Driver(cause))) => JobResult::failed(cause),
            (step, None) => match (step, self.ranking(gpu)) {
                (Step::Tune, None) => {
                    return self.launch(gpu, Attempt { step: Step::TuneWithoutGemm, ..attempt }).map(|()| None);
                }
                (_, None) => JobResult::failed("MIOpen stored no ranking with a usable time"),
                (_, Some(result)) if result.state == State::Done && self.has_compiled(gpu) => {
                    return self.launch(gpu, Attempt { step: Step::CollectKernels(result), ..attempt }).map(|()| None);
                }
                (_, Some(result)) => result,
            },
        };
        let failed = result.state == State::Failed;
        let timed_out = outcome.seconds >= self.plan.limits.timeout.as_secs_f64();
        if failed && !timed_out && attempt.failures < self.plan.limits.retries {
            self.queue.push_front(Attempt { failures: attempt.failures + 1, failed_on: Some(gpu), ..attempt });
            return Ok(None);
        }
        let log = failed.then(|| {
            outcome.log[outcome.log.floor_char_boundary(outcome.log.len().saturating_sub(LOG_TAIL))..].to_owned()
        });
        let result =
            JobResult { log, card: Some(self.machine.gpus[gpu].card.clone()), seconds: attempt.seconds, ..result };
        Ok(Some(Harvest { job: attempt.job.id(), result, kernels }))
    }

    /// What the launch left in its user database. Exit 0 does not prove that it left anything.
    fn ranking(&self, gpu: usize) -> Option<JobResult> {
        match dbfile::read_user(&self.folder(gpu, "user")) {
            Err(error) => Some(JobResult::failed(error.cause)),
            Ok((rows, _)) => {
                let is_usable = rows.find.values().any(|text| record::timed(text).any(|entry| entry.is_measured()));
                is_usable.then(|| JobResult::done(rows))
            }
        }
    }

    fn has_compiled(&self, gpu: usize) -> bool {
        let mut cached = fs::read_dir(self.folder(gpu, "candidates")).into_iter().flatten().flatten();
        cached.any(|entry| entry.path().extension().is_some_and(|ending| ending == "ukdb"))
    }
}
