//! What the engine does about failed launches and about GPUs that misbehave.

use std::time::Duration;

use super::{Engine, Job};
use crate::driver::{Fault, Launch, Outcome, Task};
use crate::error::{Error, Result};
use crate::journal::{Entry, Launched};
use crate::problem::Problem;
use crate::run::{Event, health};

const CANARY_TIMEOUT: Duration = Duration::from_secs(60);
/// Launches on each of two GPUs, to compare them.
const PROBE_PAIRS: usize = 6;
const MOST_PROBES: u32 = 2;

impl Engine<'_> {
    /// Retries a failed job elsewhere, one direction at a time, and gives up only on a GPU that is shown to work.
    pub(super) fn settle_failure(
        &mut self,
        gpu: usize,
        job: Job,
        outcomes: &[Outcome],
        (arm, cause, log): (usize, &str, &str),
    ) -> Result<()> {
        let why = if arm == 0 { cause.to_owned() } else { format!("in the reference build, {cause}") };
        let log = Some(self.folder.keep_log(self.tally.launches + 1, log)?);
        let failed = Launched::Failed { cases: job.cases.clone(), why: why.clone(), log: log.clone() };
        self.record_launches(gpu, Some(job.shape), outcomes, failed)?;
        self.health[gpu].failed(job.shape);
        let exhausted = job.cases.len() == 1 && job.failures >= self.options.retries;
        let peers = self.healthy().filter(|&peer| peer != gpu).map(|peer| &self.health[peer]);
        let flaky = self.health[gpu].is_flaky(peers);
        if flaky || (exhausted || self.health[gpu].is_doubtful()) && !self.works(gpu)? {
            self.queue.push_front(Job { failed_on: Some(gpu), ..job });
            return self.set_aside(gpu, format!("it keeps failing; the last time, {why}"));
        }
        if !exhausted {
            // A crash says little about which direction caused it, so a launch of several counts against none.
            let failures = if job.cases.len() == 1 { job.failures + 1 } else { 0 };
            for &case in &job.cases {
                self.queue.push_front(Job { cases: vec![case], failures, failed_on: Some(gpu), ..job.clone() });
            }
            return Ok(());
        }
        let (case, card) = (job.cases[0], self.machine.gpus[gpu].card.clone());
        let why = if matches!(job.task, Task::Find | Task::Search) { format!("while tuning, {why}") } else { why };
        (self.events)(Event::GaveUp { problem: &self.tally.header.problems[case].command, why: &why });
        self.record(Entry::GaveUp { case, card, why, log, reference: arm > 0 })
    }

    /// Whether an idle GPU can time anything at all, with either build. It has the benefit of the doubt if the run is ending.
    fn works(&mut self, gpu: usize) -> Result<bool> {
        let known_good = self.known_good.map(|case| Ok(self.problem(case).clone()));
        for problem in known_good.into_iter().chain(health::CANARIES.map(str::parse::<Problem>)) {
            let (problem, timeout) = (problem?, self.machine.setup.timeout.min(CANARY_TIMEOUT));
            for arm in 0..self.arms.len() {
                let launch = self.arms[arm].launch(Task::Time, &problem.shape, &[problem.direction], timeout);
                if !matches!(self.probe(gpu, launch)?.fault, Some(Fault::Driver(_))) {
                    self.health[gpu].succeeded();
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn probe(&mut self, gpu: usize, launch: Launch) -> Result<Outcome> {
        let outcome = self.pool.run(gpu, launch);
        match &outcome.fault {
            Some(Fault::Machine(cause)) => return Err(Error::machine(cause)),
            Some(Fault::Cancelled) => {}
            _ => self.record_launches(gpu, None, std::slice::from_ref(&outcome), Launched::Probed)?,
        }
        Ok(outcome)
    }

    fn set_aside(&mut self, gpu: usize, why: String) -> Result<()> {
        let card = self.machine.gpus[gpu].card.clone();
        (self.events)(Event::Note(&format!("setting GPU {card} aside: {why}")));
        self.announced.clear();
        self.record(Entry::SetAside { card, why })
    }

    /// With all GPUs idle, times the same shapes on each that looks slow and on a peer. Says whether any was set aside.
    pub(super) fn set_slow_gpus_aside(&mut self) -> Result<bool> {
        let card_of = |gpu: usize| self.tally.cards.iter().position(|card| *card == self.machine.gpus[gpu].card);
        let (gpus, cards): (Vec<usize>, Vec<usize>) =
            self.healthy().filter_map(|gpu| Some((gpu, card_of(gpu)?))).unzip();
        // Paired samples are differences on one card, so its speed cancels.
        if gpus.len() < 2 || self.arms.len() > 1 {
            return Ok(false);
        }
        let gpu_of = |card: usize| cards.iter().position(|&known| known == card).map(|at| gpus[at]);
        let before = self.tally.set_aside.len();
        for (suspect, peer) in
            health::suspects(self.tally, &cards).into_iter().filter_map(|(a, b)| gpu_of(a).zip(gpu_of(b)))
        {
            if self.health[suspect].probes < MOST_PROBES {
                self.health[suspect].probes += 1;
                if let Some(slowdown) = self.compare(suspect, peer)? {
                    self.set_aside(suspect, format!("it is {:.0}% slower than its peers", 100.0 * slowdown.exp_m1()))?;
                }
            }
        }
        Ok(self.tally.set_aside.len() > before)
    }

    fn compare(&mut self, suspect: usize, peer: usize) -> Result<Option<f64>> {
        let timed: Vec<usize> =
            (0..self.tally.samples.len()).filter(|case| !self.tally.errors.contains_key(case)).collect();
        let mut differences = Vec::new();
        for _ in 0..PROBE_PAIRS {
            let Some(&case) = self.random.choice(&timed) else { break };
            let launch = self.launch(Task::Time, &[case], 0);
            let (slow, usual) = (self.probe(suspect, launch.clone())?, self.probe(peer, launch)?);
            differences
                .extend(slow.timings.first().zip(usual.timings.first()).map(|(slow, usual)| (slow.ms / usual.ms).ln()));
        }
        Ok(health::confirmed_slowdown(differences, self.tally.header.design.threshold))
    }
}
