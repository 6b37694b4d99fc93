//! Baselines on disk, and the flows that write them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::merge::Shards;
use super::{Event, Events, Finished, Machine, Options, Reference, Request, Selection, Setup, Tune};
use crate::baseline::{Baseline, Chosen, Refreshed, Stage};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::git;
use crate::journal::{self, Ending, Header, Tally};
use crate::outcome::Status;
use crate::problem::Problem;
use crate::suite::Suite;
use crate::words::count;

const FILE: &str = "baseline.csv";
/// Runs in the CPU target's own baseline.
const LOCAL_RUNS: usize = 5;

pub fn path(root: &Path, target: &str) -> PathBuf {
    root.join(target).join(FILE)
}

/// Where a golden version lies beside the baseline.
pub fn golden_path(root: &Path, target: &str, version: u32) -> PathBuf {
    root.join(target).join("golden").join(format!("{version}.json"))
}

/// The targets that have a baseline.
pub fn targets(root: &Path) -> Vec<String> {
    let names =
        fs::read_dir(root).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut targets: Vec<String> = names.filter(|name| path(root, name).exists()).collect();
    targets.sort();
    targets
}

pub fn load(root: &Path, target: &str) -> Result<Option<Baseline>> {
    let path = path(root, target);
    if !files::exists(&path)? {
        return Ok(None);
    }
    let baseline =
        Baseline::parse_csv(&files::read_text(&path, Limits::DATA)?).map_err(|error| error.in_file(&path))?;
    if !baseline.target.eq_ignore_ascii_case(target) {
        return Err(Error::input(format!("it was timed on {}, not on {target}", baseline.target))
            .in_file(&path)
            .help("times of one kind of device say nothing about another; record a baseline for this one"));
    }
    Ok(Some(baseline))
}

/// Applies `change` to the newest baseline, or to an empty one, and replaces the file. Writers take turns,
/// and an error or a full disk leaves the file as it was.
pub fn update<T>(root: &Path, target: &str, change: impl FnOnce(&mut Baseline) -> Result<T>) -> Result<T> {
    rewrite(root, target, false, change)
}

/// Starting afresh is also the way out of a damaged file.
fn rewrite<T>(root: &Path, target: &str, restart: bool, change: impl FnOnce(&mut Baseline) -> Result<T>) -> Result<T> {
    if target.contains('/') || target.starts_with('.') {
        return Err(Error::input(format!("{target} is not the name of a target")));
    }
    let _turn = files::lock_dir(&root.join(target))?;
    let before = load(root, target).or_else(|error| if restart { Ok(None) } else { Err(error) })?;
    let before = before.unwrap_or_else(|| Baseline::new(target));
    let mut baseline = before.clone();
    let result = change(&mut baseline)?;
    if baseline != before {
        if baseline.stage == Stage::Local {
            files::create_ignored_dir(&root.join(target))?;
        }
        files::write_with(&path(root, target), |out| baseline.write_csv(out))?;
    }
    Ok(result)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recording {
    Add,
    Restart,
    /// The CPU target's own, which nobody asked for.
    Local,
}

/// Times the request's passes and adds each as a run. Says whether it did, which it does only if the recording
/// finished and timed most of its problems.
pub fn record(root: &Path, request: &Request, kind: Recording, events: Events) -> Result<(Finished, bool)> {
    let golden = request.golden.version;
    let same_golden = |baseline: &Baseline| match baseline.golden {
        theirs if theirs == golden || baseline.problems.is_empty() => Ok(()),
        _ => Err(Error::input("the baseline was timed with another golden version")
            .help("leave --golden out, or start afresh with --restart")),
    };
    request.baseline.map_or(Ok(()), same_golden)?;
    let finished = super::execute(request, events)?;
    let Tally { header, errors, .. } = &finished.tally;
    let is_usable = finished.tally.is_complete() && 2 * errors.len() <= header.problems.len();
    if is_usable {
        let (runs, tuned) = journal::passes(&finished.tally);
        rewrite(root, &request.machine.target, kind == Recording::Restart, |baseline| {
            if kind == Recording::Restart {
                restart(baseline, request, header, events);
            }
            same_golden(baseline)?;
            if let Some(option) = baseline.unlike(&header.environment).filter(|_| !baseline.problems.is_empty()) {
                events(Event::Warning(&format!("the baseline now mixes times with different {option} settings")));
            }
            baseline.stage = match baseline.stage {
                _ if kind == Recording::Local && baseline.problems.is_empty() => Stage::Local,
                Stage::Local if kind != Recording::Local => Stage::Started,
                stage => stage,
            };
            baseline.golden = golden;
            baseline.tuned.overlay(&tuned);
            runs.for_each(|(run, measured)| baseline.add_run(&run, measured));
            Ok(())
        })?;
    }
    Ok((finished, is_usable))
}

/// On the CPU target, records what its own local baseline lacks, and returns the baseline if it did.
pub fn record_local(root: &Path, request: &Request, events: Events) -> Result<Option<Baseline>> {
    let is_local = request.baseline.is_none_or(|baseline| baseline.stage == Stage::Local);
    let lacks = |suite: &&Suite| {
        suite
            .layers
            .iter()
            .any(|layer| request.baseline.is_none_or(|baseline| !baseline.problems.contains_key(&layer.problem)))
    };
    let suites: Vec<&Suite> = request.selection.suites.iter().copied().filter(lacks).collect();
    let wanted =
        matches!(request.reference, Reference::Baseline { required, .. } if !required || request.baseline.is_some());
    if !request.machine.driver.is_cpu || !wanted || !is_local || suites.is_empty() {
        return Ok(None);
    }
    let path = path(root, &request.machine.target);
    events(Event::Note(&format!("recording a local baseline for the CPU in {}, which git ignores", path.display())));
    // What --env and tuning change is under test, so the baseline is taken without them.
    let machine = Machine::find(&Setup { env: Vec::new(), ..request.machine.setup.clone() })?;
    let tune = if request.options.tune == Tune::Off { Tune::Off } else { Tune::Missing };
    let recording = Request {
        machine: &machine,
        selection: &Selection { catalogue: request.selection.catalogue, suites, ..Selection::default() },
        options: &Options { tune, verify: false, trace: false, ..request.options.clone() },
        reference: Reference::Nothing { passes: LOCAL_RUNS },
        out: None,
        resume: false,
        ..request.clone()
    };
    let (finished, _) = record(root, &recording, Recording::Local, events)?;
    if !finished.tally.is_complete() {
        return Err(Error {
            exit: finished.report.status.exit(),
            ..Error::machine("the local baseline was not finished")
        }
        .help(&finished.report.headline));
    }
    // Only gating runs are for --resume to find.
    let _ = fs::remove_dir_all(&finished.folder);
    load(root, &machine.target)
}

/// The suites that were not selected keep their times, or they would pass from now on for want of a baseline.
fn restart(baseline: &mut Baseline, request: &Request, header: &Header, events: Events) {
    let recorded: BTreeSet<&Problem> = header.problems.iter().map(|spec| &spec.command).collect();
    let listed = request.selection.catalogue.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem);
    let others: BTreeSet<&Problem> =
        listed.filter(|it| !recorded.contains(it) && baseline.problems.contains_key(it)).collect();
    let comparable = baseline.golden == request.golden.version;
    if !others.is_empty() {
        let fate =
            if comparable { "keep their old times" } else { "lose their times, which are of another golden version" };
        events(Event::Warning(&format!(
            "the suites that were not selected {fate}: {}",
            count(others.len(), "problem")
        )));
    }
    let unlisted = baseline.problems.keys().filter(|it| !recorded.contains(it) && !others.contains(it)).count();
    if unlisted > 0 {
        let unlisted = count(unlisted, "problem");
        events(Event::Warning(&format!("the baseline loses what none of these suites holds: {unlisted}")));
    }
    baseline.restart(|problem| comparable && others.contains(problem), header.environment.started);
    header.suites.iter().for_each(|suite| _ = baseline.suites_on_main.remove(&suite.name));
}

/// Takes main's run into its target's baseline. Returns that target and what was done.
pub fn refresh(root: &Path, runs: &[PathBuf], accept: Option<(Chosen, &str)>) -> Result<(String, Refreshed)> {
    let mut shards = Shards::read(runs)?;
    let report = journal::report(&mut shards.tallies);
    let run = &report.environment;
    let unfit = |tally: &Tally| match &tally.ending {
        Some(Ending::Refused(_)) => Some(("had no baseline", "start one with `miogate baseline record`")),
        _ if !tally.is_complete() => Some(("is incomplete", "finish it with --resume, or run again")),
        _ if tally.header.design.paired => Some(("compared two builds", "run without --against")),
        _ => None,
    };
    let blind = ("is too inconclusive to have a verdict", "follow the advice in its report, and run again");
    let first_unfit = shards.folders.iter().zip(&shards.tallies).find_map(|(folder, it)| Some((folder, unfit(it)?)));
    if let Some((folder, (what, help))) = first_unfit.or((report.status == Status::Blind).then_some((&runs[0], blind)))
    {
        return Err(Error::input(format!("this run {what}, so it cannot enter the baseline"))
            .in_file(folder)
            .help(help));
    }
    let evidence: Vec<_> = shards.tallies.iter().map(journal::evidence).collect();
    let done = update(root, &report.target, |baseline| {
        let next = run.golden.unwrap_or(0).saturating_add(1);
        if baseline.problems.is_empty() && golden_path(root, &report.target, next).exists() {
            return Err(Error::input(format!("the run is older than golden {next}, so it cannot start the baseline"))
                .help("run again, or use `miogate baseline record`"));
        }
        let newest = baseline.newest_run().and_then(|newest| newest.commit.clone());
        // Commit times can tie or run backwards, so the repository has the last word where it knows both.
        let superseded = newest.zip(run.commit.as_ref()).is_some_and(|(newest, ours)| git::descends(&newest, ours));
        baseline.refresh(&evidence, superseded, accept, jiff::Timestamp::now().as_second())
    })?;
    Ok((report.target, done))
}
