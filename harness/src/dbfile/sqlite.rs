//! The SQLite forms: the perf-db of MIOpen 2.14 to 3.1, and the kernel db. Files are built aside from rows in a
//! fixed order, so the same rows give the same bytes and a reader never sees half a file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection};
use tempfile::NamedTempFile;

use super::Database;
use crate::error::{Error, Result, quoted};
use crate::files::{self, Limits};
use crate::tuningdb::keys::{PERF_COLUMNS, PERF_NUMBERS};
use crate::tuningdb::{Kernel, Kind, TextDb, record};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

const KERNEL_SCHEMA: &str = "CREATE TABLE IF NOT EXISTS `kern_db` (`id` INTEGER PRIMARY KEY ASC,\
    `kernel_name` TEXT NOT NULL,`kernel_args` TEXT NOT NULL,`kernel_blob` BLOB NOT NULL,`kernel_hash` TEXT NOT NULL,\
    `uncompressed_size` INT NOT NULL);\
    CREATE UNIQUE INDEX IF NOT EXISTS `idx_kern_db` ON kern_db(kernel_name, kernel_args)";

pub fn read(path: &Path) -> Result<Database> {
    let unpacked = if is_plain(path) { None } else { Some(unpacked_copy(path)?) };
    // Immutable, so that SQLite leaves no side file in an install, which may be read-only.
    let options = SqliteConnectOptions::new().filename(unpacked.as_ref().map_or(path, NamedTempFile::path));
    let logged = path.with_file_name(format!("{}-wal", super::name_of(path))).exists();
    let found = with_connection(options.read_only(true).immutable(!logged), async |db| {
        let tables: Vec<String> = sqlx::query_scalar("SELECT name FROM sqlite_master").fetch_all(&mut *db).await?;
        Ok(match tables.iter().find(|name| ["kern_db", "perf_db"].contains(&name.as_str())).map(String::as_str) {
            Some("kern_db") => Some(select_kernels(db).await.map(Database::Kernels).map(Ok)?),
            Some(_) => Some(perf_text(select_perf(db).await?).map(Database::Text)),
            None => None,
        })
    });
    let damaged =
        |cause| Error::input(format!("cannot read it: {cause}")).help("check that the file is complete and undamaged");
    let foreign =
        || Error::input("this SQLite file has no perf_db or kern_db table").help("name a perf-db or a kernel db");
    found.map_err(damaged).and_then(|found| found.ok_or_else(foreign)?).map_err(|error| error.in_file(path))
}

pub fn read_kernels(path: &Path) -> Result<Vec<Kernel>> {
    match super::read(path)? {
        Database::Kernels(kernels) => Ok(kernels),
        Database::Text(_) => Err(Error::input("this is not a kernel db").in_file(path).help("check the file's name")),
    }
}

/// Writes a SQLite perf-db from text keys and records, each key once.
pub fn write_perf_db<'a>(path: &Path, rows: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
    let (mut configs, mut entries) = (Vec::new(), Vec::new());
    for (key, text) in rows {
        configs.push(config_of(key).map_err(|error| error.in_file(path))?);
        entries
            .extend(record::entries(text).map(|(solver, params)| serde_json::json!([solver, configs.len(), params])));
    }
    // One statement over a JSON array, since each statement costs a round trip to the driver's thread.
    let insert = |table: &str, columns: &[&str]| {
        let values: Vec<_> = (0..columns.len()).map(|at| format!("value->>{at}")).collect();
        let (columns, values) = (columns.join(","), values.join(","));
        sqlx::query(AssertSqlSafe(format!(
            "INSERT OR IGNORE INTO {table} ({columns}) SELECT {values} FROM json_each(?)"
        )))
    };
    build(path, None, async |db| {
        sqlx::raw_sql(AssertSqlSafe(perf_schema())).execute(&mut *db).await?;
        insert("config", &PERF_COLUMNS).bind(Value::from(configs).to_string()).execute(&mut *db).await?;
        insert("perf_db", &["solver", "config", "params"]).bind(Value::from(entries).to_string()).execute(db).await?;
        Ok(())
    })
}

/// Writes a kernel db: the one at `below`, if any, with `kernels` laid over it. Kernel dbs reach gigabytes,
/// so `below` is copied and never loaded.
pub fn write_kernels(path: &Path, below: Option<&Path>, kernels: &[Kernel]) -> Result<()> {
    let sorted: BTreeSet<&Kernel> = kernels.iter().collect();
    build(path, below, async |db| {
        let mut all = db.begin().await?;
        sqlx::raw_sql(KERNEL_SCHEMA).execute(&mut *all).await?;
        for kernel in sorted {
            let insert = "INSERT OR REPLACE INTO kern_db (kernel_name, kernel_args, kernel_blob, kernel_hash, \
                          uncompressed_size) VALUES (?, ?, ?, ?, ?)";
            let row = sqlx::query(insert).bind(&kernel.name).bind(&kernel.args).bind(&kernel.blob);
            row.bind(&kernel.hash).bind(kernel.size).execute(&mut *all).await?;
        }
        all.commit().await
    })
}

fn perf_schema() -> String {
    let (numbers, words) = PERF_COLUMNS.split_at(PERF_NUMBERS);
    let typed =
        |names: &[&str], kind: &str| names.iter().map(|name| format!(",`{name}` {kind} NOT NULL")).collect::<String>();
    format!(
        "CREATE TABLE `config` (`id` INTEGER PRIMARY KEY ASC{}{});\
         CREATE TABLE `perf_db` (`id` INTEGER PRIMARY KEY ASC,`solver` TEXT NOT NULL,`config` INTEGER NOT NULL,\
         `params` TEXT NOT NULL);\
         CREATE UNIQUE INDEX `idx_config` ON config({},{});\
         CREATE UNIQUE INDEX `idx_perf_db` ON perf_db(solver, config)",
        typed(words, "TEXT"),
        typed(numbers, "INT"),
        words.join(","),
        numbers.join(","),
    )
}

fn config_of(key: &str) -> Result<Value> {
    let fields: Vec<&str> = key.split('x').collect();
    // A number must survive as text too, or two keys could become one row.
    let number = |field: &str| field.parse::<i64>().ok().filter(|number| number.to_string() == field).map(Value::from);
    let value = |(at, field): (usize, &&str)| if at < PERF_NUMBERS { number(field) } else { Some(Value::from(*field)) };
    let values: Option<Vec<Value>> = fields.iter().enumerate().map(value).collect();
    values.filter(|values| values.len() == PERF_COLUMNS.len()).map(Value::from).ok_or_else(|| {
        Error::input(format!("the key {} does not fit the 24 columns of a SQLite perf-db", quoted(key)))
            .help("write text, which holds any key; `db convert --upgrade` rewrites the keys of MIOpen up to 2.2")
    })
}

async fn select_perf(db: &mut SqliteConnection) -> sqlx::Result<Vec<(Option<String>, String, String)>> {
    let key = PERF_COLUMNS.map(|column| format!("config.{column}")).join(" || 'x' || ");
    let select = format!(
        "SELECT {key}, solver, CAST(params AS TEXT) FROM perf_db LEFT JOIN config ON config.id = perf_db.config \
         ORDER BY perf_db.config, perf_db.id"
    );
    sqlx::query_as(AssertSqlSafe(select)).fetch_all(db).await
}

fn perf_text(entries: Vec<(Option<String>, String, String)>) -> Result<TextDb> {
    let mut text = String::new();
    for row in entries.chunk_by(|a, b| a.0 == b.0) {
        for (at, (key, solver, params)) in row.iter().enumerate() {
            let unusable =
                |why| Error::input(format!("an entry for {} {why}", quoted(solver))).help("delete it from perf_db");
            let key = key.as_ref().ok_or_else(|| unusable("belongs to no config"))?;
            if solver.contains([':', ';', '\n']) || params.contains([';', '\n']) {
                return Err(unusable("holds a `;` or a line break, which MIOpen's records cannot"));
            }
            text.extend(if at == 0 { [key, "="] } else { ["", ";"] });
            text.extend([solver, ":", params]);
        }
        text.push('\n');
    }
    Ok(TextDb { kind: Kind::Perf, text })
}

async fn select_kernels(db: &mut SqliteConnection) -> sqlx::Result<Vec<Kernel>> {
    let select = "SELECT kernel_name, kernel_args, kernel_hash, uncompressed_size, CAST(kernel_blob AS BLOB) \
                  FROM kern_db ORDER BY kernel_name, kernel_args";
    let rows: Vec<(String, String, String, i64, Vec<u8>)> = sqlx::query_as(select).fetch_all(db).await?;
    Ok(rows.into_iter().map(|(name, args, hash, size, blob)| Kernel { name, args, hash, size, blob }).collect())
}

fn build(
    path: &Path,
    below: Option<&Path>,
    fill: impl AsyncFnOnce(&mut SqliteConnection) -> sqlx::Result<()>,
) -> Result<()> {
    let draft = below.map_or_else(|| NamedTempFile::new().map_err(|e| files::write_error(path, &e)), unpacked_copy)?;
    let options = SqliteConnectOptions::new().filename(draft.path());
    with_connection(options.journal_mode(SqliteJournalMode::Off).synchronous(SqliteSynchronous::Off), fill)
        .map_err(|cause| files::write_error(path, &io::Error::other(cause)))?;
    let finished = File::open(draft.path()).map_err(|e| files::write_error(path, &e))?;
    super::write_packed(path, io::BufReader::new(finished))
}

fn with_connection<T>(
    options: SqliteConnectOptions,
    work: impl AsyncFnOnce(&mut SqliteConnection) -> sqlx::Result<T>,
) -> sqlx::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let mut db = options.row_buffer_size(4096).connect().await?;
        let done = work(&mut db).await;
        db.close().await.and(done)
    })
}

fn is_plain(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC
}

fn unpacked_copy(path: &Path) -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::new().map_err(|e| files::write_error(&std::env::temp_dir(), &e))?;
    io::copy(&mut files::open_bytes(path, Limits::STREAM)?, &mut copy).map_err(|e| match e.kind() {
        io::ErrorKind::StorageFull => files::write_error(copy.path(), &e),
        _ => files::read_error(path, &e),
    })?;
    Ok(copy)
}
