//! `miogate db`.

mod check;
pub(super) mod diff;
mod solvers;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::out;
use super::shared::Shared;
use crate::dbfile::{self, Database};
use crate::error::{Error, Exit, Result};
use crate::tuningdb::merge::{Merger, OnConflict};
use crate::tuningdb::{Kind, TextDb};

/// Work on MIOpen's database files
#[derive(Debug, clap::Args)]
#[command(after_help = "Find-dbs, text and SQLite perf-dbs and kernel dbs are read, plain or as .bz2 or .gz.

Examples:
  miogate db check /opt/rocm/share/miopen/db/gfx90a6e.HIP.fdb.txt
  miogate db diff old.fdb.txt.bz2 new.fdb.txt --fail-on slower,removed")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Check(check::Args),
    Diff(diff::Args),
    Merge(MergeArgs),
    Convert(ConvertArgs),
    Solvers(solvers::Args),
}

/// Merge two databases of one kind
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  miogate db merge gfx90a6e.HIP.fdb.txt user.ufdb.txt --on-conflict second --to merged.fdb.txt")]
struct MergeArgs {
    /// A find-db, perf-db or kernel db
    first: PathBuf,
    /// Another of that kind
    second: PathBuf,
    /// The file to write; its name chooses the form, as for `convert`
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Which side wins where they disagree
    #[arg(long, value_enum, value_name = "POLICY", default_value = "fail")]
    on_conflict: Conflict,
    /// Merge a find-db's rows solver by solver, not whole
    #[arg(long)]
    by_solver: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Conflict {
    /// Write nothing
    Fail,
    First,
    Second,
    /// The lower stored time, for find-dbs
    Faster,
}

/// Write a database in another form
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  miogate db convert gfx942130.db.bz2 --to gfx942130.db.txt
  miogate db convert gfx906_60.cd.pdb.txt --upgrade --to gfx906_60.db")]
struct ConvertArgs {
    /// A find-db, perf-db or kernel db
    file: PathBuf,
    /// The file to write: SQLite if it ends in .db, .udb, .kdb or .ukdb, otherwise text; add .bz2 or .gz to pack it
    #[arg(long, value_name = "FILE")]
    to: PathBuf,
    /// Sort the keys, and rewrite the find-db entries of ROCm up to 5.5 and the perf-db keys of MIOpen up to 2.2
    #[arg(long)]
    upgrade: bool,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    match args.command {
        Command::Check(args) => check::main(&args, shared),
        Command::Diff(args) => diff::main(&args, shared),
        Command::Merge(args) => merge(&args, shared),
        Command::Convert(args) => convert(&args, shared),
        Command::Solvers(args) => solvers::main(&args, shared),
    }
}

fn merge(args: &MergeArgs, shared: &Shared) -> Result<Exit> {
    let [first, second] = load_pair([&args.first, &args.second], shared)?;
    warn_of_repeats(&args.first, &first);
    warn_of_repeats(&args.second, &second);
    let policy = match args.on_conflict {
        Conflict::Fail => OnConflict::Fail,
        Conflict::First => OnConflict::First,
        Conflict::Second => OnConflict::Second,
        Conflict::Faster => OnConflict::Faster,
    };
    let mut merger = Merger::new(policy, first.kind())?;
    let merged = match (first, second) {
        (Database::Kernels(first), Database::Kernels(second)) => Database::Kernels(merger.kernels(first, second)?),
        (first, second) => Database::Text(merger.text(&first.into_text(), &second.into_text(), args.by_solver)?),
    };
    dbfile::write(&args.to, &merged)?;
    let (tally, path) = (merger.tally, args.to.display().to_string());
    if shared.json() {
        out::fields(json!({"path": path, "keys": tally.keys, "added": tally.added,
            "conflicts": tally.conflicts, "replaced": tally.replaced,
        }));
    } else {
        out::say(format_args!(
            "{path}: {} keys, {} from the second file alone; it won {} of {} conflicts",
            tally.keys, tally.added, tally.replaced, tally.conflicts
        ));
    }
    Ok(Exit::Success)
}

fn convert(args: &ConvertArgs, shared: &Shared) -> Result<Exit> {
    let loaded = load(&args.file, shared)?;
    if args.upgrade || dbfile::sqlite_kind_named(&args.to).is_some() {
        warn_of_repeats(&args.file, &loaded);
    }
    let database = match loaded {
        Database::Text(db) if args.upgrade => Database::Text(db.upgraded().map_err(|error| error.in_file(&args.file))?),
        database => database,
    };
    let kind = database.kind();
    if args.upgrade || shared.skip_bad_lines || !dbfile::repack(&args.file, &args.to, kind)? {
        dbfile::write(&args.to, &database)?;
    }
    let (keys, path) = (database.into_text().index().len(), args.to.display().to_string());
    if shared.json() {
        out::fields(json!({"path": path, "kind": kind, "keys": keys}));
    } else {
        out::say(format_args!("{path}: a {} of {keys} keys", kind.name()));
    }
    Ok(Exit::Success)
}

/// For a result that has room for only one line with each key.
fn warn_of_repeats(path: &Path, database: &Database) {
    if let Database::Text(db) = database
        && let repeats @ 1.. = db.rows().count() - db.first_rows().count()
    {
        let lines = crate::words::count(repeats, "line");
        out::warn(format_args!("{}: left out {lines} with a repeated key, which MIOpen does not read", path.display()));
    }
}

/// A database without malformed lines. One is an error, unless `--skip-bad-lines` was given.
fn load(path: &Path, shared: &Shared) -> Result<Database> {
    match dbfile::read(path)? {
        Database::Text(db) => well_formed(db, shared).map(Database::Text).map_err(|error| error.in_file(path)),
        kernels @ Database::Kernels(_) => Ok(kernels),
    }
}

pub(super) fn well_formed(db: TextDb, shared: &Shared) -> Result<TextDb> {
    let kind = db.kind.name();
    let (db, errors) = crate::tuningdb::check::without_malformed(db);
    match errors.into_iter().next() {
        Some(first) if shared.skip_bad_lines => {
            out::warn(format_args!("skipped the malformed lines of a {kind}, from line {}", first.line.unwrap_or(1)));
            Ok(db)
        }
        Some(first) => {
            Err(first.help("`miogate db check` lists every malformed line, and --skip-bad-lines leaves them out"))
        }
        None => Ok(db),
    }
}

/// Two databases of one kind, read side by side, since unpacking is most of the work.
fn load_pair(paths: [&Path; 2], shared: &Shared) -> Result<[Database; 2]> {
    let (first, second) = std::thread::scope(|scope| {
        let second = scope.spawn(|| load(paths[1], shared));
        (load(paths[0], shared), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let mut pair = [first?, second?];
    for (this, other) in [(0, 1), (1, 0)] {
        let kind = pair[other].kind();
        // An empty text file is of either kind.
        if let Database::Text(db) = &mut pair[this]
            && kind != Kind::Kernel
            && db.lines().next().is_none()
        {
            db.kind = kind;
        }
    }
    let [a, b] = [0, 1].map(|at| format!("{} is a {}", paths[at].display(), pair[at].kind().name()));
    if pair[0].kind() == pair[1].kind() {
        Ok(pair)
    } else {
        Err(Error::input(format!("{a}, but {b}")).help("name two files of one kind"))
    }
}
