//! `miogate history`.

mod print;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::shared::Shared;
use super::{out, store};
use crate::error::{Error, Exit, Result, quoted};
use crate::files::{self, Limits};
use crate::gate::SUITE_PART;
use crate::policy::Percent;
use crate::report::{self, Story};
use crate::store::Listed;
use crate::trend::{History, Series, Subject};
use crate::words;

const EXAMPLES: &str = "\
Examples:
  miogate history                            Every suite, with its steps and drift
  miogate history Resnet50_v1.5_FP16_BS128   One suite, run by run
  miogate history Resnet50 --problems        The problems of these suites that have moved
  miogate history 3x3-64-56-56-128 --out h   Problems by key, also as the page h/history.html
  miogate history exclude RUN --reason 'a fan had failed'";

/// Show times across stored runs, with their steps and slow drift
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Part of a suite's name, or else of a problem's key or command [default: every suite]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// In place of each suite, show those of its problems that have moved
    #[arg(long)]
    problems: bool,
    /// Use only the runs from this day on, in UTC
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = start_of_day)]
    since: Option<i64>,
    /// Use only the newest N runs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    last: Option<u32>,
    /// Use only the runs of the commits in this file, such as the output of `git rev-list main`
    #[arg(long, value_name = "FILE")]
    commits: Option<PathBuf>,
    /// Use only the runs that had the --env given here, which by default is none
    #[arg(long)]
    same_env: bool,
    /// The smallest step or drift to report [default: 0.4 times the gate's threshold]
    #[arg(long, value_name = "PCT")]
    min_change: Option<Percent>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Leave a bad run out of history; it stays in the store
    #[command(after_help = EXAMPLES)]
    Exclude {
        /// Its id, the start of that, or its folder
        run: String,
        /// What was wrong with it
        #[arg(long, value_name = "TEXT", value_parser = not_blank)]
        reason: String,
    },
    /// Let an excluded run back in
    #[command(after_help = EXAMPLES)]
    Include {
        /// Its id, the start of that, or its folder
        run: String,
    },
}

fn start_of_day(word: &str) -> std::result::Result<i64, &'static str> {
    let midnight = format!("{word}T00:00:00Z").parse::<jiff::Timestamp>();
    midnight.map(jiff::Timestamp::as_second).or(Err("use a date such as 2026-03-31"))
}

fn not_blank(word: &str) -> std::result::Result<String, &'static str> {
    if word.trim().is_empty() { Err("say what was wrong with the run") } else { Ok(word.to_owned()) }
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    match &args.command {
        None => show(&args, shared)?,
        Some(Command::Exclude { run, reason }) => set_excluded(run, Some(reason), shared)?,
        Some(Command::Include { run }) => set_excluded(run, None, shared)?,
    }
    Ok(Exit::Success)
}

fn set_excluded(run: &str, reason: Option<&str>, shared: &Shared) -> Result<()> {
    let name =
        if report::is_run(Path::new(run)) { report::read(Path::new(run))?.environment.id } else { run.to_owned() };
    let id = store::existing(shared)?.set_excluded(&name, reason)?;
    if shared.json() {
        out::fields(serde_json::json!({"id": id, "excluded": reason}));
    } else {
        let place = if reason.is_some() { "left out of" } else { "part of" };
        out::say(format_args!("{} is now {place} history", words::line(&id, 255)));
    }
    Ok(())
}

fn show(args: &Args, shared: &Shared) -> Result<()> {
    let store = store::existing(shared)?;
    let mut listed = store.runs()?;
    let target = choose_target(&listed, shared)?;
    listed.retain(|run| run.target == target && run.timed > 0);
    let asked: BTreeSet<String> = shared.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    listed.retain(|run| !args.same_env || run.environment.env.iter().cloned().collect::<BTreeSet<_>>() == asked);
    narrow(&mut listed, args)?;
    let excluded: Vec<_> = listed.extract_if(.., |run| run.excluded.is_some()).collect();
    let excluded: Vec<_> = excluded.into_iter().filter_map(|run| Some((run.environment, run.excluded?))).collect();
    if listed.is_empty() {
        return Err(Error::input(format!("no run of {} is left to show", quoted(&target)))
            .help("widen the selection; `miogate store list` names the runs, and those that are excluded"));
    }
    let history = History::new(store.times(listed)?);
    let series = select(&history, &target, args, shared)?;
    let story = Story { target: &target, history: &history, series: &series, excluded: &excluded };
    if shared.json() {
        out::fields(print::json(&story))
    } else {
        print::text(&story)
    }
    if let Some(folder) = &shared.out {
        out::note(format_args!("wrote {}", report::write_history(folder, &story)?.display()));
    }
    Ok(())
}

/// Times of different targets never mix. Unless one is named, it is the newest run's.
fn choose_target(runs: &[Listed], shared: &Shared) -> Result<String> {
    let targets: BTreeSet<&str> = runs.iter().map(|run| run.target.as_str()).collect();
    let all = words::line(&Vec::from_iter(targets.iter().copied()).join(", "), 400);
    match (&shared.target, runs.last()) {
        (_, None) => Err(Error::input("the store holds no run").help("`miogate run` and `miogate store add` add them")),
        (Some(named), _) if targets.contains(named.as_str()) => Ok(named.clone()),
        (Some(named), _) => Err(Error::input(format!("the store has no run of {named}")).help(format!("it has {all}"))),
        (None, Some(newest)) => {
            if targets.len() > 1 {
                out::note(format_args!("note: the store has runs of {all}; --target chooses among them"));
            }
            Ok(newest.target.clone())
        }
    }
}

fn narrow(runs: &mut Vec<Listed>, args: &Args) -> Result<()> {
    runs.retain(|run| args.since.is_none_or(|since| run.environment.started >= since));
    if let Some(file) = &args.commits {
        let text = files::read_text(file, Limits::DATA)?;
        let commits: BTreeSet<&str> = text.lines().filter_map(|line| line.split_whitespace().next()).collect();
        // Either side may be abbreviated.
        let listed = |commit: &str| {
            commits.range(commit..).next().is_some_and(|longer| longer.starts_with(commit))
                || (7..commit.len()).any(|length| commit.get(..length).is_some_and(|start| commits.contains(start)))
        };
        runs.retain(|run| run.environment.commit.as_deref().is_some_and(listed));
    }
    runs.drain(..args.last.map_or(0, |last| runs.len().saturating_sub(last as usize)));
    Ok(())
}

/// The series that the filters ask for, largest slowdown first.
fn select(history: &History, target: &str, args: &Args, shared: &Shared) -> Result<Vec<Series>> {
    let all = history.suites();
    let (mut suites, mut problems) = (BTreeSet::new(), BTreeSet::new());
    for filter in args.filters.iter().map(String::as_str).chain(args.filters.is_empty().then_some("")) {
        let named = |suite: &&str| if all.contains_key(filter) { *suite == filter } else { suite.contains(filter) };
        let matching: Vec<&str> = all.keys().copied().filter(named).collect();
        if matching.is_empty() {
            problems.extend(problems_matching(history, filter)?);
        }
        suites.extend(matching);
    }
    let least = |threshold: Percent| args.min_change.map_or(SUITE_PART * threshold.log(), Percent::log);
    let of_problem = |&number: &usize| {
        history
            .series(Subject::Problem(number), least(shared.policy.of_problem(target, &[], &history.problems[number])))
    };
    let mut series: Vec<Series> = problems.iter().map(of_problem).collect();
    if args.problems {
        let members: BTreeSet<usize> = suites.iter().flat_map(|suite| all[suite]).copied().collect();
        series.extend(members.difference(&problems).map(of_problem).filter(Series::has_moved));
    } else {
        let of_suite =
            |&suite: &&str| history.series(Subject::Suite(suite.into()), least(shared.policy.of_suite(target, suite)));
        series.extend(suites.iter().map(of_suite));
    }
    series.retain(|series| !series.points.is_empty());
    series.sort_by(|a, b| b.has_moved().cmp(&a.has_moved()).then(b.change().total_cmp(&a.change())));
    Ok(series)
}

fn problems_matching(history: &History, filter: &str) -> Result<Vec<usize>> {
    // A command finds its problem however its flags are spelt.
    let filter =
        filter.parse::<crate::problem::Problem>().map_or_else(|_| filter.to_owned(), |problem| problem.to_string());
    let matches = |number: &usize| {
        let problem = &history.problems[*number];
        problem.label().contains(&filter) || problem.to_string().contains(&filter)
    };
    let matching: Vec<usize> = (0..history.problems.len()).filter(matches).collect();
    if matching.is_empty() {
        return Err(Error::input(format!("no stored suite or problem matches {}", quoted(&filter)))
            .help("`miogate history` names the suites, and a run's results.csv the problems"));
    }
    Ok(matching)
}
