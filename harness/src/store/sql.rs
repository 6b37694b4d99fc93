//! One connection behind blocking calls, with values that mean the same on both engines.

use std::time::Duration;

use sqlx::any::{AnyArguments, AnyQueryResult, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Connection, Row as _, ValueRef};
use tokio::runtime::Runtime;

use super::Location;
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a writer waits for its turn.
pub const LOCK_SECONDS: u64 = 120;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(LOCK_SECONDS + 10);
/// SQLite's codes for a file that is corrupt, and for one that is no database.
const DAMAGED: [&str; 2] = ["11", "26"];

type Statement = Query<'static, Any, AnyArguments>;

/// A statement's text is a constant, so users' text can reach it only as a bound value.
pub struct Sql<'a> {
    location: &'a Location,
    runtime: &'a Runtime,
    connection: AnyConnection,
}

impl<'a> Sql<'a> {
    pub fn connect(location: &'a Location, runtime: &'a Runtime) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let connection = wait(runtime, CONNECT_TIMEOUT, AnyConnection::connect(&location.url()))
            .map_err(|error| failure(location, "cannot open", &error))?;
        let mut sql = Self { location, runtime, connection };
        sql.script(&if sql.is_sqlite() {
            format!("PRAGMA busy_timeout = {}", LOCK_SECONDS * 1000)
        } else {
            format!("SET sql_mode = 'STRICT_ALL_TABLES', innodb_lock_wait_timeout = {LOCK_SECONDS}")
        })?;
        Ok(sql)
    }

    /// Rolls back whatever was not committed.
    pub fn close(self) {
        let _ = wait(self.runtime, CONNECT_TIMEOUT, self.connection.close());
    }

    pub fn is_sqlite(&self) -> bool {
        self.location.file().is_some()
    }

    /// Runs a statement that takes no values and is not prepared.
    pub fn script(&mut self, text: &str) -> Result<()> {
        self.try_script(text).map_err(|error| self.failure(&error))
    }

    pub fn try_script(&mut self, text: &str) -> sqlx::Result<()> {
        let running = sqlx::raw_sql(AssertSqlSafe(text)).execute(&mut self.connection);
        wait(self.runtime, STATEMENT_TIMEOUT, running).map(drop)
    }

    /// Returns how many rows the statement matched.
    pub fn execute(&mut self, text: &'static str, values: &[&dyn Bind]) -> Result<u64> {
        self.run(text, values).map(|done| done.rows_affected())
    }

    fn run(&mut self, text: &'static str, values: &[&dyn Bind]) -> Result<AnyQueryResult> {
        let running = bound(text, values).execute(&mut self.connection);
        wait(self.runtime, STATEMENT_TIMEOUT, running).map_err(|error| self.failure(&error))
    }

    pub fn rows(&mut self, text: &'static str, values: &[&dyn Bind]) -> Result<Vec<Row>> {
        let running = bound(text, values).fetch_all(&mut self.connection);
        let rows = wait(self.runtime, STATEMENT_TIMEOUT, running).map_err(|error| self.failure(&error))?;
        Ok(rows.into_iter().map(Row).collect())
    }

    /// The first row, if there is one.
    pub fn row(&mut self, text: &'static str, values: &[&dyn Bind]) -> Result<Option<Row>> {
        Ok(self.rows(text, values)?.into_iter().next())
    }

    pub fn failure(&self, error: &sqlx::Error) -> Error {
        failure(self.location, "cannot use", error)
    }
}

fn wait<T>(runtime: &Runtime, most: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let late = || std::io::Error::new(std::io::ErrorKind::TimedOut, format!("no answer in {} s", most.as_secs()));
    runtime.block_on(async { tokio::time::timeout(most, work).await.unwrap_or_else(|_| Err(late().into())) })
}

fn failure(location: &Location, action: &str, error: &sqlx::Error) -> Error {
    let why = match error {
        sqlx::Error::Database(refusal) => refusal.message().to_owned(),
        sqlx::Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    };
    let cause = format!("{action} the store {location}: {why}");
    let code = error.as_database_error().and_then(|refusal| refusal.code()).unwrap_or_default();
    match (location.file(), error) {
        (None, sqlx::Error::Configuration(_)) => Error::input(cause).help("check the options in the store's URL"),
        (None, sqlx::Error::Tls(_)) => Error::input(cause).help("miogate has no TLS; reach the server by a tunnel"),
        (None, _) => Error::machine(cause).help("check that the server is up, and the account and database name"),
        (Some(_), _) if DAMAGED.contains(&&*code) => {
            Error::input(cause).help("name another store with --db, or restore this file or move it away")
        }
        (Some(_), _) => Error::machine(cause).help("check the file's permissions and the free space"),
    }
}

/// The store holds something that miogate would not have written.
pub fn damaged(what: impl std::fmt::Display) -> Error {
    Error::input(format!("the store is damaged: {what}")).help("restore it from a backup, or name another with --db")
}

fn bound(text: &'static str, values: &[&dyn Bind]) -> Statement {
    values.iter().fold(sqlx::query(text), |statement, value| value.bind_to(statement))
}

/// A value for a `?`.
pub trait Bind {
    fn bind_to(&self, statement: Statement) -> Statement;
}

macro_rules! bind_as {
    ($($kind:ty: $value:ident => $bound:expr;)*) => {$(
        impl Bind for $kind {
            fn bind_to(&self, statement: Statement) -> Statement {
                let $value = self;
                statement.bind($bound)
            }
        }
    )*};
}

bind_as! {
    i64: number => *number;
    u32: number => i64::from(*number);
    bool: flag => i64::from(*flag);
    // MySQL refuses what is not finite, and SQLite would keep some of it.
    f64: number => Some(*number).filter(|number| number.is_finite());
    str: text => text.to_owned();
    String: text => text.clone();
    [u8]: bytes => bytes.to_vec();
    Vec<u8>: bytes => bytes.clone();
}

impl<T: Bind + ?Sized> Bind for &T {
    fn bind_to(&self, statement: Statement) -> Statement {
        T::bind_to(self, statement)
    }
}

impl<T: Bind> Bind for Option<T> {
    fn bind_to(&self, statement: Statement) -> Statement {
        match self {
            Some(value) => value.bind_to(statement),
            None => statement.bind(None::<i64>),
        }
    }
}

pub struct Row(AnyRow);

impl Row {
    /// The column at `index`, counted from 0.
    pub fn get<T: Column>(&self, index: usize) -> Result<T> {
        T::read(&self.0, index).map_err(damaged)
    }
}

/// What a column can be read as.
pub trait Column: Sized {
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self>;
}

macro_rules! read_as {
    ($($kind:ty: $row:ident, $index:ident => $value:expr;)*) => {$(
        impl Column for $kind {
            fn read($row: &AnyRow, $index: usize) -> sqlx::Result<Self> {
                $value
            }
        }
    )*};
}

read_as! {
    i64: row, index => row.try_get(index);
    u32: row, index => i64::read(row, index)?.try_into().map_err(undecodable);
    bool: row, index => Ok(i64::read(row, index)? != 0);
    f64: row, index => row.try_get(index);
    Vec<u8>: row, index => row.try_get(index);
    // MySQL hands back as bytes the text that it compares byte by byte.
    String: row, index => row.try_get(index).or_else(|_| Self::from_utf8(row.try_get(index)?).map_err(undecodable));
}

impl<T: Column> Column for Option<T> {
    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        if row.try_get_raw(index)?.is_null() { Ok(None) } else { T::read(row, index).map(Some) }
    }
}

fn undecodable(error: impl std::error::Error + Send + Sync + 'static) -> sqlx::Error {
    sqlx::Error::Decode(error.into())
}
