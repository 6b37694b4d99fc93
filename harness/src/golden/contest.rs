//! Times each changed key against what is in use, in pairs of launches on one card, and verifies the winners.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::evidence::{KeyEvidence, Reason};
use crate::driver::{Fault, Outcome, Pool, Task, Timing};
use crate::error::{Error, Result};
use crate::outcome::Change;
use crate::policy::Policy;
use crate::problem::{Direction, Problem, Shape};
use crate::run::{Arm, Event, Events, Machine};
use crate::tuningdb::Rows;
use crate::tuningdb::change::{Group, Member};
use crate::tuningdb::trial::{self, Bar, Entrant, Finding, Pair};
use crate::{gate, interrupt};

/// Further launches of a problem whose launch failed.
const RETRIES: u32 = 2;
/// A reference convolution is far slower than the one that it checks.
const VERIFYING_TIMEOUTS: u32 = 10;
/// How the detail starts if it is what is in use that fails.
pub const OLD_FAILED: &str = "with the old entry";
const VERIFIED_SUBJECTS: [&str; 3] =
    ["Forward Convolution", "Backward Convolution Data", "Backward Convolution Weights"];

/// Launches of one shape: one for each arm, in a random order.
struct Heat<'a> {
    shape: &'a Shape,
    directions: Vec<Direction>,
    order: Vec<usize>,
    failures: u32,
}

/// By shape and direction: a timing for each arm, or why there is none.
type Results<'a> = BTreeMap<(&'a Shape, Direction), std::result::Result<Vec<Timing>, (Reason, String)>>;

struct Entry<'a> {
    group: &'a Group,
    member: &'a Member,
    evidence: KeyEvidence,
}

pub struct Judged {
    pub group: Group,
    pub member: Member,
    pub evidence: KeyEvidence,
}

struct Contest<'a> {
    machine: &'a Machine,
    policy: &'a Policy,
    /// Golden's rows, and the baseline's rankings for the keys that no database has.
    in_use: (&'a Rows, &'a Rows),
    pool: Pool<Heat<'a>>,
    entries: Vec<Entry<'a>>,
    refused: BTreeSet<usize>,
    launches: u64,
}

/// Each member with its group and its evidence, and the launches that it took.
pub fn hold(
    machine: &Machine,
    policy: &Policy,
    in_use: (&Rows, &Rows),
    groups: &[Group],
    events: Events,
) -> Result<(Vec<Judged>, u64)> {
    let (first, launches) = judge(machine, policy, in_use, groups, events)?;
    let (mut settled, mut untuned) = (Vec::new(), Vec::new());
    for judged in first {
        let on_time_alone = judged.evidence.reason >= Reason::Slower;
        match judged.group.untuned(&judged.member).filter(|_| on_time_alone) {
            Some(group) => untuned.push(group),
            None => settled.push(judged),
        }
    }
    let (mut second, more) = judge(machine, policy, in_use, &untuned, events)?;
    second.iter_mut().for_each(|judged| judged.evidence.group += groups.len());
    settled.append(&mut second);
    Ok((settled, launches + more))
}

fn judge(
    machine: &Machine,
    policy: &Policy,
    in_use: (&Rows, &Rows),
    groups: &[Group],
    events: Events,
) -> Result<(Vec<Judged>, u64)> {
    if groups.is_empty() {
        return Ok(Default::default());
    }
    let entries = groups.iter().enumerate().flat_map(|(number, group)| {
        group.members.iter().map(move |member| Entry { group, member, evidence: blank_evidence(number, group, member) })
    });
    let pool = machine.pool(None)?;
    let mut contest =
        Contest { machine, policy, in_use, pool, entries: entries.collect(), refused: BTreeSet::new(), launches: 0 };
    for at in contest.alive(|entry| entry.member.problem.is_none()) {
        contest.refuse(at, Reason::DriverFailed, Some("the driver has no command for this key".to_owned()));
    }
    let mut proposed = Rows::default();
    groups.iter().for_each(|group| proposed.overlay(&group.rows()));
    let candidate = contest.arm(&proposed)?;
    contest.against_today(&candidate, events)?;
    contest.against_rivals(&candidate, events)?;
    contest.verify(&candidate, events)?;
    let conclude = |Entry { group, member, mut evidence }| {
        if contest.refused.contains(&evidence.group) && evidence.reason.accepts() {
            evidence.reason = Reason::SharedRow;
        }
        evidence.accepted = evidence.reason.accepts();
        Judged { group: group.clone(), member: member.clone(), evidence }
    };
    Ok((contest.entries.into_iter().map(conclude).collect(), contest.launches))
}

fn blank_evidence(number: usize, group: &Group, member: &Member) -> KeyEvidence {
    KeyEvidence {
        key: member.key.clone(),
        command: member.problem.clone(),
        role: member.role,
        group: number,
        accepted: false,
        reason: if group.must_win(member) { Reason::Faster } else { Reason::NotSlower },
        detail: None,
        verified: false,
        old_solver: None,
        new_solver: member.solver().map(str::to_owned),
        old_ms: None,
        new_ms: None,
        change: None,
        pairs_ms: Vec::new(),
        level_shift: 0.0,
    }
}

impl<'a> Contest<'a> {
    /// What is in use, with `top` laid over it.
    fn arm(&self, top: &Rows) -> Result<Arm> {
        let mut rows = self.in_use.0.clone();
        rows.overlay(top);
        let problems = self.entries.iter().filter_map(|entry| entry.member.problem.as_ref());
        let mut arm = Arm::new(&self.machine.driver, &self.machine.base, &rows, problems)?;
        arm.stage.carry(self.in_use.1);
        Ok(arm)
    }

    fn is_alive(&self, at: usize) -> bool {
        !self.refused.contains(&self.entries[at].evidence.group)
    }

    fn alive(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<usize> {
        (0..self.entries.len()).filter(|&at| self.is_alive(at) && wanted(&self.entries[at])).collect()
    }

    fn refuse(&mut self, at: usize, reason: Reason, detail: Option<String>) {
        let evidence = &mut self.entries[at].evidence;
        (evidence.reason, evidence.detail) = (reason, detail);
        self.refused.insert(evidence.group);
    }

    fn against_today(&mut self, candidate: &Arm, events: Events) -> Result<()> {
        let field = self.alive(|_| true);
        let entrants = self.trial(&field, [&self.arm(&Rows::default())?, candidate], None, events)?;
        for (at, entrant) in field.into_iter().zip(entrants).filter(|(_, entrant)| !entrant.pairs.is_empty()) {
            let median =
                |side: fn(&Pair) -> f64| Some(gate::median(&mut entrant.pairs.iter().map(side).collect::<Vec<_>>()));
            let evidence = &mut self.entries[at].evidence;
            (evidence.old_ms, evidence.new_ms) = (median(|pair| pair.old_ms), median(|pair| pair.new_ms));
            evidence.pairs_ms = entrant.pairs.iter().map(|pair| [pair.old_ms, pair.new_ms]).collect();
            let differs = entrant.pairs.len() > 1 && entrant.finding != Finding::Identical;
            evidence.change = differs.then(|| Change::from_log(entrant.mean, entrant.standard_error.powi(2)));
            evidence.level_shift = entrant.level_shift();
        }
        Ok(())
    }

    /// A row for a new key fixes a choice that MIOpen has so far made afresh, so it must hold against each close rival.
    fn against_rivals(&mut self, candidate: &Arm, events: Events) -> Result<()> {
        for nth in 0.. {
            let field = self.alive(|entry| entry.member.rival(nth).is_some());
            if field.is_empty() {
                break;
            }
            let members = field.iter().map(|&at| self.entries[at].member);
            let find = members.filter_map(|member| Some((member.key.clone(), member.rival(nth)?))).collect();
            self.trial(
                &field,
                [&self.arm(&Rows { find, ..Rows::default() })?, candidate],
                Some("a close runner-up"),
                events,
            )?;
        }
        Ok(())
    }

    /// Times `field` in rounds until each is decided, and refuses those that miss their bar. `arms` are old and new.
    fn trial(
        &mut self,
        field: &[usize],
        arms: [&Arm; 2],
        opponent: Option<&str>,
        events: Events,
    ) -> Result<Vec<Entrant>> {
        let entrant = |&at: &usize| {
            let Entry { group, member: member @ Member { problem, .. }, .. } = self.entries[at];
            let (target, policy) = (&self.machine.target, self.policy);
            let threshold =
                problem.as_ref().map_or(policy.of_target(target), |problem| policy.of_problem(target, &[], problem));
            Entrant::new(
                if opponent.is_none() && group.must_win(member) { Bar::Faster } else { Bar::NotSlower },
                threshold.log(),
            )
        };
        let mut entrants: Vec<Entrant> = field.iter().map(entrant).collect();
        loop {
            let is_open = |&seat: &usize| entrants[seat].finding == Finding::Open && self.is_alive(field[seat]);
            let open: Vec<usize> = (0..field.len()).filter(is_open).collect();
            if open.is_empty() {
                return Ok(entrants);
            }
            let round: Vec<usize> = open.iter().map(|&seat| field[seat]).collect();
            for (&seat, timings) in open.iter().zip(self.round(&round, Task::Time, &arms, events)?) {
                let (Some([old, new]), entry) = (timings.as_deref(), &mut self.entries[field[seat]]) else { continue };
                let identical =
                    old.solver == new.solver && new.solver.as_ref().is_some_and(|solver| !entry.group.retunes(solver));
                entrants[seat].pairs.push(Pair { old_ms: old.ms, new_ms: new.ms, identical });
                if opponent.is_none() {
                    (entry.evidence.old_solver, entry.evidence.new_solver) = (old.solver.clone(), new.solver.clone());
                }
            }
            trial::judge(&mut entrants);
            for seat in open {
                let reason = match (entrants[seat].finding, entrants[seat].bar) {
                    (Finding::Open | Finding::Cleared, _) | (Finding::Identical, Bar::NotSlower) => continue,
                    (Finding::Identical, Bar::Faster) => Reason::AlreadyInUse,
                    (Finding::Slower, _) => Reason::Slower,
                    (Finding::NoGain, _) => Reason::NoGain,
                    (Finding::Unproven, _) => Reason::Unproven,
                };
                if self.entries[field[seat]].evidence.reason.accepts() {
                    self.refuse(field[seat], reason, opponent.map(|opponent| format!("against {opponent}")));
                }
            }
        }
    }

    fn verify(&mut self, candidate: &Arm, events: Events) -> Result<()> {
        let field = self.alive(|_| true);
        for (&at, timings) in field.iter().zip(self.round(&field, Task::Verify, &[candidate], events)?) {
            self.entries[at].evidence.verified = timings.is_some();
        }
        Ok(())
    }

    /// A timing from each arm for each of `field`, or `None` for one that is refused for it. The last arm is the candidate.
    fn round(
        &mut self,
        field: &[usize],
        task: Task,
        arms: &[&Arm],
        events: Events,
    ) -> Result<Vec<Option<Vec<Timing>>>> {
        let problems: Vec<&'a Problem> =
            field.iter().filter_map(|&at| self.entries[at].member.problem.as_ref()).collect();
        let results = self.launch_all(&problems, task, arms, events)?;
        let settle = |(&at, problem): (&usize, &Problem)| {
            let expected = self.entries[at].member.solver();
            let result = results.get(&(&problem.shape, problem.direction))?.clone().and_then(|timings| {
                match timings.last().and_then(|new| new.solver.as_deref()) {
                    ran if expected.is_none() || ran == expected => Ok(timings),
                    ran => {
                        Err((Reason::NotSelected, format!("it ran {}", ran.unwrap_or("a solver that it did not name"))))
                    }
                }
            });
            result.map_err(|(reason, detail)| self.refuse(at, reason, Some(detail))).ok()
        };
        Ok(field.iter().zip(problems).map(settle).collect())
    }

    fn launch_all(
        &mut self,
        problems: &[&'a Problem],
        task: Task,
        arms: &[&Arm],
        events: Events,
    ) -> Result<Results<'a>> {
        let (mut queue, mut results) = (heats(problems, arms.len()), Results::new());
        let (phase, timeouts) = if task == Task::Verify { ("verifying", VERIFYING_TIMEOUTS) } else { ("comparing", 1) };
        loop {
            for gpu in self.pool.idle().collect::<Vec<_>>() {
                let Some(mut heat) = queue.pop_front() else { break };
                fastrand::shuffle(&mut heat.order);
                let launch = |&arm: &usize| {
                    arms[arm].launch(task, heat.shape, &heat.directions, self.machine.setup.timeout * timeouts)
                };
                let launches = heat.order.iter().map(launch).collect();
                self.pool.submit(gpu, heat, launches);
            }
            let Some((_, heat, outcomes)) = self.pool.next() else { return Ok(results) };
            self.launches += outcomes.len() as u64;
            queue.extend(settle(heat, &outcomes, &mut results)?);
            let expected = self.launches + (queue.len() * arms.len()) as u64;
            events(Event::Progress { phase, done: self.launches, expected });
        }
    }
}

fn heats<'a>(problems: &[&'a Problem], arms: usize) -> VecDeque<Heat<'a>> {
    let mut shapes: BTreeMap<&Shape, BTreeSet<Direction>> = BTreeMap::new();
    problems.iter().for_each(|problem| _ = shapes.entry(&problem.shape).or_default().insert(problem.direction));
    let heat = |(shape, directions)| Heat {
        shape,
        directions: Vec::from_iter(directions),
        order: (0..arms).collect(),
        failures: 0,
    };
    let mut all: Vec<Heat> = shapes.into_iter().map(heat).collect();
    fastrand::shuffle(&mut all);
    all.into()
}

/// Records a heat's results, and returns what must be launched again. A wrong result gets no second chance.
fn settle<'a>(heat: Heat<'a>, outcomes: &[Outcome], results: &mut Results<'a>) -> Result<Vec<Heat<'a>>> {
    let mut by_arm: Vec<(usize, &Outcome)> = heat.order.iter().copied().zip(outcomes).collect();
    by_arm.sort_by_key(|(arm, _)| *arm);
    let (arm, log, cause) =
        match by_arm.iter().find_map(|(arm, outcome)| Some((*arm, &outcome.log, outcome.fault.as_ref()?))) {
            _ if interrupt::requested() => {
                return Err(Error::machine("the promotion was interrupted, and golden is as it was"));
            }
            Some((_, _, Fault::Cancelled)) => {
                return Err(Error::machine("a launch was cancelled, and golden is as it was"));
            }
            Some((_, _, Fault::Machine(cause))) => return Err(Error::machine(cause)),
            Some((arm, log, Fault::Driver(cause))) => (arm, log, cause),
            None => {
                for (at, &direction) in heat.directions.iter().enumerate() {
                    results.insert(
                        (heat.shape, direction),
                        Ok(by_arm.iter().map(|(_, outcome)| outcome.timings[at].clone()).collect()),
                    );
                }
                return Ok(Vec::new());
            }
        };
    let (mut again, alone) = (Vec::new(), heat.directions.len() == 1);
    for &direction in &heat.directions {
        let verdict = |line: &str| Some(line.strip_prefix(VERIFIED_SUBJECTS[direction as usize])?.to_uppercase());
        if let Some(line) = log.lines().find(|line| verdict(line).is_some_and(|rest| rest.starts_with(" FAILED"))) {
            results.insert((heat.shape, direction), Err((Reason::FailedVerification, line.to_owned())));
        } else if alone && heat.failures == RETRIES {
            let side = if arm + 1 < outcomes.len() { OLD_FAILED } else { "with the new entry" };
            results.insert((heat.shape, direction), Err((Reason::DriverFailed, format!("{side}, {cause}"))));
        } else {
            // A crash says little about which direction caused it, so a launch of several counts against none.
            let failures = heat.failures + u32::from(alone);
            again.push(Heat { shape: heat.shape, directions: vec![direction], order: heat.order.clone(), failures });
        }
    }
    Ok(again)
}
