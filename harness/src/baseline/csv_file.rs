//! A baseline as one sorted CSV table, so that one rename replaces all of it. `docs/formats.md` has the columns.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Baseline, Memory, Record, Sample, Stage};
use crate::error::{Error, Result, quoted};
use crate::problem::Problem;
use crate::table::{Row, Table, inert};

const FORMAT: u32 = 1;
const COLUMNS: [&str; 8] = ["record", "key", "solver", "pinned_ms", "on_main_ms", "samples", "command", "detail"];
const RESTORE: &str =
    "restore the file from its archive or from git, or start afresh with `miogate baseline record --restart`";

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct About {
    format: u32,
    target: String,
    golden: Option<u32>,
    stage: Stage,
    /// Shows that rows are missing, which would otherwise pass as problems with no baseline.
    problems: usize,
}

#[derive(Serialize, Deserialize)]
struct SuiteOnMain {
    suite: String,
    factor: f64,
}

impl Baseline {
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(COLUMNS)?;
        let mut fact =
            |record: &str, key: &str, detail: String| table.write_record([record, key, "", "", "", "", "", &detail]);
        let about = About {
            format: FORMAT,
            target: self.target.clone(),
            golden: self.golden,
            stage: self.stage,
            problems: self.problems.len(),
        };
        fact("baseline", "", serde_json::to_string(&about)?)?;
        for (number, run) in &self.runs {
            fact("run", &format!("r{number}"), serde_json::to_string(run)?)?;
        }
        for decision in &self.decisions {
            fact("decision", "", serde_json::to_string(decision)?)?;
        }
        for (suite, &factor) in &self.suites_on_main {
            fact("suite", "", serde_json::to_string(&SuiteOnMain { suite: suite.clone(), factor })?)?;
        }
        for (record, rows) in [("find", &self.tuned.find), ("perf", &self.tuned.perf)] {
            for (key, row) in rows {
                fact(record, &inert(key), serde_json::to_string(row)?)?;
            }
        }
        let mut problems: Vec<_> =
            self.problems.iter().map(|(problem, record)| (problem.label(), problem, record)).collect();
        problems.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        for (label, problem, record) in problems {
            let [pinned, on_main] =
                [record.pinned_ms, record.on_main_ms].map(|ms| ms.map_or(String::new(), |ms| ms.to_string()));
            let solver = inert(record.solver.as_deref().unwrap_or_default());
            table.write_record([
                "problem",
                &label,
                &solver,
                &pinned,
                &on_main,
                &samples_cell(record),
                &problem.to_string(),
                &if record.memory == Memory::default() {
                    String::new()
                } else {
                    serde_json::to_string(&record.memory)?
                },
            ])?;
        }
        table.flush()
    }

    pub fn parse_csv(text: &str) -> Result<Self> {
        let mut table = Table::open(text.as_bytes(), &["record", "detail"]).map_err(|error| error.help(RESTORE))?;
        let mut baseline = Self::default();
        let mut expected = None;
        while let Some(row) = table.next_row()? {
            baseline.read_row(&row, &mut expected).map_err(|error| error.at_line(row.line))?;
        }
        let found = baseline.problems.len();
        match expected {
            None => return Err(Error::input("it has no `baseline` row").help(RESTORE)),
            Some(expected) if expected != found => {
                return Err(Error::input(format!("it holds {found} problems, and its first row says {expected}"))
                    .help(format!("if you removed rows on purpose, correct that number; otherwise {RESTORE}")));
            }
            Some(_) => {}
        }
        match baseline.used_runs().into_iter().find(|run| !baseline.runs.contains_key(run)) {
            Some(run) => Err(Error::input(format!("samples name run r{run}, which has no row")).help(RESTORE)),
            None => Ok(baseline),
        }
    }

    fn read_row(&mut self, row: &Row, expected: &mut Option<usize>) -> Result<()> {
        let key = row.text("key");
        match row.text("record").to_lowercase().as_str() {
            "baseline" => {
                let Version { format } = detail(row)?;
                if format > FORMAT {
                    return Err(Error::too_new("baseline", format, FORMAT));
                }
                let about: About = detail(row)?;
                (self.target, self.golden, self.stage, *expected) =
                    (about.target, about.golden, about.stage, Some(about.problems));
            }
            "run" => {
                let number = key.strip_prefix(['r', 'R']).and_then(|number| number.parse().ok());
                self.runs.insert(number.ok_or_else(|| damaged("run number", &key))?, detail(row)?);
            }
            "decision" => self.decisions.push(detail(row)?),
            "suite" => {
                let SuiteOnMain { suite, factor } = detail(row)?;
                self.suites_on_main
                    .insert(suite, positive(factor).ok_or_else(|| damaged("factor", &row.text("detail")))?);
            }
            "find" => drop(self.tuned.find.insert(key.into_owned(), detail(row)?)),
            "perf" => drop(self.tuned.perf.insert(key.into_owned(), detail(row)?)),
            "problem" => {
                let problem = row
                    .text("command")
                    .parse::<Problem>()
                    .map_err(|error| Error::input(format!("its command is damaged: {}", error.cause)).help(RESTORE))?;
                if self.problems.insert(problem, record(row)?).is_some() {
                    return Err(Error::input("this problem has two rows").help("keep one of them"));
                }
            }
            other => return Err(damaged("kind of record", other)),
        }
        Ok(())
    }
}

fn detail<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_str(&row.text("detail"))
        .map_err(|error| Error::input(format!("its detail is damaged: {error}")).help(RESTORE))
}

fn damaged(what: &str, text: &str) -> Error {
    Error::input(format!("{} is not a valid {what}", quoted(text))).help(RESTORE)
}

/// Within what any time or factor could be, so that their products and logarithms stay finite.
fn positive(value: f64) -> Option<f64> {
    (1e-12..=1e12).contains(&value).then_some(value)
}

fn record(row: &Row) -> Result<Record> {
    let time = |column| {
        row.number(column)?.map(|ms| positive(ms).ok_or_else(|| damaged("time", &row.text(column)))).transpose()
    };
    let cell = row.text("samples");
    let mut samples: Vec<Sample> = cell
        .split_whitespace()
        .map(|word| sample(word).ok_or_else(|| damaged("sample", word)))
        .collect::<Result<_>>()?;
    if samples.is_empty() {
        return Err(damaged("list of samples", &cell));
    }
    samples.sort_by_key(|sample| sample.run);
    let solver = Some(row.text("solver").trim_start_matches('\'').to_owned()).filter(|solver| !solver.is_empty());
    let memory: Memory = if row.text("detail").is_empty() { Memory::default() } else { detail(row)? };
    if memory.former.values().flat_map(|former| former.numbers()).any(|number| positive(number).is_none()) {
        return Err(damaged("former level", &row.text("detail")));
    }
    Ok(Record { samples, solver, memory, pinned_ms: time("pinned_ms")?, on_main_ms: time("on_main_ms")? })
}

/// `r3c0:0.125` is run 3, its first card, and 0.125 ms. `*1.2` follows once the level has been moved.
fn samples_cell(record: &Record) -> String {
    let mut cell = String::new();
    for Sample { run, card, ms, factor } in &record.samples {
        let _ = write!(cell, "r{run}c{card}:{ms}");
        let _ = if *factor == 1.0 { write!(cell, " ") } else { write!(cell, "*{factor} ") };
    }
    cell.pop();
    cell
}

fn sample(word: &str) -> Option<Sample> {
    let (place, time) = word.strip_prefix(['r', 'R'])?.split_once(':')?;
    let (run, card) = place.split_once(['c', 'C'])?;
    let (ms, factor) = time.split_once('*').unwrap_or((time, "1"));
    let number = |text: &str| positive(text.parse().or_else(|_| text.replace(',', ".").parse()).ok()?);
    Some(Sample { run: run.parse().ok()?, card: card.parse().ok()?, ms: number(ms)?, factor: number(factor)? })
}
