//! Reading many runs at once, and setting bad ones aside.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::runs::find;
use super::sql::{Sql, damaged};
use crate::error::Result;
use crate::outcome::Environment;
use crate::trend::Run;

/// A stored run, without its times.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Listed {
    pub target: String,
    pub status: String,
    /// How many problems have a time.
    pub timed: u32,
    /// Why history leaves it out.
    pub excluded: Option<String>,
    pub environment: Environment,
}

impl Store {
    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<Listed>> {
        let query = "SELECT target, status, timed, excluded, environment FROM miogate_runs ORDER BY started, id";
        let rows = self.read(|sql| sql.rows(query, &[]))?;
        let listed = rows.iter().map(|row| {
            let environment = parsed(row.get::<String>(4)?.as_bytes())?;
            Ok(Listed {
                target: row.get(0)?,
                status: row.get(1)?,
                timed: row.get(2)?,
                excluded: row.get(3)?,
                environment,
            })
        });
        listed.collect()
    }

    /// The times of these runs.
    pub fn times(&self, runs: Vec<Listed>) -> Result<Vec<Run>> {
        let (mut catalogues, mut solvers) = (HashMap::new(), HashMap::new());
        let mut load = |sql: &mut Sql<'_>, environment: Environment| {
            let row =
                sql.row("SELECT problems, solvers, suites, times FROM miogate_runs WHERE id = ?", &[&environment.id])?;
            let row = row.ok_or_else(|| damaged(format!("the run {} has gone", environment.id)))?;
            let times: Vec<u8> = row.get(3)?;
            Ok(Run {
                environment,
                problems: shared(sql, row.get(0)?, &mut catalogues)?,
                solvers: shared(sql, row.get(1)?, &mut solvers)?,
                suites: parsed(row.get::<String>(2)?.as_bytes())?,
                times_ms: times.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect(),
            })
        };
        self.read(|sql| runs.into_iter().map(|run| load(sql, run.environment)).collect())
    }

    /// Leaves a run out of history, or with no reason lets it back in. Returns its full id.
    pub fn set_excluded(&self, name: &str, reason: Option<&str>) -> Result<String> {
        self.write(|sql| {
            let (id, _) = find(sql, name)?;
            sql.execute("UPDATE miogate_runs SET excluded = ? WHERE id = ?", &[&reason, &id])?;
            Ok(id)
        })
    }
}

/// A blob of JSON, read once however many runs name it.
fn shared<T: DeserializeOwned>(sql: &mut Sql<'_>, digest: String, known: &mut HashMap<String, Rc<T>>) -> Result<Rc<T>> {
    if let Some(value) = known.get(&digest) {
        return Ok(Rc::clone(value));
    }
    let value = Rc::new(parsed(&sql.blob(&digest)?)?);
    Ok(Rc::clone(known.entry(digest).or_insert(value)))
}

fn parsed<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(damaged)
}
