//! A few find-db and perf-db rows that belong together, kept as MIOpen wrote them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Each map takes a key to the text after its `=`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rows {
    pub find: BTreeMap<String, String>,
    pub perf: BTreeMap<String, String>,
}

impl Rows {
    pub fn is_empty(&self) -> bool {
        self.find.is_empty() && self.perf.is_empty()
    }

    /// Lays `top` over these rows as MIOpen lays a user database over the system's: a find-db row hides
    /// the whole row below it, and a perf-db entry hides only the same solver's entry.
    pub fn overlay(&mut self, top: &Self) {
        self.find.extend(top.find.clone());
        for (key, entries) in &top.perf {
            let solver = |entry: &str| entry.split(':').next().map(str::to_owned);
            let hidden: Vec<_> = entries.split(';').map(solver).collect();
            let below = self.perf.get(key).into_iter().flat_map(|row| row.split(';'));
            let merged: Vec<&str> = entries.split(';').chain(below.filter(|e| !hidden.contains(&solver(e)))).collect();
            self.perf.insert(key.clone(), merged.join(";"));
        }
    }
}
