//! What is wrong in a text database: whatever MIOpen would skip, misread or trip over without a word.

use std::collections::hash_map::{Entry, HashMap};

use serde::Serialize;

use super::record::Timed;
use super::{Kind, TextDb, keys};
use crate::error::{Error, quoted};
use crate::problem::perf_key_of_find_key;
use crate::suite::Suite;

/// A file of the wrong kind has a flaw on every line, and nobody reads a million of them.
const MOST_LISTED: usize = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub keys: usize,
    pub entries: usize,
    pub malformed_lines: usize,
    pub duplicate_keys: usize,
    /// Keys with a time of zero or one that is not finite.
    pub zero_times: usize,
}

/// How many of the suites' convolutions have a row.
#[derive(Debug, Serialize)]
pub struct Coverage {
    pub problems: usize,
    pub covered: usize,
    pub suites: Vec<SuiteCoverage>,
}

#[derive(Debug, Serialize)]
pub struct SuiteCoverage {
    pub name: String,
    pub problems: usize,
    pub covered: usize,
}

#[derive(Debug)]
pub struct Checked {
    pub counts: Counts,
    pub errors: Vec<Error>,
    pub coverage: Coverage,
}

pub fn check(db: &TextDb, suites: &[Suite]) -> Checked {
    let (mut counts, mut errors) = (Counts::default(), Vec::new());
    let mut report = |count: &mut usize, line: usize, error: Error| {
        *count += 1;
        if *count <= MOST_LISTED {
            errors.push(error.at_line(line));
        }
    };
    let mut first_lines = HashMap::new();
    for (number, line) in db.lines() {
        let row = match read_row(db.kind, line) {
            Ok(row) => row,
            Err(error) => {
                report(&mut counts.malformed_lines, number, error);
                continue;
            }
        };
        match first_lines.entry(row.key) {
            Entry::Occupied(first) => report(&mut counts.duplicate_keys, number, duplicate(row.key, *first.get())),
            Entry::Vacant(slot) => {
                slot.insert(number);
                counts.entries += row.entries;
                if let Some(entry) = row.unmeasured {
                    report(&mut counts.zero_times, number, unmeasured(row.key, &entry));
                }
            }
        }
    }
    counts.keys = first_lines.len();
    let has = |key: &str| {
        first_lines.contains_key(key)
            || db.kind == Kind::Perf && perf_key_of_find_key(key).is_some_and(|key| first_lines.contains_key(&*key))
    };
    Checked { counts, errors, coverage: coverage(suites, has) }
}

fn coverage(suites: &[Suite], has: impl Fn(&str) -> bool) -> Coverage {
    let mut all = HashMap::new();
    let of_suite = |suite: &Suite| {
        let keys = suite.layers.iter().filter_map(|layer| layer.problem.key());
        let found: Vec<bool> = keys.map(|key| *all.entry(key).or_insert_with_key(|key| has(key))).collect();
        let covered = found.iter().filter(|found| **found).count();
        SuiteCoverage { name: suite.name.clone(), problems: found.len(), covered }
    };
    let suites = suites.iter().map(of_suite).collect();
    Coverage { problems: all.len(), covered: all.values().filter(|found| **found).count(), suites }
}

/// The database without its malformed lines, and the error of each.
pub fn without_malformed(db: TextDb) -> (TextDb, Vec<Error>) {
    let error_of = |(number, line)| read_row(db.kind, line).err().map(|error| error.at_line(number));
    let errors: Vec<Error> = db.lines().filter_map(error_of).take(MOST_LISTED).collect();
    if errors.is_empty() {
        return (db, errors);
    }
    let text = db.lines().filter(|(_, line)| read_row(db.kind, line).is_ok()).flat_map(|(_, line)| [line, "\n"]);
    (TextDb { kind: db.kind, text: text.collect() }, errors)
}

struct Row<'a> {
    key: &'a str,
    entries: usize,
    unmeasured: Option<Timed<'a>>,
}

fn read_row(kind: Kind, line: &str) -> Result<Row<'_>, Error> {
    let malformed = |cause: String| {
        let value = if kind == Kind::Find { "ms,workspace,Algorithm" } else { "parameters" };
        Error::input(cause).help(format!("a {} line is KEY=Solver:{value};...: mend it or delete it", kind.name()))
    };
    let (key, record) = line.split_once('=').ok_or_else(|| malformed(format!("{} has no `=`", quoted(line))))?;
    if !(if kind == Kind::Find { keys::is_find_key(key) } else { keys::is_perf_key(key) }) {
        return Err(malformed(format!("{} is not a {} key", quoted(key), kind.name())));
    }
    let mut row = Row { key, entries: 0, unmeasured: None };
    for entry in record.strip_suffix(';').unwrap_or(record).split(';') {
        let bad = |why: &str| malformed(format!("the entry {} is malformed: {why}", quoted(entry)));
        let (id, value) =
            entry.split_once(':').filter(|(id, _)| !id.is_empty()).ok_or_else(|| bad("it names no solver"))?;
        row.entries += 1;
        if kind == Kind::Find {
            let timed = Timed::parse(id, value).map_err(bad)?;
            // A negative time is MIOpen's own mark for "try this last".
            row.unmeasured = row.unmeasured.or(Some(timed).filter(|timed| timed.ms == 0.0 || !timed.ms.is_finite()));
        }
    }
    Ok(row)
}

fn duplicate(key: &str, first: usize) -> Error {
    Error::input(format!("duplicate key {key}: MIOpen reads only line {first}")).help("delete one of the two lines")
}

fn unmeasured(key: &str, entry: &Timed) -> Error {
    let time = if entry.ms == 0.0 { "zero time".to_owned() } else { format!("time of {}", entry.ms) };
    Error::input(format!("{key} has a {time} for {}", quoted(entry.solver)))
        .help("a failed measurement can outrank every real one: tune this problem again, or delete the entry")
}
