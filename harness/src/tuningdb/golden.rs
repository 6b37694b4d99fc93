//! A golden version as data. Versions are numbered from 1 for each target, and never change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Rows;
use crate::error::{Error, Result};
use crate::problem::perf_key_of_find_key;

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Promotion,
    Import,
    Rollback,
}

impl Action {
    pub fn name(self) -> &'static str {
        ["promotion", "import", "rollback"][self as usize]
    }
}

/// What `golden list` shows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct About {
    pub target: String,
    pub version: u32,
    pub action: Action,
    /// The session's label, the imported folder, or the version that was restored.
    pub source: String,
    pub reason: Option<String>,
    /// Seconds since 1970.
    pub created: i64,
    /// The GPU's part of MIOpen's file names.
    pub base: String,
    pub miopen: Option<String>,
    pub rocm: Option<String>,
    /// How many find-db keys it holds, and how many of them differ from the version before.
    pub keys: usize,
    pub changed: usize,
}

/// A kernel db in the store. Compiled code suits only the release that compiled it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernels {
    pub digest: String,
    pub miopen: String,
    pub rocm: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Golden {
    #[serde(flatten)]
    pub about: About,
    /// The import that it descends from, or 0.
    pub origin: u32,
    /// What is laid over the installed databases.
    pub rows: Rows,
    /// The installed rows that differed when they were covered; an empty record stands for no row.
    pub hidden: Rows,
    /// By find-db key: the logarithm of its measured time over its time at the origin.
    pub levels: BTreeMap<String, f64>,
    /// By find-db key; an import's are numbered.
    pub kernels: BTreeMap<String, Kernels>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    golden: T,
}

impl Golden {
    /// One row a line, so that it reviews well as a diff.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec_pretty(&Versioned { format: FORMAT, golden: self }).unwrap_or_default();
        json.push(b'\n');
        json
    }

    pub fn from_json(json: &[u8]) -> Result<Self> {
        let damaged = |error: serde_json::Error| {
            Error::input(format!("this is not a golden version: {error}"))
                .help("restore it from the archive or from git")
        };
        let Versioned { format, golden } =
            serde_json::from_slice::<Versioned<&serde_json::value::RawValue>>(json).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::too_new("golden version", format, FORMAT));
        }
        serde_json::from_str(golden.get()).map_err(damaged)
    }

    /// The version after this one, so far with the same contents.
    pub fn successor(&self, about: About) -> Self {
        Self { about: About { version: self.about.version.saturating_add(1), ..about }, ..self.clone() }
    }

    /// Fills in the counts of `about`.
    pub fn count_against(&mut self, before: &Self) {
        let dropped = before.rows.find.keys().filter(|key| !self.rows.find.contains_key(*key)).count();
        let differing = self.rows.find.iter().filter(|(key, text)| before.rows.find.get(*key) != Some(text)).count();
        (self.about.keys, self.about.changed) = (self.rows.find.len(), differing + dropped);
    }

    /// Lays `top` over its rows, and remembers what they cover of `installed`.
    pub fn cover(&mut self, top: &Rows, installed: &Rows) {
        self.rows.overlay(top);
        let sides = [
            (&top.find, &self.rows.find, &installed.find, &mut self.hidden.find),
            (&top.perf, &self.rows.perf, &installed.perf, &mut self.hidden.perf),
        ];
        for (top, ours, installed, hidden) in sides {
            for key in top.keys() {
                match installed.get(key) {
                    same if same == ours.get(key) => hidden.remove(key),
                    other => hidden.insert(key.clone(), other.cloned().unwrap_or_default()),
                };
            }
        }
    }

    /// The keys of `installed` that it hides and that have changed since, so that a run does not time the change.
    pub fn hides_changed<'a>(&self, installed: &'a Rows) -> Vec<&'a str> {
        let sides = [
            (&installed.find, &self.rows.find, &self.hidden.find),
            (&installed.perf, &self.rows.perf, &self.hidden.perf),
        ];
        let changed = sides.into_iter().flat_map(|(installed, ours, hidden)| {
            let is_news = |(key, text): &(&String, &String)| {
                ours.get(*key).is_some_and(|ours| ours != *text) && hidden.get(*key) != Some(text)
            };
            installed.iter().filter(is_news).map(|(key, _)| key.as_str()).collect::<Vec<_>>()
        });
        changed.collect()
    }

    /// The logarithm of a key's time under this version over its time under `other`, unless that was never measured.
    pub fn level_over(&self, other: &Self, key: &str) -> Option<f64> {
        let level = |golden: &Self| golden.levels.get(key).copied().unwrap_or(0.0);
        let perf_key = perf_key_of_find_key(key).unwrap_or_default();
        let came_by_import = |golden: &Self| {
            golden.origin != 0 && (golden.hidden.find.contains_key(key) || golden.hidden.perf.contains_key(&perf_key))
        };
        if self.origin == other.origin || !came_by_import(self) && !came_by_import(other) {
            return Some(level(self) - level(other));
        }
        (self.rows_for(key) == other.rows_for(key)).then_some(0.0)
    }

    /// Its own find-db and perf-db rows for a find-db key.
    pub fn rows_for(&self, key: &str) -> [Option<&String>; 2] {
        [self.rows.find.get(key), perf_key_of_find_key(key).and_then(|key| self.rows.perf.get(&key))]
    }
}
