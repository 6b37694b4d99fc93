//! Keeps the GPUs busy with what the gate asks for, and writes each result to the journal before using it.

mod faults;

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::folder::Folder;
use super::health::Health;
use super::stage::Wrote;
use super::{Arm, Event, Events, Machine, Options, Tune};
use crate::driver::{Fault, Launch, Outcome, Pool, Task};
use crate::error::{Error, Result};
use crate::gate::State;
use crate::interrupt;
use crate::journal::{Adoption, Ending, Entry, Launched, Tally, Time};
use crate::problem::{Direction, Problem};

/// Launches of one shape: one for each of `arms`, in that order.
#[derive(Clone, Debug)]
pub struct Job {
    task: Task,
    shape: usize,
    cases: Vec<usize>,
    arms: Vec<usize>,
    /// How often it has failed with these very problems, and where it did last.
    failures: u32,
    failed_on: Option<usize>,
}

pub struct Engine<'a> {
    machine: &'a Machine,
    options: &'a Options,
    arms: &'a mut [Arm],
    tally: &'a mut Tally,
    folder: &'a mut Folder,
    events: Events<'a>,
    pool: Pool<Job>,
    deadline: Option<Instant>,
    queue: VecDeque<Job>,
    health: Vec<Health>,
    /// The problem that was timed last, which any working GPU can time too.
    known_good: Option<usize>,
    announced: BTreeSet<usize>,
    /// Launches so far when the end was last estimated, and the estimate.
    estimate: (u64, u64),
    random: fastrand::Rng,
}

impl<'a> Engine<'a> {
    pub fn new(
        machine: &'a Machine,
        options: &'a Options,
        arms: &'a mut [Arm],
        tally: &'a mut Tally,
        folder: &'a mut Folder,
        events: Events<'a>,
    ) -> Result<Self> {
        let deadline = options.time_limit.map(|limit| Instant::now() + limit);
        Ok(Self {
            pool: machine.pool(deadline)?,
            health: vec![Health::default(); machine.gpus.len()],
            machine,
            options,
            arms,
            tally,
            folder,
            events,
            deadline,
            queue: VecDeque::new(),
            known_good: None,
            announced: BTreeSet::new(),
            estimate: (0, 0),
            random: machine.setup.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
        })
    }

    /// Tunes, verifies if asked to, and times until the gate wants no more.
    pub fn run(mut self) -> Result<Ending> {
        self.tune()?;
        if self.options.verify {
            let unverified = |engine: &Self, case: usize| !engine.tally.verified.contains(&case);
            self.queue = self.jobs(Task::Verify, 0, unverified);
            self.work("verifying", |_| false)?;
        }
        loop {
            // Before the first verdict and the first red, the launches in flight finish and the GPUs are compared.
            let milestone = |engine: &Self| (engine.tally.gate.is_calibrated(), engine.tally.gate.failures() > 0);
            let reached = milestone(&self);
            self.work("timing", |engine| milestone(engine) == reached && !engine.fails_fast())?;
            if let Some(ending) = self.cut_short() {
                return Ok(if self.tally.gate.is_complete() { Ending::Complete } else { ending });
            }
            if self.set_slow_gpus_aside()? {
                continue;
            }
            self.announce(0..self.tally.samples.len());
            if self.tally.gate.is_complete() {
                return Ok(Ending::Complete);
            }
            if self.fails_fast() {
                return Ok(Ending::FailedFast);
            }
        }
    }

    fn fails_fast(&self) -> bool {
        self.options.fail_fast && self.tally.is_red()
    }

    fn cut_short(&self) -> Option<Ending> {
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        interrupt::requested().then_some(Ending::Interrupted).or(late.then_some(Ending::OutOfTime))
    }

    /// Tunes the build under test and then the other, which fills its gaps alike so that luck cannot part them.
    fn tune(&mut self) -> Result<()> {
        let task = if self.options.tune == Tune::Search { Task::Search } else { Task::Find };
        for (shape, adoption) in self.tally.adoptions.clone() {
            self.adopt(shape, &adoption)?;
        }
        for arm in 0..self.arms.len() {
            let done: BTreeSet<usize> =
                self.tally.adoptions.iter().filter(|(_, done)| done.arm == arm).map(|(shape, _)| *shape).collect();
            self.queue = self.jobs(task, arm, |engine, case| {
                let problem = engine.problem(case);
                !done.contains(&engine.tally.header.design.cases[case].shape)
                    && match engine.options.tune {
                        Tune::Off => false,
                        Tune::Missing => engine.arms[arm].stage.lacks(problem),
                        Tune::Find | Tune::Search => problem.key().is_some(),
                    }
            });
            self.work("tuning", |_| false)?;
            self.arms[arm].stage.seal(task == Task::Search)?;
        }
        Ok(())
    }

    fn adopt(&mut self, shape: usize, adoption: &Adoption) -> Result<()> {
        let Some(case) = self.tally.gate.live_members(shape).next() else { return Ok(()) };
        self.arms[adoption.arm].stage.adopt(&self.tally.header.problems[case].command.shape, adoption)?;
        if adoption.fills_gap {
            self.arms.iter_mut().skip(adoption.arm + 1).for_each(|later| later.stage.carry(&adoption.rows));
        }
        Ok(())
    }

    fn problem(&self, case: usize) -> &Problem {
        &self.tally.header.problems[case].command
    }

    /// A job for each shape that has problems for which `wanted` holds.
    fn jobs(&self, task: Task, arm: usize, wanted: impl Fn(&Self, usize) -> bool) -> VecDeque<Job> {
        let job = |shape| {
            let cases = self.tally.gate.live_members(shape).filter(|&case| wanted(self, case)).collect();
            Job { task, shape, cases, arms: vec![arm], failures: 0, failed_on: None }
        };
        (0..self.tally.gate.shapes()).map(job).filter(|job| !job.cases.is_empty()).collect()
    }

    /// Works off the queue, and asks the gate for rounds as long as `timing` holds.
    fn work(&mut self, phase: &'static str, timing: impl Fn(&Self) -> bool) -> Result<()> {
        loop {
            let timing = timing(self);
            if !timing {
                self.queue.retain(|job| job.task != Task::Time || job.failed_on.is_some());
            }
            if self.cut_short().is_none() {
                self.dispatch(timing)?;
            }
            let Some((gpu, job, outcomes)) = self.pool.next() else { return Ok(()) };
            self.settle(gpu, job, &outcomes)?;
            self.report_progress(phase);
        }
    }

    fn healthy(&self) -> impl Iterator<Item = usize> {
        (0..self.machine.gpus.len()).filter(|&gpu| !self.tally.set_aside.contains_key(&self.machine.gpus[gpu].card))
    }

    fn dispatch(&mut self, timing: bool) -> Result<()> {
        let healthy: Vec<usize> = self.healthy().collect();
        if healthy.is_empty() {
            let why: Vec<String> = self.tally.set_aside.iter().map(|(card, why)| format!("{card}: {why}")).collect();
            return Err(Error::machine(format!("no healthy GPU is left ({})", why.join("; "))));
        }
        loop {
            let mut idle: Vec<usize> = self.pool.idle().filter(|gpu| healthy.contains(gpu)).collect();
            if self.queue.is_empty() && timing && !idle.is_empty() {
                self.queue_round();
            }
            let suits = |job: &Job, gpu: usize| job.failed_on != Some(gpu) || healthy.len() == 1;
            let ready = self.queue.iter().position(|job| idle.iter().any(|&gpu| suits(job, gpu)));
            let Some(mut job) = ready.and_then(|at| self.queue.remove(at)) else { return Ok(()) };
            // A shape moves from card to card, so that one card's quirk cannot cover all its samples.
            self.random.shuffle(&mut idle);
            let uses = |gpu: &usize| {
                let on_it = |card: usize| self.tally.cards[card] == self.machine.gpus[*gpu].card;
                self.tally.samples[job.cases[0]].iter().filter(|sample| on_it(sample.card)).count()
            };
            let Some(gpu) = idle.into_iter().filter(|&gpu| suits(&job, gpu)).min_by_key(uses) else { return Ok(()) };
            self.random.shuffle(&mut job.arms);
            let launches = job.arms.iter().map(|&arm| self.launch(job.task, &job.cases, arm)).collect();
            self.pool.submit(gpu, job, launches);
        }
    }

    fn queue_round(&mut self) {
        let busy: Vec<usize> = self.pool.jobs().map(|job| job.shape).collect();
        let gate = &self.tally.gate;
        self.queue.extend(gate.round(&busy, &mut self.random).into_iter().map(|shape| Job {
            task: Task::Time,
            shape,
            cases: gate.live_members(shape).collect(),
            arms: (0..self.arms.len()).collect(),
            failures: 0,
            failed_on: None,
        }));
    }

    fn launch(&self, task: Task, cases: &[usize], arm: usize) -> Launch {
        let directions: Vec<Direction> = cases.iter().map(|&case| self.problem(case).direction).collect();
        let timeout: Duration =
            if task == Task::Search { self.options.tune_timeout } else { self.machine.setup.timeout };
        self.arms[arm].launch(task, &self.problem(cases[0]).shape, &directions, timeout)
    }

    fn record(&mut self, entry: Entry) -> Result<()> {
        self.folder.append(&entry)?;
        self.tally.apply(entry);
        Ok(())
    }

    fn record_launches(
        &mut self,
        gpu: usize,
        shape: Option<usize>,
        outcomes: &[Outcome],
        result: Launched,
    ) -> Result<()> {
        let (card, seconds) =
            (self.machine.gpus[gpu].card.clone(), outcomes.iter().map(|outcome| outcome.seconds).sum());
        self.record(Entry::Launched { shape, card, launches: outcomes.len() as u64, seconds, result })
    }

    /// Says something once, now and in the report.
    fn note(&mut self, note: String) -> Result<()> {
        if self.tally.notes.contains(&note) {
            return Ok(());
        }
        (self.events)(Event::Note(&note));
        self.record(Entry::Note(note))
    }

    fn settle(&mut self, gpu: usize, job: Job, outcomes: &[Outcome]) -> Result<()> {
        // If both builds fail, the one under test answers for it.
        let mut by_arm: Vec<(usize, &Outcome)> = job.arms.iter().copied().zip(outcomes).collect();
        by_arm.sort_by_key(|&(arm, _)| arm);
        for (arm, outcome) in by_arm {
            match &outcome.fault {
                None => {}
                Some(Fault::Cancelled) => return Ok(()),
                Some(Fault::Machine(cause)) => return Err(Error::machine(cause)),
                Some(Fault::Driver(cause)) => {
                    return self.settle_failure(gpu, job, outcomes, (arm, cause, &outcome.log));
                }
            }
        }
        self.health[gpu].succeeded();
        self.known_good = job.cases.first().copied();
        let adoptions = self.adoptions(&job, outcomes)?;
        let result = match job.task {
            Task::Verify => Launched::Verified(job.cases.clone()),
            Task::Time if adoptions.is_empty() => Launched::Timed(times(&job, outcomes)),
            _ => Launched::Tuned(adoptions.clone()),
        };
        self.record_launches(gpu, Some(job.shape), outcomes, result)?;
        adoptions.iter().try_for_each(|adoption| self.adopt(job.shape, adoption))?;
        if !self.announced.is_empty() {
            self.announce(job.cases.into_iter());
        }
        Ok(())
    }

    /// What these launches add to the staged databases. A timing launch that adds anything is no sample.
    fn adoptions(&mut self, job: &Job, outcomes: &[Outcome]) -> Result<Vec<Adoption>> {
        let why = match (job.task, self.options.tune) {
            (Task::Verify, _) => return Ok(Vec::new()),
            (Task::Time, tune) => Wrote::Miss { freeze: tune != Tune::Off },
            (_, Tune::Missing) => Wrote::Gap,
            _ => Wrote::Retuned,
        };
        let shape = self.problem(job.cases[0]).shape.clone();
        let mut adoptions = Vec::new();
        for (outcome, &arm) in outcomes
            .iter()
            .zip(&job.arms)
            .filter(|(outcome, _)| job.task != Task::Time || !outcome.written.find.is_empty())
        {
            if let Some(name) =
                outcome.user_files.iter().find(|name| !name.starts_with(&format!("{}.", self.machine.base)))
            {
                self.note(format!(
                    "MIOpen wrote {name}, so it will not read golden or tuned rows, which are staged as {}.*",
                    self.machine.base
                ))?;
            }
            match self.arms[arm].stage.resolve(&shape, &outcome.written, why)? {
                Some(adoption) => adoptions.push(Adoption { arm, ..adoption }),
                None if job.task == Task::Time => self.note(
                    "some problems have no usable find-db row, so MIOpen ranks their solvers anew in each launch"
                        .to_owned(),
                )?,
                None => adoptions.push(Adoption { arm, ..Adoption::default() }),
            }
        }
        Ok(adoptions)
    }

    /// Reports those of `cases` that have just failed.
    fn announce(&mut self, cases: impl Iterator<Item = usize>) {
        for case in cases {
            let result = self.tally.gate.case(case);
            if result.state == State::Failed && self.announced.insert(case) {
                let problem = &self.tally.header.problems[case].command;
                (self.events)(Event::Regressed { problem, percent: 100.0 * result.delta.exp_m1() });
            }
        }
    }

    fn report_progress(&mut self, phase: &'static str) {
        let done = self.tally.launches;
        // Estimating reads every problem, so it is done about a hundred times a pass.
        if phase != "timing" || done >= self.estimate.0 + self.tally.gate.shapes() as u64 / 100 {
            let before_timing = if phase == "timing" { 0 } else { self.queue.len() };
            let timing = if phase == "timing" || self.estimate.1 == 0 {
                self.tally.gate.launches_ahead() * self.arms.len()
            } else {
                0
            };
            let expected = done + (before_timing + timing) as u64;
            self.estimate = (done, if timing > 0 || phase == "timing" { expected } else { self.estimate.1 });
        }
        (self.events)(Event::Progress { phase, done, expected: self.estimate.1.max(done) });
    }
}

/// The samples of a good timing job. Its outcomes hold one timing for each of its problems, in their order.
fn times(job: &Job, outcomes: &[Outcome]) -> Vec<Time> {
    let of_arm = |arm: usize| job.arms.iter().position(|&launched| launched == arm).map(|at| &outcomes[at].timings);
    let new = job.cases.iter().zip(of_arm(0).into_iter().flatten()).enumerate();
    new.map(|(at, (&case, timing))| Time {
        case,
        ms: timing.ms,
        solver: timing.solver.clone(),
        wall: timing.wall_ms.filter(|ms| ms.is_finite()).map(|ms| (ms, timing.solver_id)),
        old: of_arm(1).and_then(|old| old.get(at)).map(|old| (old.ms, old.solver.clone())),
    })
    .collect()
}
