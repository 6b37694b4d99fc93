//! A run's reports. Each is rendered from the same [`Report`], and only this file touches the disk.

mod csv;
mod failure;
mod history;
mod junit;
mod markdown;
mod page;
mod patterns;
mod plot;
mod view;

use std::path::{Path, PathBuf};

pub use failure::{failure_text, listing};
pub use history::{Story, sparkline};
use serde::Deserialize;
use view::View;
pub use view::drift_note;

use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::outcome::{Report, SCHEMA};
use crate::words;

pub const JSON: &str = "report.json";
pub const PAGE: &str = "index.html";
const JUNIT: &str = "junit.xml";
const CSV: &str = "results.csv";
const SUMMARY: &str = "summary.md";
/// Jenkins' content policy forbids inline styles, so every page has this file beside it.
const STYLE: (&str, &str) = ("miogate.css", include_str!("templates/miogate.css"));

/// Writes every report into a run's folder. One that fails does not stop the others; the first failure is returned.
pub fn write(folder: &Path, report: &Report) -> Result<()> {
    let view = View::new(report);
    let written = [
        files::write_with(&folder.join(JSON), |out| {
            out.write_all(&serde_json::to_vec_pretty(report)?).and_then(|()| writeln!(out))
        }),
        files::write_with(&folder.join(JUNIT), |out| junit::write(&view, out)),
        files::write_with(&folder.join(CSV), |out| csv::write(&view, out)),
        files::write(&folder.join(SUMMARY), markdown::summary(&view)),
        write_page(folder, PAGE, &page::Page::new(&view)),
    ];
    written.into_iter().collect()
}

/// Removes what [`write`] wrote, so that it cannot pass for a later verdict.
pub fn remove(folder: &Path) {
    for name in [JSON, JUNIT, CSV, SUMMARY, PAGE] {
        let _ = std::fs::remove_file(folder.join(name));
    }
}

/// Writes the history page into a folder, and returns its path.
pub fn write_history(folder: &Path, story: &Story<'_>) -> Result<PathBuf> {
    const NAME: &str = "history.html";
    write_page(folder, NAME, story).map(|()| folder.join(NAME))
}

fn write_page(folder: &Path, name: &str, page: &impl askama::Template) -> Result<()> {
    let style = files::write(&folder.join(STYLE.0), STYLE.1);
    files::write_with(&folder.join(name), |out| out.write_all(page.render().map_err(|e| e.into_io_error())?.as_bytes()))
        .and(style)
}

/// Whether `path` is a finished run's folder.
pub fn is_run(path: &Path) -> bool {
    path.join(JSON).exists()
}

/// Reads the report in a run's folder, or the `report.json` that `run` itself names.
pub fn read(run: &Path) -> Result<Report> {
    if run.is_dir() && !is_run(run) {
        return Err(Error::input(format!("this folder has no {JSON}"))
            .in_file(run)
            .help("name the folder of a finished run; `miogate report` renders one that has only a journal"));
    }
    let path = if run.is_dir() { run.join(JSON) } else { run.to_owned() };
    let text = files::read_text(&path, Limits { line_bytes: u64::MAX, ..Limits::DATA })?;
    parse(&text).map_err(|error| error.in_file(&path))
}

pub fn parse(text: &str) -> Result<Report> {
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    let parsed = serde_json::from_str::<Report>(text);
    // A newer report need not have today's shape.
    let schema = parsed.as_ref().map(|report| report.schema);
    let schema = schema.or_else(|_| serde_json::from_str::<Version>(text).map(|version| version.schema));
    if let Some(newer) = schema.ok().filter(|schema| *schema > SCHEMA) {
        return Err(Error::too_new("report", newer, SCHEMA));
    }
    parsed.map_err(|error| {
        Error::input(format!("this is not a run's report: {}", words::line(&error.to_string(), 300)))
            .at_line(error.line().max(1))
            .help("check that it is complete; `miogate report` writes it again from the run's journal")
    })
}

#[cfg(test)]
pub mod sample;
#[cfg(test)]
mod tests;
