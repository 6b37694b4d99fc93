//! MIOpen's database files: text and SQLite, compressed or not. Contents say what a file that is read holds,
//! and the name says what to write.

mod sqlite;
mod system;

use std::io::{self, BufRead, Read};
use std::path::Path;

use md5::{Digest, Md5};
pub use sqlite::{read_kernels, write_kernels, write_perf_db};
pub use system::{Overlay, PerfForm, read_system, read_user, system_kernels, write_system};

use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::tuningdb::{Kernel, Kind, TextDb, text_of};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Database {
    /// A find-db, or a perf-db of either form.
    Text(TextDb),
    Kernels(Vec<Kernel>),
}

impl Database {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Text(db) => db.kind,
            Self::Kernels(_) => Kind::Kernel,
        }
    }

    /// As keys and records. A kernel's record is its hash, which is enough to compare it.
    pub fn into_text(self) -> TextDb {
        match self {
            Self::Text(db) => db,
            Self::Kernels(kernels) => {
                TextDb { kind: Kind::Kernel, text: text_of(kernels.iter().map(|kernel| (kernel.key(), &kernel.hash))) }
            }
        }
    }
}

pub fn read(path: &Path) -> Result<Database> {
    // A pipe can be read only once, and SQLite needs a file in any case.
    if path.is_file() && is_sqlite(path)? {
        return sqlite::read(path);
    }
    Ok(Database::Text(TextDb::new(files::read_text(path, Limits::DATA)?, &name_of(path))))
}

/// A find-db or a perf-db, as `kind` says.
pub fn read_text(path: &Path, kind: Kind) -> Result<TextDb> {
    match read(path)? {
        Database::Text(db) if db.kind == kind || db.lines().next().is_none() => Ok(TextDb { kind, ..db }),
        other => Err(Error::input(format!("this is a {}, not a {}", other.kind().name(), kind.name()))
            .in_file(path)
            .help("check the file's name")),
    }
}

/// Writes SQLite if the name ends in `.db`, `.udb`, `.kdb` or `.ukdb`, and otherwise text; then `.bz2` or `.gz` packs it.
pub fn write(path: &Path, database: &Database) -> Result<()> {
    let wrong_name = |help: &str| {
        let cause = format!("a {} cannot be written under this name", database.kind().name());
        Err(Error::input(cause).in_file(path).help(help))
    };
    match (database, sqlite_kind_named(path)) {
        _ if path.extension().is_some_and(|ending| ["xz", "zst", "zip"].iter().any(|other| ending == *other)) => {
            wrong_name("end it in .bz2 or .gz to pack it")
        }
        (Database::Text(db), None)
            if db.kind == Kind::Perf && name_of(path).contains("fdb.txt") && !db.text.is_empty() =>
        {
            wrong_name("that is a find-db's name: end it in .db.txt")
        }
        (Database::Text(db), None) => write_packed(path, db.text.as_bytes()),
        (Database::Text(db), Some(Kind::Perf)) if db.kind == Kind::Perf => write_perf_db(path, db.first_rows()),
        (Database::Kernels(kernels), Some(Kind::Kernel)) => write_kernels(path, None, kernels),
        (Database::Kernels(_), _) => wrong_name("end it in .kdb or .ukdb"),
        (Database::Text(db), _) if db.kind == Kind::Find => wrong_name("MIOpen reads it only as text: end it in .txt"),
        (Database::Text(_), _) => wrong_name("end it in .txt for text, or in .db or .udb for SQLite"),
    }
}

/// Copies a SQLite file byte for byte, packed as the new name says, and returns whether that was possible.
/// It keeps row ids and tables that we do not know.
pub fn repack(from: &Path, to: &Path, kind: Kind) -> Result<bool> {
    let possible = sqlite_kind_named(to) == Some(kind) && from.is_file() && is_sqlite(from)?;
    if possible {
        write_packed(to, files::open_bytes(from, Limits::STREAM)?)?;
    }
    Ok(possible)
}

/// Why MIOpen would misread this text file, although we can read it.
pub fn foreign_encoding(path: &Path) -> Result<Option<&'static str>> {
    let start = if path.is_file() { start_of(path)? } else { Vec::new() };
    Ok(match start[..] {
        _ if start.starts_with(sqlite::MAGIC) => None,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..] => Some("is UTF-16"),
        [0xef, 0xbb, 0xbf, ..] => Some("starts with a byte-order mark"),
        _ => start.contains(&b'\r').then_some("has carriage returns at its line ends"),
    })
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    files::open_bytes(path, Limits::STREAM)?
        .take(4096)
        .read_to_end(&mut start)
        .map_err(|e| files::read_error(path, &e))?;
    Ok(start)
}

fn is_sqlite(path: &Path) -> Result<bool> {
    Ok(start_of(path)?.starts_with(sqlite::MAGIC))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The name without `.bz2` or `.gz`.
fn unpacked_name(name: &str) -> &str {
    name.strip_suffix(".bz2").or_else(|| name.strip_suffix(".gz")).unwrap_or(name)
}

pub fn sqlite_kind_named(path: &Path) -> Option<Kind> {
    match unpacked_name(&name_of(path)).rsplit_once('.')?.1 {
        "db" | "udb" | "sqlite" => Some(Kind::Perf),
        "kdb" | "ukdb" => Some(Kind::Kernel),
        _ => None,
    }
}

fn write_packed(path: &Path, mut contents: impl BufRead) -> Result<()> {
    files::write_with(path, |out| match path.extension().and_then(|ending| ending.to_str()) {
        Some("bz2") => {
            let mut packer = bzip2::write::BzEncoder::new(out, bzip2::Compression::best());
            io::copy(&mut contents, &mut packer).and_then(|_| packer.finish()?.flush())
        }
        Some("gz") => {
            let mut packer = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            io::copy(&mut contents, &mut packer).and_then(|_| packer.finish()?.flush())
        }
        _ => io::copy(&mut contents, out).map(drop),
    })
}

/// A kernel db as the store keeps it: the bytes of its file.
pub fn kernels_to_bytes(kernels: &[Kernel]) -> Result<Vec<u8>> {
    in_scratch_file(|path| {
        write_kernels(path, None, kernels)?;
        std::fs::read(path).map_err(|e| files::read_error(path, &e))
    })
}

pub fn kernels_from_bytes(bytes: &[u8]) -> Result<Vec<Kernel>> {
    in_scratch_file(|path| {
        std::fs::write(path, bytes).map_err(|e| files::write_error(path, &e))?;
        read_kernels(path)
    })
}

fn in_scratch_file<T>(work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().map_err(|e| files::write_error(&std::env::temp_dir(), &e))?;
    work(&folder.path().join("kernels.kdb"))
}

/// Why MIOpen would throw on loading this kernel, if it would.
pub fn kernel_flaw(kernel: &Kernel) -> Option<&'static str> {
    let mut code = Vec::new();
    if kernel.size != 0 {
        let most = u64::try_from(kernel.size).unwrap_or(0).min(Limits::DATA.bytes);
        let unpacked = bzip2::read::BzDecoder::new(&kernel.blob[..]).take(most + 1).read_to_end(&mut code);
        if unpacked.ok().and_then(|size| i64::try_from(size).ok()) != Some(kernel.size) {
            return Some("does not unpack to its stated size");
        }
    }
    let digest = Md5::digest(if kernel.size == 0 { &kernel.blob } else { &code });
    (crate::digest::hex(&digest) != kernel.hash).then_some("does not match its MD5")
}

#[cfg(test)]
mod tests;
