//! `miogate db solvers`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::out;
use crate::cli::shared::Shared;
use crate::dbfile;
use crate::error::{Exit, Result};
use crate::tuningdb::Kind;
use crate::tuningdb::solvers::{Standings, standings};

/// Show which solver wins where in a find-db, by how much, and where the naive solver wins
#[derive(Debug, clap::Args)]
#[command(after_help = "A lead is the runner-up's stored time over the winner's.

Example:
  miogate db solvers gfx90a6e.HIP.fdb.txt.bz2 --matching FP16-W")]
pub struct Args {
    /// A find-db
    file: PathBuf,
    /// Count only the keys that hold this text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    matching: String,
    /// How many of the naive solver's keys to list; JSON has them all
    #[arg(long, value_name = "N", default_value = "10")]
    top: usize,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let db = dbfile::read_text(&args.file, Kind::Find)?;
    let db = super::well_formed(db, shared).map_err(|error| error.in_file(&args.file))?;
    let Standings { keys, solvers, naive } = standings(db.first_rows().filter(|(key, _)| key.contains(&args.matching)));
    if shared.json() {
        out::fields(json!({"keys": keys, "solvers": solvers, "naive": naive}));
        return Ok(Exit::Success);
    }
    let times = |lead: Option<f64>| lead.map_or("-".to_owned(), |lead| format!("{lead:.2}x"));
    let rows = solvers.iter().map(|standing| {
        let classes = standing.wins_by_class.iter().take(2).map(|class| format!("{} ({})", class.class, class.wins));
        vec![
            standing.solver.clone(),
            standing.wins.to_string(),
            standing.listed.to_string(),
            times(standing.median_lead),
            times(standing.greatest_lead),
            classes.collect::<Vec<_>>().join(", "),
        ]
    });
    out::table(&["solver", "wins", "listed", "median lead", "greatest", "wins most in"], rows);
    out::say(format_args!("\nthe naive solver wins {} of {keys} keys", naive.len()));
    let slowest = naive.iter().take(args.top).map(|win| {
        let next = win.runner_up.as_ref().zip(win.runner_up_ms).map(|(solver, ms)| format!("{solver} {ms} ms"));
        vec![win.key.clone(), win.ms.to_string(), next.unwrap_or("none".to_owned())]
    });
    if slowest.len() > 0 {
        out::table(&["key", "ms", "runner-up"], slowest);
    }
    Ok(Exit::Success)
}
