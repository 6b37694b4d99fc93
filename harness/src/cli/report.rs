//! `miogate report`.

use std::path::{Path, PathBuf};

use super::libtest::Libtest;
use super::shared::Shared;
use super::{out, publish};
use crate::error::{Exit, Result};
use crate::outcome::Report;
use crate::report;
use crate::run::folder;
use crate::run::merge::Shards;

/// Merge the shards of a run, judge them as one, and write the reports
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  miogate report shard1 shard2 shard3 --out merged\n  miogate report RUN --format json"
)]
pub struct Args {
    /// The folders that `run` wrote
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    merge(&args.runs, shared.out.as_deref(), shared, |report| {
        if shared.json() {
            out::json(report)
        } else {
            Libtest::default().tell(report, std::iter::empty(), shared.format)
        }
    })
}

/// Merges `runs` into `out`, publishes the result and lets `tell` print it. One run is by default reported in place.
pub fn merge(runs: &[PathBuf], out: Option<&Path>, shared: &Shared, tell: impl FnOnce(&Report)) -> Result<Exit> {
    let store = shared.store()?;
    let mut shards = Shards::read(runs).inspect_err(|_| {
        // CI publishes whatever is there, and an earlier merge's verdict is not this one's.
        out.filter(|out| out.join(folder::SHARDS).is_dir()).into_iter().for_each(report::remove);
    })?;
    let folder = match (out, runs) {
        (Some(out), _) => out.to_owned(),
        (None, [only]) => only.clone(),
        (None, _) => {
            folder::default_path(&shared.state, &format!("{}-merged", shards.tallies[0].header.environment.id))
        }
    };
    let report = shards.merge_into(&folder)?;
    drop(shards);
    report.notes.iter().for_each(|note| out::note(format_args!("note: {note}")));
    Ok(publish::publish(&report, &folder, Some(&store), || tell(&report)))
}
