//! `miogate golden promote`, and the same as the last test of `miogate run --promote`.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::cli::progress::Progress;
use crate::cli::shared::Shared;
use crate::cli::{options, out};
use crate::error::{Error, Exit, Result};
use crate::golden::promote::{EVIDENCE, Request, promote};
use crate::golden::{Evidence, Home, KeyEvidence};
use crate::outcome::{Check, Status};
use crate::run::catalogue::Shelf;
use crate::run::{self, Finished, Machine, Tune};
use crate::store::Store;
use crate::tuningdb::session::Mode;
use crate::{files, tune, words};

/// Of each reason. The evidence has them all.
const MOST_LISTED: usize = 8;

/// Time a session's changes against what is in use, and make a new version of those that are correct and faster
#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 0 whether or not anything was faster, and 1 if the promotion is refused.

Examples:
  miogate golden promote rocm-7.1 --dry-run
  miogate golden promote rocm-7.1 --reason 'quarterly tuning'")]
pub struct Args {
    /// The session's label
    name: String,
    /// Measure and decide, but write no version
    #[arg(long)]
    dry_run: bool,
    /// Promote from a session that still has jobs to run
    #[arg(long)]
    allow_unfinished: bool,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn main(args: &Args, home: &Home, shared: &Shared) -> Result<Exit> {
    let catalogue = shared.catalogue(Shelf::Suites)?;
    let machine = Machine::find(&shared.setup())?;
    files::create_ignored_dir(&shared.state)?;
    let own_folder = || shared.state.join("promotions").join(machine.environment(&machine.driver).id);
    let request = Request {
        home,
        machine: &machine,
        policy: &shared.policy,
        label: &args.name,
        suites: &catalogue.suites,
        base: shared.golden.map(|choice| choice.0),
        allow_unfinished: args.allow_unfinished,
        dry_run: args.dry_run,
        reason: args.reason.clone(),
        folder: &shared.out.clone().unwrap_or_else(own_folder),
    };
    let mut progress = Progress::new();
    let evidence = promote(&Store::open(&home.store)?, &request, &mut |event| progress.show(event))?;
    drop(progress);
    evidence.notes.iter().for_each(|note| out::note(format_args!("note: {note}")));
    if shared.json() {
        out::json(&evidence);
    } else {
        show(&evidence);
    }
    super::tell_baseline(evidence.baseline.unwrap_or_default());
    out::note(format_args!("{} launches; evidence: {}", evidence.launches, request.folder.join(EVIDENCE).display()));
    Ok(evidence.status.exit())
}

fn show(evidence: &Evidence) {
    let mut by_reason: BTreeMap<_, Vec<&KeyEvidence>> = BTreeMap::new();
    evidence.keys.iter().for_each(|key| by_reason.entry(key.reason).or_default().push(key));
    let stake = |key: &KeyEvidence| key.old_ms.zip(key.new_ms).map_or(0.0, |(old, new)| (old - new).abs());
    for (reason, mut keys) in by_reason {
        keys.sort_by(|a, b| stake(b).total_cmp(&stake(a)));
        out::say(format_args!(
            "{} ({}): {}",
            if reason.accepts() { "accepted" } else { "old entry stays" },
            reason.text(),
            words::count(keys.len(), "key")
        ));
        keys.iter().take(MOST_LISTED).for_each(|key| out::say(format_args!("  {}", describe(key))));
        if keys.len() > MOST_LISTED {
            out::say("  ...");
        }
    }
    for suite in evidence.suites.iter().filter(|suite| suite.fails()) {
        out::say(format_args!("suite {}: {}", suite.name, suite.verdict.name()));
    }
    out::say(&evidence.headline);
}

fn describe(key: &KeyEvidence) -> String {
    let solvers = match (&key.old_solver, &key.new_solver) {
        (Some(old), Some(new)) if old != new => Some(format!("{old} to {new}")),
        (_, new) => new.clone(),
    };
    let parts = [Some(key.key.clone()), solvers, key.change.map(|change| change.to_string()), key.detail.clone()];
    parts.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

#[derive(Debug, clap::Args)]
pub struct AfterRun {
    /// If the suites pass, tune them as --tune says and promote what is faster, as a last test
    #[arg(long, conflicts_with_all = ["against", "partition", "shard", "slurm"])]
    pub promote: bool,
    /// The name of that tuning session, to resume it by [default: the run's]
    #[arg(long, value_name = "NAME", value_parser = crate::cli::tune::label)]
    label: Option<String>,
}

impl AfterRun {
    /// How the run itself tunes. A session's raw picks are often slower, and only the promotion may judge them.
    pub fn tune_first(&self, asked: Tune) -> Result<Tune> {
        match (self.promote, asked) {
            (false, _) => Ok(asked),
            (true, Tune::Off) => {
                Err(Error::input("--promote has nothing to promote with --tune off").help("use --tune search"))
            }
            (true, _) => Ok(Tune::Missing),
        }
    }

    /// Adds the promotion to a finished run's report.
    pub fn conclude(
        &self,
        run: &run::Request,
        asked: Tune,
        finished: &mut Finished,
        shared: &Shared,
        progress: &mut Progress,
    ) {
        if !self.promote {
            return;
        }
        let started = Instant::now();
        let (exit, message) = match finished.report.status {
            Status::Green => match self.tune_and_promote(run, asked, finished, shared, progress) {
                Ok(evidence) => (evidence.status.exit(), evidence.headline),
                Err(error) => (error.exit, error.to_string()),
            },
            status => (status.exit(), "Not attempted, since the suites did not pass".to_owned()),
        };
        let report = &mut finished.report;
        report.seconds += started.elapsed().as_secs_f64();
        if report.status == Status::Green && exit != Exit::Success {
            report.headline =
                format!("The suites passed, but the promotion did not. {}", message.lines().next().unwrap_or_default());
            report.status =
                [Status::Blind, Status::Broken].into_iter().find(|status| status.exit() == exit).unwrap_or(Status::Red);
        }
        if exit == Exit::Success {
            progress.show(run::Event::Note(&message));
            report.notes.push(message.clone());
        }
        report.checks.push(Check { name: "promotion".to_owned(), passed: exit == Exit::Success, message });
    }

    fn tune_and_promote(
        &self,
        run: &run::Request,
        asked: Tune,
        finished: &mut Finished,
        shared: &Shared,
        progress: &mut Progress,
    ) -> Result<Evidence> {
        let home = options::golden_home(shared)?;
        let store = Store::open(&home.store)?;
        let session = tune::Request {
            label: self.label.clone().unwrap_or_else(|| format!("run-{}", finished.report.environment.id)),
            suites: run.selection.suites.clone(),
            mode: if asked == Tune::Search { Mode::Search } else { Mode::Find },
            missing: asked == Tune::Missing,
            limits: tune::Limits { timeout: run.options.tune_timeout, retries: run.options.retries, budget: None },
            ..tune::Request::default()
        };
        tune::run(&store, run.machine, &session, run.golden, &mut |event| progress.show(event))?;
        let request = Request {
            home: &home,
            machine: run.machine,
            policy: run.policy,
            label: &session.label,
            suites: run.selection.catalogue,
            base: shared.golden.map(|choice| choice.0),
            allow_unfinished: false,
            dry_run: false,
            reason: None,
            folder: &finished.folder.join("promotion"),
        };
        let evidence = promote(&store, &request, &mut |event| progress.show(event))?;
        finished.report.launches += evidence.launches;
        finished.report.notes.extend(evidence.notes.iter().cloned());
        Ok(evidence)
    }
}
