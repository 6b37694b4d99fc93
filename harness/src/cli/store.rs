//! `miogate store`.

use std::path::PathBuf;

use serde_json::json;

use super::out;
use super::shared::Shared;
use crate::error::{Error, Exit, Result};
use crate::run::folder::{JOURNAL, SHARDS};
use crate::store::{Added, Listed, Store};
use crate::{report, words};

const EXAMPLES: &str = "\
Examples:
  miogate store add results/            Store a run that ended while the store was down
  miogate store list                    Name the stored runs
  miogate store show RUN --out again/   Write a stored run's reports again";

/// Store finished runs, and get them back
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Store finished runs; storing one twice is harmless
    #[command(after_help = EXAMPLES)]
    Add {
        /// A run's folder
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<PathBuf>,
    },
    /// List the stored runs, oldest first; --target narrows them
    #[command(after_help = EXAMPLES)]
    List,
    /// Print a stored run's verdict and failures; with --out, also write its reports
    #[command(after_help = EXAMPLES)]
    Show {
        /// Its id, or the start of it
        run: String,
    },
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    match args.command {
        Command::Add { runs } => add(&runs, shared),
        Command::List => list(shared).map(|()| Exit::Success),
        Command::Show { run } => show(&run, shared).map(|()| Exit::Success),
    }
}

/// The store, for a command that has nothing to do without one.
pub fn existing(shared: &Shared) -> Result<Store> {
    let location = shared.store()?;
    Store::open_existing(&location)?.ok_or_else(|| {
        Error::input(format!("there is no store at {location}"))
            .help("`miogate run` and `miogate store add` create it; --db names another")
    })
}

/// A folder that cannot be read does not keep the others out.
fn add(runs: &[PathBuf], shared: &Shared) -> Result<Exit> {
    let location = shared.store()?;
    let store = Store::open(&location)?;
    let (mut exit, mut stored) = (Exit::Success, Vec::new());
    for folder in runs {
        let added = report::read(folder).and_then(|run| Ok((store.add_run(&run)?, run.environment.id)));
        match added.map_err(|error| error.in_file(folder)) {
            Ok((added, id)) if shared.json() => stored.push(json!({"id": id, "added": added})),
            Ok((added, id)) => {
                let done = match added {
                    Added::New => "stored in",
                    Added::Replaced => "updated in",
                    Added::Known => "already in",
                };
                out::say(format_args!("{}: {done} {location}", words::line(&id, 255)));
            }
            Err(error) if error.exit == Exit::Machine => return Err(error),
            Err(error) => {
                out::note(format_args!("error: {error}"));
                exit = error.exit;
            }
        }
    }
    if shared.json() {
        out::fields(json!({"runs": stored}));
    }
    Ok(exit)
}

fn list(shared: &Shared) -> Result<()> {
    let mut runs = existing(shared)?.runs()?;
    runs.retain(|run| shared.target.as_ref().is_none_or(|target| *target == run.target));
    if shared.json() {
        out::fields(json!({"runs": runs}));
        return Ok(());
    }
    let row = |Listed { target, status, timed, excluded, environment: run }: Listed| {
        let commit = run.commit.as_deref().map_or_else(|| words::NONE.to_owned(), words::commit);
        let cells = [run.id, words::minute(run.started), target, status, timed.to_string(), commit, run.miopen];
        cells.into_iter().chain(excluded).map(|cell| words::line(&cell, 255)).collect()
    };
    out::table(
        &["Run", "Started", "Target", "Status", "Problems", "Commit", "MIOpen", "Excluded"],
        runs.into_iter().map(row),
    );
    Ok(())
}

fn show(name: &str, shared: &Shared) -> Result<()> {
    present(&existing(shared)?.run(name)?, shared)
}

/// Prints a report, and with `--out` writes its files.
pub fn present(run: &crate::outcome::Report, shared: &Shared) -> Result<()> {
    let has_own_run = |out: &&PathBuf| [JOURNAL, SHARDS].iter().any(|name| out.join(name).exists());
    let is_another = |out: &&PathBuf| {
        report::read(out).is_ok_and(|own| (&own.environment, &own.reference) != (&run.environment, &run.reference))
    };
    if let Some(out) = shared.out.as_ref().filter(has_own_run).filter(is_another) {
        return Err(Error::input("this folder holds another run").in_file(out).help("name another --out"));
    }
    if shared.json() {
        out::json(run);
    } else {
        for suite in run.suites.iter().filter(|suite| suite.fails()) {
            out::say(format_args!("{}\n", report::failure_text(run, suite)));
        }
        run.notes
            .iter()
            .chain(&report::drift_note(&run.problems))
            .for_each(|note| out::say(format_args!("note: {}", words::line(note, 4000))));
        out::say(format_args!("{}: {}", run.status.name(), words::line(&run.headline, 4000)));
    }
    shared.out.as_ref().map_or(Ok(()), |folder| report::write(folder, run))
}
