//! `miogate db diff`.

use std::path::PathBuf;

use serde::Serialize;

use crate::cli::out;
use crate::cli::shared::{Shared, positive};
use crate::error::{Error, Exit, Result};
use crate::outcome::SCHEMA;
use crate::tuningdb::Kind;
use crate::tuningdb::diff::{Diff, Side, diff};

/// Show how two databases differ
#[derive(Debug, clap::Args)]
#[command(after_help = "Stored times are compared, so a ratio describes the files and is no measured regression.

Example:
  miogate db diff rocm-6.1/gfx942130.HIP.fdb.txt gfx942130.HIP.fdb.txt --fail-on slower,removed")]
pub struct Args {
    /// A find-db, perf-db or kernel db
    old: PathBuf,
    /// Another of that kind
    new: PathBuf,
    /// Exit 1 if any key is one of these
    #[arg(long, value_enum, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<Failure>,
    /// How far a stored time may move before its key counts as slower or faster
    #[arg(long, value_name = "PCT", default_value = "5", value_parser = |word: &str| positive(word.trim_end_matches('%')))]
    threshold: f64,
    /// How many keys to list; JSON has them all
    #[arg(long, value_name = "N", default_value = "10")]
    top: usize,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Failure {
    Slower,
    Removed,
    Added,
    OtherSolver,
    /// Added, removed or changed in any way
    Different,
}

#[derive(Serialize)]
struct Output<'a> {
    schema: u32,
    kind: Kind,
    threshold_percent: f64,
    #[serde(flatten)]
    diff: &'a Diff,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let [old, new] = super::load_pair([&args.old, &args.new], shared)?.map(|database| database.into_text());
    if old.kind != Kind::Find && args.fail_on.iter().any(|it| matches!(it, Failure::Slower | Failure::OtherSolver)) {
        return Err(Error::input(format!("a {} has no times and no first solver", old.kind.name()))
            .help("use --fail-on removed, added or different"));
    }
    let diff = diff(old.kind, &old.index(), &new.index(), args.threshold / 100.0);
    if shared.json() {
        out::json(&Output { schema: SCHEMA, kind: old.kind, threshold_percent: args.threshold, diff: &diff });
    } else {
        show(old.kind, &diff, args.threshold, args.top);
    }
    let mut exit = Exit::Success;
    for failure in &args.fail_on {
        let (count, how) = match failure {
            Failure::Slower => (diff.slower, "slower"),
            Failure::Removed => (diff.removed, "removed"),
            Failure::Added => (diff.added, "added"),
            Failure::OtherSolver => (diff.other_solver, "with another first solver"),
            Failure::Different => (diff.keys.len(), "different"),
        };
        if count > 0 {
            out::note(format_args!("failed: {count} keys {how}"));
            exit = Exit::Refused;
        }
    }
    Ok(exit)
}

pub fn show(kind: Kind, diff: &Diff, percent: f64, top: usize) {
    out::say(format_args!(
        "{} to {} keys: {} added, {} removed, {} the same, {} changed",
        diff.old_keys, diff.new_keys, diff.added, diff.removed, diff.same, diff.changed
    ));
    if let Some((worst, mean)) = diff.worst_ratio.zip(diff.geometric_mean) {
        out::say(format_args!("{} with another first solver", diff.other_solver));
        out::say(format_args!(
            "stored times: {} over {percent}% slower, {} over twice as slow, {} over {percent}% faster; \
             worst ratio {worst:.2}, geometric mean {mean:.3}",
            diff.slower, diff.twice_slower, diff.faster
        ));
    }
    let describe = |side: &Option<Side>| match side {
        Some(Side::First { solver, ms }) => format!("{solver} {ms} ms"),
        Some(Side::Record { record }) => crate::error::quoted(record),
        None => "-".to_owned(),
    };
    let rows = diff.keys.iter().take(top).map(|key| {
        let ratio = key.ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        vec![key.key.clone(), describe(&key.old), describe(&key.new), ratio]
    });
    if rows.len() > 0 {
        out::table(&["key", "old", "new", if kind == Kind::Find { "ratio" } else { "" }], rows);
    }
    if diff.keys.len() > top {
        out::say(format_args!("... and {} more; --top N or --format json lists them", diff.keys.len() - top));
    }
}
