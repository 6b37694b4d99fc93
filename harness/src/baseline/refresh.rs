//! How a judged run from main changes the baseline.
//!
//! Levels move to absolute times and never by a run's own ratio, so two runs that were judged against the
//! same older baseline do not move a level twice.

use std::collections::{BTreeMap, BTreeSet};

use super::{Baseline, Decision, Measured, RESTART, Stage, rounded, tag};
use crate::error::{Error, Result};
use crate::gate::SUITE_PART;
use crate::outcome::Environment;
use crate::problem::Problem;
use crate::tuningdb::Rows;

/// One complete run, or one shard of it.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub run: Environment,
    pub problems: Vec<Judged>,
    pub suites: Vec<SuiteEvidence>,
    pub tuned: Rows,
}

#[derive(Clone, Debug)]
pub struct Judged {
    pub measured: Measured,
    pub finding: Finding,
    /// The level that it was compared with, and its time now without the run's drift.
    pub baseline_ms: f64,
    pub ms: f64,
    /// Whether `ms` rests on enough samples to become a level.
    pub confirmed: bool,
    /// As a ratio of times.
    pub threshold: f64,
    /// The identity of the waiver that covers it.
    pub waiver: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Uncompared,
    Unchanged,
    Improved,
    /// Slower, within its waiver.
    Waived,
    Regressed,
    /// The driver could not time it.
    Broken,
}

#[derive(Clone, Debug)]
pub struct SuiteEvidence {
    pub name: String,
    /// Indices into the evidence's problems.
    pub members: Vec<usize>,
    /// `Regressed` or `Waived` if it is slower as a whole.
    pub finding: Finding,
    /// Its time over the baseline's.
    pub factor: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Refreshed {
    pub already_held: bool,
    pub sampled: usize,
    pub adopted: usize,
    pub improved: usize,
    pub waived: usize,
    pub accepted: usize,
    /// Left alone, because they were not judged against today's level.
    pub unjudged: usize,
    /// The problems and suites that keep main red.
    pub red: BTreeSet<String>,
}

/// Which slowdowns are deliberate: those of the problems, or whole suites, whose name this accepts.
pub type Chosen<'a> = &'a dyn Fn(&str) -> bool;

impl Baseline {
    /// Takes in main's run. With `accept`, its chosen slowdowns become the new levels, for the reason given.
    /// `superseded` says that its commit is known to be an ancestor of the newest run's.
    pub fn refresh(
        &mut self,
        shards: &[Evidence],
        superseded: bool,
        accept: Option<(Chosen, &str)>,
        now: i64,
    ) -> Result<Refreshed> {
        let mut done = Refreshed {
            already_held: shards.iter().all(|shard| self.holds_run(&shard.run.id)),
            ..Refreshed::default()
        };
        if done.already_held && accept.is_none() {
            return Ok(Refreshed { red: self.still_red(shards), ..done });
        }
        if done.already_held && self.has_newer_samples(shards) {
            return Err(
                Error::input("a newer run of these problems has been refreshed since").help("accept main's newest run")
            );
        }
        if self.problems.is_empty()
            && shards.iter().flat_map(|it| &it.problems).any(|it| it.finding == Finding::Regressed)
        {
            return Err(Error::input("the run regressed against a baseline that is not here")
                .help("name that baseline's folder with --baselines"));
        }
        shards.iter().try_for_each(|shard| self.admit(&shard.run, superseded))?;
        if !self.problems.is_empty() {
            self.stage = Stage::Established;
        }
        let mut moved: BTreeMap<(&str, String), usize> = BTreeMap::new();
        for shard in shards {
            self.golden = shard.run.golden;
            for (key, row) in &shard.tuned.find {
                self.tuned.find.entry(key.clone()).or_insert_with(|| row.clone());
            }
            let whole = self.refresh_suites(shard, accept.map(|(chosen, _)| chosen), &mut done);
            let mut sampled = Vec::new();
            for (judged, whole) in shard.problems.iter().zip(whole) {
                let step = self.step_for(judged, whole, &shard.run);
                let why = match &step {
                    Step::Move(_, Why::Improvement) => Some(("improvement", "confirmed on main".to_owned())),
                    Step::Move(_, Why::Waiver) => judged.waiver.clone().map(|waiver| ("waiver", waiver)),
                    Step::Move(_, Why::Accepted) => accept.map(|(_, reason)| ("accept", reason.to_owned())),
                    _ => None,
                };
                why.into_iter().for_each(|why| *moved.entry(why).or_default() += 1);
                if self.take(step, judged, &mut done) {
                    sampled.push(judged.measured.clone());
                }
            }
            self.add_run(&shard.run, sampled);
        }
        // A waiver that was used is spent for all that it covered here, slower or not.
        for judged in shards.iter().flat_map(|shard| &shard.problems) {
            let used = judged.waiver.as_ref().filter(|&waiver| moved.contains_key(&("waiver", waiver.clone())));
            if let Some((waiver, record)) = used.zip(self.problems.get_mut(&judged.measured.problem)) {
                record.memory.spent_waivers.insert(tag(waiver));
            }
        }
        let decisions = moved.into_iter().map(|((kind, reason), problems)| Decision {
            time: now,
            kind: kind.to_owned(),
            reason,
            problems,
        });
        self.decisions.extend(decisions);
        Ok(done)
    }

    fn has_newer_samples(&self, shards: &[Evidence]) -> bool {
        let own = self.runs.iter().rfind(|(_, run)| shards.iter().any(|shard| shard.run.id == run.id));
        let records =
            shards.iter().flat_map(|it| &it.problems).filter_map(|it| self.problems.get(&it.measured.problem));
        records.filter_map(|record| record.samples.last()).any(|last| own.is_some_and(|(&own, _)| last.run > own))
    }

    /// Those of a run's failures that have been neither fixed nor accepted since.
    fn still_red(&self, shards: &[Evidence]) -> BTreeSet<String> {
        let is_red = |judged: &&Judged| match judged.finding {
            Finding::Regressed => self.problems.get(&judged.measured.problem).is_some_and(|it| it.on_main_ms.is_some()),
            finding => finding == Finding::Broken,
        };
        let problems = shards.iter().flat_map(|shard| &shard.problems).filter(is_red);
        let suites = shards.iter().flat_map(|shard| &shard.suites).filter(|it| it.finding == Finding::Regressed);
        let suites = suites.map(|suite| suite.name.clone()).filter(|name| self.suites_on_main.contains_key(name));
        problems.map(|judged| judged.measured.problem.label()).chain(suites).collect()
    }

    fn admit(&self, run: &Environment, superseded: bool) -> Result<()> {
        let version = |golden: Option<u32>| golden.map_or("none".to_owned(), |number| number.to_string());
        if run.golden != self.golden && !self.problems.is_empty() {
            let (ours, theirs) = (version(self.golden), version(run.golden));
            return Err(Error::input(format!(
                "the run used golden version {theirs}, and the baseline has moved on to {ours}"
            ))
            .help("refresh with a run that started after the last promotion, and has no --golden"));
        }
        if let Some(option) = self.unlike(run) {
            return Err(Error::input(format!("the run was made with {option} settings that are not the baseline's"))
                .help("the baseline holds only what main always does; run as it was recorded, or record it with --restart"));
        }
        if self.decisions.iter().any(|decision| decision.kind == RESTART && decision.time > run.started) {
            return Err(Error::input("the run is older than the baseline's fresh start").help("run again"));
        }
        let newer = |held: &&Environment| {
            held.commit != run.commit && held.commit_time > run.commit_time && run.commit_time.is_some()
        };
        match self.runs.values().rev().find(newer).or(self.newest_run().filter(|_| superseded)) {
            Some(held) => {
                let [ours, theirs] = [held, run].map(|run| run.commit.clone().unwrap_or_default());
                Err(Error::input(format!("the run is of commit {theirs}, which is older than the baseline's {ours}"))
                    .help("refresh with a run of the newest commit on main"))
            }
            None => Ok(()),
        }
    }

    /// Records the suites that are slower as a whole, and says for each problem what its suites imply.
    fn refresh_suites(&mut self, shard: &Evidence, chosen: Option<Chosen>, done: &mut Refreshed) -> Vec<Implied> {
        let is_chosen = |name: &str| chosen.is_some_and(|chosen| chosen(name));
        let own_choice = |judged: &Judged| {
            let problem: &Problem = &judged.measured.problem;
            Implied {
                chosen: chosen.is_some() && (is_chosen(&problem.label()) || is_chosen(&problem.to_string())),
                ..Implied::default()
            }
        };
        let mut implied: Vec<Implied> = shard.problems.iter().map(own_choice).collect();
        for suite in &shard.suites {
            let accepted = is_chosen(&suite.name);
            let members = || suite.members.iter().map(|&member| &shard.problems[member]);
            // The few samples of a light problem say less about it than all the light problems together.
            let light = members().filter(|judged| !judged.confirmed && judged.finding == Finding::Unchanged);
            let (now, before) =
                light.fold((0.0, 0.0), |(now, before), judged| (now + judged.ms, before + judged.baseline_ms));
            // A suite that is slower only through its regressed problems leaves its other problems alone.
            let spread_out = members().all(|judged| !matches!(judged.finding, Finding::Regressed | Finding::Waived))
                || members().filter(|judged| judged.finding == Finding::Unchanged).fold(0.0, |excess, judged| {
                    excess + judged.ms - judged.baseline_ms * judged.threshold.powf(SUITE_PART)
                }) > 0.0;
            let slower = matches!(suite.finding, Finding::Regressed | Finding::Waived) && spread_out;
            let unfixed = shard.run.threshold_percent.is_some()
                && self.suites_on_main.get(&suite.name).is_some_and(|&slow| suite.factor.powi(2) > slow);
            let stays_red = slower && suite.finding == Finding::Regressed && !accepted;
            if stays_red {
                self.suites_on_main.insert(suite.name.clone(), rounded(suite.factor));
                done.red.insert(suite.name.clone());
            } else if suite.finding != Finding::Uncompared && (slower || !unfixed) {
                self.suites_on_main.remove(&suite.name);
            }
            for &member in &suite.members {
                implied[member].chosen |= accepted;
                implied[member].held_back |= stays_red;
                if slower && !stays_red {
                    implied[member].shared_factor = Some(if before > 0.0 { now / before } else { 1.0 });
                }
            }
        }
        implied
    }

    fn step_for(&self, judged: &Judged, implied: Implied, run: &Environment) -> Step {
        let Some(record) = self.problems.get(&judged.measured.problem) else {
            return if judged.finding == Finding::Broken { Step::Red(None) } else { Step::Adopt };
        };
        let level = record.judged_ms();
        let near = |ms: f64| (ms / level).ln().abs() < judged.threshold.ln() / 2.0;
        let why = if implied.chosen { Some(Why::Accepted) } else { judged.waiver.as_ref().map(|_| Why::Waiver) };
        let looks_level =
            || judged.measured.times.iter().any(|&(_, ms)| (ms / level).ln().abs() < judged.threshold.ln());
        // A --threshold can be wide enough to pass what is on main, which does not mean that it is fixed.
        let unfixed =
            run.threshold_percent.is_some() && record.on_main_ms.is_some_and(|slow| judged.ms.powi(2) > slow * level);
        match (judged.finding, implied.shared_factor.zip(why)) {
            (Finding::Broken, _) => Step::Red(None),
            (Finding::Uncompared, _) if record.pinned_ms.is_some() || !looks_level() => Step::Unjudged,
            (Finding::Uncompared, _) => Step::Sample,
            (Finding::Regressed | Finding::Waived | Finding::Improved, _) if near(judged.ms) => Step::Sample,
            // The level has moved since the run was judged.
            (Finding::Improved, _) if !near(judged.baseline_ms) => Step::Unjudged,
            (Finding::Regressed | Finding::Waived, _) if judged.ms < level => Step::Unjudged,
            (Finding::Improved, _) => Step::Move(judged.ms, Why::Improvement),
            (Finding::Waived, _) => Step::Move(judged.ms, Why::Waiver),
            (Finding::Regressed, _) if implied.chosen => Step::Move(judged.ms, Why::Accepted),
            (Finding::Regressed, _) => Step::Red(Some(judged.ms)),
            (Finding::Unchanged, Some((_, why))) if judged.confirmed => Step::Move(judged.ms, why),
            (Finding::Unchanged, Some((factor, why))) => Step::Move(judged.baseline_ms * factor, why),
            // Borderline in a red suite: without this, the next change could be blamed for it.
            (Finding::Unchanged, None)
                if implied.held_back && judged.confirmed && judged.ms > level && !near(judged.ms) =>
            {
                Step::Red(Some(judged.ms))
            }
            (Finding::Unchanged, None) if implied.held_back || unfixed => Step::Hold,
            (Finding::Unchanged, None) if near(judged.baseline_ms) => Step::Sample,
            (Finding::Unchanged, None) => Step::Unjudged,
        }
    }

    /// Carries out a step, and says whether the run's samples of the problem are to be added.
    fn take(&mut self, step: Step, judged: &Judged, done: &mut Refreshed) -> bool {
        let record = self.problems.get_mut(&judged.measured.problem);
        match (step, record) {
            (Step::Red(ms), record) => {
                record.into_iter().for_each(|record| record.on_main_ms = ms.map(rounded).or(record.on_main_ms));
                done.red.insert(judged.measured.problem.label());
                return false;
            }
            (Step::Hold, _) => return false,
            (Step::Unjudged, _) => {
                done.unjudged += 1;
                return false;
            }
            (Step::Move(ms, why), Some(record)) => {
                record.move_to(ms);
                record.solver = judged.measured.solver.clone().or(record.solver.take());
                *[&mut done.improved, &mut done.waived, &mut done.accepted][why as usize] += 1;
            }
            (Step::Sample, Some(record)) => {
                record.on_main_ms = None;
                done.sampled += 1;
            }
            (Step::Adopt, _) | (_, None) => done.adopted += 1,
        }
        true
    }
}

/// What a problem's suites imply for it.
#[derive(Clone, Copy, Default)]
struct Implied {
    /// `accept` names it or one of its suites.
    chosen: bool,
    /// One of its suites stays red as a whole, so its samples would teach the baseline the slowdown.
    held_back: bool,
    /// One of its suites is deliberately slower as a whole, by about this much.
    shared_factor: Option<f64>,
}

enum Step {
    Adopt,
    Sample,
    Move(f64, Why),
    /// It keeps main red, at this time if it has one.
    Red(Option<f64>),
    Hold,
    Unjudged,
}

#[derive(Clone, Copy)]
enum Why {
    Improvement,
    Waiver,
    Accepted,
}
