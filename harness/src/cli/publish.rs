//! What follows every verdict: the report files, the store, and the last words.

use std::path::Path;

use super::out;
use crate::error::Exit;
use crate::outcome::{Report, Status};
use crate::report;
use crate::store::{Location, Store};

/// Writes the reports, stores the run if `store` is given, lets `tell` print the results, and gives the exit code.
pub fn publish(report: &Report, folder: &Path, store: Option<&Location>, tell: impl FnOnce()) -> Exit {
    let written = report::write(folder, report);
    let judged = report.status != Status::Broken && report.problems.iter().any(|problem| problem.samples > 0);
    let stored = store.filter(|_| judged).map_or(Ok(()), |location| Store::open(location)?.add_run(report).map(drop));
    tell();
    if let Err(error) = stored {
        let folder = shell_words::quote(&folder.to_string_lossy()).into_owned();
        out::warn(format_args!(
            "the run was not stored: {}\n  help: its folder is kept; store it later with `miogate store add {folder}`",
            error.cause
        ));
    }
    out::note(format_args!("{} on {}: {}", report.status.name().to_uppercase(), report.target, report.headline));
    match written {
        Ok(()) => {
            out::note(format_args!(
                "{} launches in {:.1} s; report: {}",
                report.launches,
                report.seconds,
                folder.join(report::PAGE).display()
            ));
            report.status.exit()
        }
        Err(error) => {
            out::note(format_args!("error: {error}"));
            // A retry must not get the chance to reroll a verdict that is not green.
            if report.status == Status::Green { error.exit } else { report.status.exit() }
        }
    }
}
