//! Finished runs. Each is kept whole, as its report, and again as the few columns that `history` reads: a row for
//! every problem of every run would be a million rows a year.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::Store;
use super::sql::{Sql, damaged};
use crate::error::{Error, Result, quoted};
use crate::outcome::Report;

pub const STEPS: &[&str] = &[
    // `environment` and `suites` are JSON. `report`, `problems` and `solvers` name blobs, and most runs share the
    // last two. `times` has a little-endian f64 for each problem, 0 where there is none.
    "CREATE TABLE miogate_runs (
        id {name} NOT NULL PRIMARY KEY, target {name} NOT NULL, started BIGINT NOT NULL, status {name} NOT NULL,
        timed BIGINT NOT NULL, excluded {text}, environment {text} NOT NULL, report {name} NOT NULL,
        problems {name} NOT NULL, solvers {name} NOT NULL, suites {text} NOT NULL, times {bytes} NOT NULL) {table}",
    "CREATE INDEX miogate_runs_by_time ON miogate_runs (target, started)",
];

const NAME_BYTES: usize = 255;

/// What storing a run did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Added {
    New,
    /// It took the place of an earlier state of the same run, as after `--resume`.
    Replaced,
    /// The store has this run already, or a fuller state of it.
    Known,
}

impl Store {
    /// Stores a run under its id. Doing so twice is harmless.
    pub fn add_run(&self, report: &Report) -> Result<Added> {
        let Report { environment, target, .. } = report;
        let id = &environment.id;
        if let Some(name) = [id, target].into_iter().find(|name| !(1..=NAME_BYTES).contains(&name.len())) {
            return Err(Error::input(format!("{} cannot name a run or its target in the store", quoted(name)))
                .help("check that this report was written by miogate"));
        }
        let whole = gzip(&json(report)?).map_err(Error::machine)?;
        // In a fixed order, so that runs of the same suites share their blobs.
        let mut problems: Vec<_> = report.problems.iter().collect();
        problems.sort_by_key(|problem| &problem.command);
        let commands = json(&problems.iter().map(|problem| (&problem.command, &problem.suites)).collect::<Vec<_>>())?;
        let solvers = json(&problems.iter().map(|problem| &problem.solver).collect::<Vec<_>>())?;
        let suites = json(&report.suites.iter().map(|suite| (&suite.name, suite.ms)).collect::<BTreeMap<_, _>>())?;
        let times: Vec<u8> = problems.iter().flat_map(|problem| problem.ms.unwrap_or(0.0).to_le_bytes()).collect();
        let timed = problems.iter().filter(|problem| problem.ms.is_some()).count() as i64;
        self.write(|sql| {
            let known = sql.row("SELECT timed, report, excluded FROM miogate_runs WHERE id = ?", &[id])?;
            let (added, excluded) = match known {
                None => (Added::New, None),
                Some(row) if row.get::<i64>(0)? > timed || sql.blob(&row.get::<String>(1)?)? == whole => {
                    return Ok(Added::Known);
                }
                Some(row) => (Added::Replaced, row.get::<Option<String>>(2)?),
            };
            let blobs = [sql.put_blob(&whole)?, sql.put_blob(commands.as_bytes())?, sql.put_blob(solvers.as_bytes())?];
            sql.execute(
                "REPLACE INTO miogate_runs (id, target, started, status, timed, excluded, environment, report, problems,
                 solvers, suites, times) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                &[
                    id,
                    target,
                    &environment.started,
                    &report.status.name(),
                    &timed,
                    &excluded,
                    &json(environment)?,
                    &blobs[0],
                    &blobs[1],
                    &blobs[2],
                    &suites,
                    &times,
                ],
            )?;
            Ok(added)
        })
    }

    /// The run with this id, or the only one whose id starts so.
    pub fn run(&self, name: &str) -> Result<Report> {
        let packed = self.read(|sql| {
            let (_, report) = find(sql, name)?;
            sql.blob(&report)
        })?;
        let mut text = String::new();
        GzDecoder::new(&packed[..]).read_to_string(&mut text).map_err(damaged)?;
        crate::report::parse(&text)
    }
}

/// The id and the report's digest of the run that `name` stands for.
pub fn find(sql: &mut Sql<'_>, name: &str) -> Result<(String, String)> {
    let mut found = Vec::new();
    for row in sql.rows("SELECT id, report FROM miogate_runs WHERE id >= ? ORDER BY id LIMIT 2", &[&name])? {
        found.push((row.get::<String>(0)?, row.get(1)?));
    }
    found.retain(|(id, _)| id.starts_with(name));
    match &found[..] {
        [] => {
            Err(Error::input(format!("the store has no run {}", quoted(name))).help("`miogate store list` names them"))
        }
        [(first, _), (second, _)] if first != name => {
            Err(Error::input(format!("{} could be the run {first} or {second}", quoted(name)))
                .help("give more of its id"))
        }
        _ => Ok(found.swap_remove(0)),
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::input)
}

fn gzip(text: &str) -> std::io::Result<Vec<u8>> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(text.as_bytes())?;
    packed.finish()
}
