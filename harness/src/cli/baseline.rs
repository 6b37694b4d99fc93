//! `miogate baseline`.

mod import;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::json;

use super::options::{self, Timing};
use super::progress::Progress;
use super::select::{self, Select};
use super::shared::Shared;
use super::{out, publish};
use crate::baseline::{Baseline, Chosen, Refreshed, WINDOW};
use crate::error::{Error, Exit, Result};
use crate::outcome::{ProblemResult, Report, Status};
use crate::policy;
use crate::run::baselines::{self, Recording};
use crate::run::catalogue::Shelf;
use crate::run::{Machine, Reference, Request};
use crate::words::{count, day};

const EXAMPLES: &str = "\
Examples:
  miogate baseline record --runs 10
  miogate baseline refresh RUN                  on main, after `miogate run --out RUN`
  miogate baseline accept RUN --only Resnet50 --reason 'exact rounding costs 8%'
  miogate baseline record --restart             after a ROCm upgrade";

/// Record, refresh and inspect the times that runs are compared with
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Measure, and add runs to the baseline without judging them
    #[command(after_help = EXAMPLES)]
    Record(Box<Record>),
    /// Add main's run. Exits 1, after writing, while a regression stays on main
    #[command(after_help = EXAMPLES)]
    Refresh {
        /// The run's folder, or those of all its shards
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<PathBuf>,
    },
    /// Add main's run, and take its slowdowns as deliberate
    #[command(after_help = EXAMPLES)]
    Accept {
        /// The run's folder, or those of all its shards
        #[arg(value_name = "RUN", required = true)]
        runs: Vec<PathBuf>,
        /// Only the suites, keys or commands that contain this; may be repeated
        #[arg(long, value_name = "FILTER")]
        only: Vec<String>,
        /// Why the slowdown is worth it; the baseline keeps this
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    Import(import::Args),
    /// Describe the baselines, or that of --target
    #[command(after_help = "Example:\n  miogate baseline show --target gfx90a_110 --format json")]
    Show,
}

#[derive(Debug, clap::Args)]
struct Record {
    /// How many times to time every shape
    #[arg(long, value_name = "N", default_value_t = WINDOW as u16, value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Replace what the baseline has of the selected suites, once the new times are complete
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    timing: Timing,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    match args.action {
        Action::Record(args) => record(&args, shared),
        Action::Refresh { runs } => refresh(&runs, None, shared),
        Action::Accept { reason, .. } if reason.trim().is_empty() => {
            Err(Error::input("the reason is empty").help("say why the slowdown is deliberate"))
        }
        Action::Accept { runs, only, reason } => {
            let chosen =
                |name: &str| only.is_empty() || only.iter().any(|filter| policy::matches(&format!("*{filter}*"), name));
            refresh(&runs, Some((&chosen, &reason)), shared)
        }
        Action::Import(args) => import::main(args, shared),
        Action::Show => show(shared),
    }
}

fn record(args: &Record, shared: &Shared) -> Result<Exit> {
    let catalogue = shared.catalogue(Shelf::Suites)?;
    let machine = Machine::find(&shared.setup())?;
    let selection = args.select.apply(&catalogue, machine.driver.is_cpu);
    select::require_some(&selection)?;
    let old = baselines::load(&shared.baselines, &machine.target)
        .or_else(|error| if args.restart { Ok(None) } else { Err(error) })?;
    let golden = options::golden(shared, &machine, old.as_ref())?;
    if !shared.env.is_empty() {
        out::warn("this baseline is recorded with --env, so only runs with the same variables are comparable with it");
    }
    let request = Request {
        machine: &machine,
        selection: &selection,
        policy: &shared.policy,
        options: &args.timing.options(),
        baseline: old.as_ref().filter(|_| !args.restart),
        golden: &golden,
        reference: Reference::Nothing { passes: args.runs.into() },
        out: shared.out.as_deref(),
        resume: args.timing.resume,
    };
    let mut progress = Progress::new();
    let kind = if args.restart { Recording::Restart } else { Recording::Add };
    let (mut finished, written) =
        baselines::record(&shared.baselines, &request, kind, &mut |event| progress.show(event))?;
    drop(progress);
    let (report, path) = (&mut finished.report, baselines::path(&shared.baselines, &machine.target));
    let problems = report.problems.iter().filter(|problem| problem.samples > 0).count();
    if report.status == Status::Green {
        report.headline = format!("Recorded {}, without judging", count(problems, "problem"));
    }
    let shift = request.baseline.and_then(|old| shift_from(old, report));
    if let Some(shift) = shift.filter(|shift| written && shift.abs() > shared.policy.of_target(&report.target).log()) {
        out::warn(format_args!(
            "these times are {:+.1}% from those that the baseline had, and the mix blunts the gate\n  \
             help: record again with --restart",
            100.0 * shift.exp_m1()
        ));
    }
    Ok(publish::publish(report, &finished.folder, None, || match written {
        _ if shared.json() => out::fields(
            json!({"target": report.target, "path": path, "written": written, "runs": args.runs, "problems": problems}),
        ),
        true => out::say(format_args!(
            "recorded {} of {} in {}",
            count(args.runs.into(), "run"),
            count(problems, "problem"),
            path.display()
        )),
        false => out::say(format_args!("{} is unchanged", path.display())),
    }))
}

/// The typical logarithm of a recording's times over the baseline's.
fn shift_from(old: &Baseline, report: &Report) -> Option<f64> {
    let shift = |new: &ProblemResult| Some((new.ms? / old.problems.get(&new.command)?.level_ms()).ln());
    let mut shifts: Vec<f64> = report.problems.iter().filter_map(shift).collect();
    (!shifts.is_empty()).then(|| crate::gate::median(&mut shifts))
}

fn refresh(runs: &[PathBuf], accept: Option<(Chosen, &str)>, shared: &Shared) -> Result<Exit> {
    const MOST_NAMED: usize = 10;
    let (target, done) = baselines::refresh(&shared.baselines, runs, accept)?;
    let Refreshed { sampled, adopted, improved, waived, accepted, unjudged, ref red, .. } = done;
    if shared.json() {
        out::fields(json!({"target": target, "refreshed": done}));
    } else if done.already_held && accept.is_none() {
        out::say(format_args!("the baseline of {target} already holds this run"));
    } else {
        out::say(format_args!(
            "{target}: {sampled} problems refreshed, {adopted} adopted, {improved} improved, {waived} waived, {accepted} accepted"
        ));
    }
    if unjudged > 0 {
        out::warn(format_args!(
            "{unjudged} problems were left alone, because this run did not judge them against their present level"
        ));
    }
    if accept.is_some() && accepted == 0 {
        out::warn("nothing was accepted: the run has no slowdown left, or none that --only matches");
    }
    if red.is_empty() {
        return Ok(Exit::Success);
    }
    let named: Vec<&str> =
        red.iter().map(String::as_str).take(MOST_NAMED).chain((red.len() > MOST_NAMED).then_some("...")).collect();
    let stays = format!("main stays red for {} problems and suites:\n  {}", red.len(), named.join("\n  "));
    Err(Error::refused(stays).help(
        "the rest is refreshed. Fix these, or take a slowdown with `miogate baseline accept RUN --reason TEXT`; \
               a problem that the driver fails on can only be fixed or taken out of its suites",
    ))
}

fn show(shared: &Shared) -> Result<Exit> {
    let targets = shared.target.clone().map_or_else(|| baselines::targets(&shared.baselines), |target| vec![target]);
    let found: Vec<Baseline> = targets
        .iter()
        .filter_map(|target| baselines::load(&shared.baselines, target).transpose())
        .collect::<Result<_>>()?;
    if found.is_empty() {
        return Err(Error::input(format!(
            "there is no baseline for {} here",
            shared.target.as_deref().unwrap_or("any target")
        ))
        .in_file(&shared.baselines)
        .help("start one with `miogate baseline record`"));
    }
    let catalogue = shared.catalogue(Shelf::Suites).ok();
    let listed: Option<BTreeSet<_>> = catalogue
        .as_ref()
        .map(|it| it.suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem).collect());
    let mut described = Vec::new();
    for baseline in &found {
        let on_main = baseline
            .problems
            .iter()
            .filter(|(_, record)| record.on_main_ms.is_some())
            .map(|(problem, _)| problem.label());
        let on_main: Vec<String> = baseline.suites_on_main.keys().cloned().chain(on_main).collect();
        let pinned = baseline.problems.values().filter(|record| record.pinned_ms.is_some()).count();
        let lacking = listed
            .as_ref()
            .map(|listed| listed.iter().filter(|problem| !baseline.problems.contains_key(problem)).count());
        let orphaned =
            listed.as_ref().map(|listed| baseline.problems.keys().filter(|problem| !listed.contains(problem)).count());
        let (_, fleet) = baseline.learn();
        let noise = fleet.within.map(|sigma| 100.0 * sigma);
        described.push(json!({
            "target": baseline.target, "golden": baseline.golden, "problems": baseline.problems.len(), "pinned": pinned,
            "typical_runs": fleet.runs, "nodes": baseline.nodes(), "noise_percent": noise, "lacking": lacking, "orphaned": orphaned,
            "newest": baseline.newest_run(), "on_main": on_main, "decisions": baseline.decisions,
        }));
        if !shared.json() {
            out::say(baselines::path(&shared.baselines, &baseline.target).display());
            out::say(format_args!("  problems  {}, of which {pinned} are pinned", baseline.problems.len()));
            lacking.zip(orphaned).into_iter().for_each(|(lacking, orphaned)| {
                out::say(format_args!(
                    "  suites    it lacks {lacking} of their problems, and holds {orphaned} that none has"
                ))
            });
            out::say(format_args!("  samples   typically {} runs a problem, from {} node(s)", fleet.runs, fleet.nodes));
            noise.into_iter().for_each(|noise| {
                out::say(format_args!(
                    "  noise     {noise:.1}% between launches, {:.1}% between runs",
                    100.0 * fleet.drift
                ))
            });
            show_story(baseline, &on_main);
        }
    }
    if shared.json() {
        out::fields(json!({"baselines": described}));
    }
    Ok(Exit::Success)
}

fn show_story(baseline: &Baseline, on_main: &[String]) {
    out::say(format_args!("  golden    {}", baseline.golden.map_or("none".to_owned(), |version| version.to_string())));
    if let Some(run) = baseline.newest_run() {
        let commit = run.commit.as_ref().map_or(String::new(), |commit| format!(", commit {commit}"));
        match run.started {
            0 => out::say(format_args!("  newest    from {}", run.driver)),
            time => out::say(format_args!("  newest    {} on {}, MIOpen {}{commit}", day(time), run.host, run.miopen)),
        }
    }
    on_main.iter().for_each(|name| out::say(format_args!("  on main   {name}")));
    for decision in &baseline.decisions {
        out::say(format_args!(
            "  {:<9} {}, {}: {}",
            decision.kind,
            day(decision.time),
            count(decision.problems, "problem"),
            decision.reason
        ));
    }
}
