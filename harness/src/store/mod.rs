//! The store: runs, tuning sessions and golden versions, in SQLite or in MySQL/MariaDB.
//!
//! Every transaction has a connection of its own. A session that lasts a week therefore never holds one that the
//! server has dropped, and a panic or a kill rolls its transaction back.

mod blobs;
mod golden;
mod history;
mod location;
mod runs;
mod schema;
mod sessions;
mod sql;

pub use history::Listed;
pub use location::Location;
pub use runs::Added;
use sql::Sql;
use tokio::runtime::Runtime;

use crate::error::{Error, Result};
use crate::files;

/// An open store with an up-to-date schema. Threads may share it.
#[derive(Debug)]
pub struct Store {
    location: Location,
    runtime: Runtime,
}

impl Store {
    /// Opens the store, creating or migrating its schema if need be.
    pub fn open(location: &Location) -> Result<Self> {
        if let Some(folder) = location.file().and_then(|file| file.parent()) {
            if location.is_default() { files::create_ignored_dir(folder)? } else { files::create_dir(folder)? }
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::machine(format!("cannot start the store's client: {error}")))?;
        let store = Self { location: location.clone(), runtime };
        store.connected(|sql| schema::migrate(sql, &schema::PARTS))?;
        Ok(store)
    }

    /// As [`Self::open`], for readers: a SQLite file that does not exist is not created.
    pub fn open_existing(location: &Location) -> Result<Option<Self>> {
        match location.file() {
            Some(file) if matches!(file.try_exists(), Ok(false)) => Ok(None),
            _ => Self::open(location).map(Some),
        }
    }

    /// Runs `work` on one consistent view of the store.
    fn read<T>(&self, work: impl FnOnce(&mut Sql<'_>) -> Result<T>) -> Result<T> {
        self.connected(|sql| {
            sql.script("BEGIN")?;
            work(sql)
        })
    }

    /// Runs `work` as the store's only writer, and keeps all that it did or, if it fails, none of it.
    /// Writers take turns across processes and hosts, so what `work` reads stays true until it returns.
    /// It must not start another transaction.
    fn write<T>(&self, work: impl FnOnce(&mut Sql<'_>) -> Result<T>) -> Result<T> {
        self.connected(|sql| {
            schema::begin_writing(sql)?;
            let done = work(sql)?;
            sql.script("COMMIT")?;
            Ok(done)
        })
    }

    fn connected<T>(&self, work: impl FnOnce(&mut Sql<'_>) -> Result<T>) -> Result<T> {
        let mut sql = Sql::connect(&self.location, &self.runtime)?;
        let done = work(&mut sql);
        sql.close();
        done
    }
}

#[cfg(test)]
pub mod scratch;
#[cfg(test)]
mod tests;
