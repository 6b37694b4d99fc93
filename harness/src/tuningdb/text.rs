//! A find-db or perf-db in its text form. The text is kept whole, so writing it back loses nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::{Rows, record};
use crate::error::{Error, Result, quoted};
use crate::problem::perf_key_of_find_key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Find,
    Perf,
    Kernel,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["find-db", "perf-db", "kernel db"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextDb {
    pub kind: Kind,
    pub text: String,
}

impl TextDb {
    /// Tells the kind from the first rows and, where they do not say, from the file's name.
    pub fn new(text: String, file_name: &str) -> Self {
        let sample = || text.lines().filter_map(|line| line.split_once('=')).take(100);
        let is_find = sample().any(|(_, record)| record.contains(",miopenConvolution"))
            || file_name.contains("fdb") && sample().all(|(key, _)| key.contains('-'));
        Self { kind: if is_find { Kind::Find } else { Kind::Perf }, text }
    }

    /// The lines that are not blank, with their numbers.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim().is_empty())
    }

    /// Every key and record, repeated keys included.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &str)> {
        // A kernel's key holds its compiler options, with their own `=`.
        let in_key = self.kind == Kind::Kernel;
        self.text.lines().filter_map(move |line| if in_key { line.rsplit_once('=') } else { line.split_once('=') })
    }

    /// The rows that MIOpen sees, in order: the first line with a key wins.
    pub fn first_rows(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut seen = HashSet::new();
        self.rows().filter(move |(key, _)| seen.insert(*key))
    }

    /// As [`Self::first_rows`], to look keys up.
    pub fn index(&self) -> HashMap<&str, &str> {
        let mut index = HashMap::new();
        for (key, record) in self.rows() {
            index.entry(key).or_insert(record);
        }
        index
    }

    /// As [`Self::index`], sorted and owned.
    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.index().into_iter().map(|(key, record)| (key.to_owned(), record.to_owned())).collect()
    }

    /// In today's spelling: find-db entries keyed by solver, and perf-db keys of 24 values.
    pub fn upgraded(&self) -> Result<Self> {
        let mut rows = BTreeMap::new();
        for (key, record) in self.to_map() {
            if self.kind == Kind::Find {
                rows.insert(key, record::keyed_by_solver(&record));
                continue;
            }
            let shared: &mut String =
                rows.entry(perf_key_of_find_key(&key).unwrap_or_else(|| key.clone())).or_default();
            for (solver, params) in record::entries(&record) {
                match record::value_of(shared, solver) {
                    None => shared.extend([if shared.is_empty() { "" } else { ";" }, solver, ":", params]),
                    Some(other) if other == params => {}
                    Some(_) => return Err(clash(&key, solver)),
                }
            }
        }
        Ok(Self { kind: self.kind, text: text_of(&rows) })
    }
}

fn clash(key: &str, solver: &str) -> Error {
    Error::input(format!("{} and another old key become one key, and give {solver} different parameters", quoted(key)))
        .help("delete one of the two entries")
}

/// The text of these rows, in their order.
pub fn text_of(rows: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let mut text = String::new();
    for (key, record) in rows {
        text.extend([key.as_ref(), "=", record.as_ref(), "\n"]);
    }
    text
}

/// `below` with the find-db or perf-db rows of `top` laid over it, sorted by key as system files are.
pub fn overlay_text(below: &TextDb, top: &Rows) -> String {
    let mut rows: BTreeMap<&str, &str> = below.index().into_iter().collect();
    let mut merged = Rows::default();
    let top = if below.kind == Kind::Find {
        &top.find
    } else {
        let hidden = top.perf.keys().filter_map(|key| Some((key.clone(), rows.get(key.as_str())?.to_string())));
        merged.perf.extend(hidden);
        merged.overlay(&Rows { perf: top.perf.clone(), ..Rows::default() });
        &merged.perf
    };
    rows.extend(top.iter().map(|(key, record)| (key.as_str(), record.as_str())));
    text_of(rows)
}
