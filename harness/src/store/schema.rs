//! The schema creates and migrates itself.
//!
//! Each part of the store has a list of steps, and its format version is how many of them have been taken.
//! A step is one statement that creates a table or an index, or adds a column. Released steps never change; new
//! ones go at the end. Tables start with `miogate_`, since the database may be MITuna's. Columns are `BIGINT`,
//! `DOUBLE` or one of the words in [`DIALECT`].

use sqlx::mysql::MySqlDatabaseError;

use super::sql::{LOCK_SECONDS, Sql};
use super::{blobs, golden, runs, sessions};
use crate::error::{Error, Result};

pub type Part = (&'static str, &'static [&'static str]);

pub const PARTS: [Part; 4] =
    [("blobs", blobs::STEPS), ("runs", runs::STEPS), ("sessions", sessions::STEPS), ("golden", golden::STEPS)];

/// A word in a step, and what SQLite and MySQL are given for it.
const DIALECT: [[&str; 3]; 4] = [
    // Up to 255 bytes that can be a key. MySQL's collations would ignore letter case or trailing spaces.
    ["{name}", "TEXT", "VARBINARY(255)"],
    ["{text}", "TEXT", "LONGTEXT"],
    ["{bytes}", "BLOB", "LONGBLOB"],
    // Follows a table's columns.
    ["{table}", "", "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4"],
];

const VERSIONS: &str =
    "CREATE TABLE miogate_schema (part {name} NOT NULL PRIMARY KEY, version BIGINT NOT NULL) {table}";
/// MySQL's numbers for a table, a column and an index that exist already.
const EXISTS: [u16; 3] = [1050, 1060, 1061];

pub fn migrate(sql: &mut Sql<'_>, parts: &[Part]) -> Result<()> {
    // The usual case takes no lock, and works for an account that may only read.
    if has_versions(sql)? && versions(sql, parts)?.iter().zip(parts).all(|(taken, part)| *taken == part.1.len()) {
        return Ok(());
    }
    lock(sql)?;
    if !has_versions(sql)? {
        take(sql, VERSIONS)?;
    }
    for (taken, (part, steps)) in versions(sql, parts)?.into_iter().zip(parts) {
        for (step, version) in steps.iter().zip(1u32..).skip(taken) {
            take(sql, step)?;
            sql.execute("REPLACE INTO miogate_schema (part, version) VALUES (?, ?)", &[part, &version])?;
        }
    }
    sql.script("COMMIT")
}

/// Starts a transaction once every other writer's has ended.
pub fn begin_writing(sql: &mut Sql<'_>) -> Result<()> {
    if sql.is_sqlite() {
        return sql.script("BEGIN IMMEDIATE");
    }
    sql.script("BEGIN")?;
    sql.script("SELECT version FROM miogate_schema WHERE part = 'blobs' FOR UPDATE")
}

/// MySQL commits at every change of the schema, so there a named lock stands in for the transaction. It ends with
/// the connection. Its time-out is finite because MariaDB takes a negative one for an error and locks nothing.
fn lock(sql: &mut Sql<'_>) -> Result<()> {
    if sql.is_sqlite() {
        return begin_writing(sql);
    }
    let ask = "SELECT GET_LOCK(LEFT(CONCAT('miogate ', DATABASE()), 64), ?)";
    match sql.row(ask, &[&LOCK_SECONDS.cast_signed()])?.map(|row| row.get::<Option<i64>>(0)).transpose()? {
        Some(Some(1)) => Ok(()),
        _ => Err(Error::machine(format!("another job has been migrating the store for over {LOCK_SECONDS} s"))
            .help("try again when it has ended")),
    }
}

fn has_versions(sql: &mut Sql<'_>) -> Result<bool> {
    let ask = if sql.is_sqlite() {
        "SELECT 1 FROM sqlite_master WHERE name = 'miogate_schema'"
    } else {
        "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'miogate_schema'"
    };
    Ok(sql.row(ask, &[])?.is_some())
}

/// How many steps of each part have been taken.
fn versions(sql: &mut Sql<'_>, parts: &[Part]) -> Result<Vec<usize>> {
    let mut taken = vec![0; parts.len()];
    for row in sql.rows("SELECT part, version FROM miogate_schema", &[])? {
        let (part, version) = (row.get::<String>(0)?, row.get::<u32>(1)? as usize);
        let at = parts.iter().position(|(name, _)| *name == part);
        match (at, at.map_or(0, |at| parts[at].1.len())) {
            (Some(at), known) if version <= known => taken[at] = version,
            (_, known) => return Err(Error::too_new("store", format!("{part}/{version}"), format!("{part}/{known}"))),
        }
    }
    Ok(taken)
}

fn take(sql: &mut Sql<'_>, step: &str) -> Result<()> {
    let engine = if sql.is_sqlite() { 1 } else { 2 };
    let statement = DIALECT.iter().fold(step.to_owned(), |text, words| text.replace(words[0], words[engine]));
    sql.try_script(&statement).or_else(|error| {
        // On MySQL a job can die between taking a step and recording it.
        let refusal = error.as_database_error().and_then(|refusal| refusal.try_downcast_ref::<MySqlDatabaseError>());
        if refusal.is_some_and(|refusal| EXISTS.contains(&refusal.number())) {
            Ok(())
        } else {
            Err(sql.failure(&error))
        }
    })
}
