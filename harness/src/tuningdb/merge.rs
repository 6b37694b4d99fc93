//! Merging two databases. Where both hold the same thing with different values, a policy decides.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::{Kernel, Kind, TextDb, record, text_of};
use crate::error::{Error, Result, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Fail,
    First,
    Second,
    /// The lower stored time, for find-dbs. A failed measurement never wins.
    Faster,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub keys: usize,
    pub added: usize,
    pub conflicts: usize,
    /// The conflicts that the second file won.
    pub replaced: usize,
}

pub struct Merger {
    policy: OnConflict,
    pub tally: Tally,
}

impl Merger {
    pub fn new(policy: OnConflict, kind: Kind) -> Result<Self> {
        if policy == OnConflict::Faster && kind != Kind::Find {
            return Err(Error::input(format!("a {} holds no times, so neither side is faster", kind.name()))
                .help("use --on-conflict first or second"));
        }
        Ok(Self { policy, tally: Tally::default() })
    }

    /// Perf-db rows merge solver by solver, as MIOpen reads them. Find-db rows do so only if `by_solver`,
    /// since times that were taken apart do not rank solvers.
    pub fn text(&mut self, first: &TextDb, second: &TextDb, by_solver: bool) -> Result<TextDb> {
        let mut rows = first.to_map();
        for (key, theirs) in second.to_map() {
            match rows.get_mut(&key) {
                None => {
                    self.tally.added += 1;
                    rows.insert(key, theirs);
                }
                Some(ours) if *ours == theirs => {}
                Some(ours) if first.kind == Kind::Perf => *ours = self.entries(&key, ours, &theirs)?,
                Some(ours) if by_solver => {
                    *ours = self.entries(&key, &record::keyed_by_solver(ours), &record::keyed_by_solver(&theirs))?;
                }
                Some(ours) => {
                    if self.second_wins(&key, ours, &theirs)? {
                        *ours = theirs;
                    }
                }
            }
        }
        self.tally.keys = rows.len();
        Ok(TextDb { kind: first.kind, text: text_of(&rows) })
    }

    pub fn kernels(&mut self, first: Vec<Kernel>, second: Vec<Kernel>) -> Result<Vec<Kernel>> {
        let mut all: BTreeMap<String, Kernel> = first.into_iter().map(|kernel| (kernel.key(), kernel)).collect();
        for kernel in second {
            match all.entry(kernel.key()) {
                Entry::Vacant(slot) => {
                    self.tally.added += 1;
                    slot.insert(kernel);
                }
                Entry::Occupied(mut slot) => {
                    if slot.get().hash != kernel.hash && self.second_wins(slot.key(), "", "")? {
                        slot.insert(kernel);
                    }
                }
            }
        }
        self.tally.keys = all.len();
        Ok(all.into_values().collect())
    }

    fn entries(&mut self, key: &str, ours: &str, theirs: &str) -> Result<String> {
        let mut merged: Vec<(&str, &str)> = record::entries(ours).collect();
        let mut seen = BTreeSet::new();
        for entry in record::entries(theirs).filter(|entry| seen.insert(entry.0)) {
            match merged.iter_mut().find(|held| held.0 == entry.0) {
                None => merged.push(entry),
                Some(held) if *held == entry => {}
                Some(held) => {
                    if self.second_wins(key, &record::join([*held]), &record::join([entry]))? {
                        *held = entry;
                    }
                }
            }
        }
        Ok(record::join(merged))
    }

    fn second_wins(&mut self, key: &str, ours: &str, theirs: &str) -> Result<bool> {
        let time =
            |text| record::first(text).filter(record::Timed::is_measured).map_or(f64::INFINITY, |first| first.ms);
        let wins = match self.policy {
            OnConflict::Fail => {
                return Err(Error::input(format!("the two files disagree about {}", quoted(key)))
                    .help("say which wins with --on-conflict first, second or faster"));
            }
            OnConflict::First => false,
            OnConflict::Second => true,
            OnConflict::Faster => time(theirs) < time(ours),
        };
        self.tally.conflicts += 1;
        self.tally.replaced += usize::from(wins);
        Ok(wins)
    }
}
