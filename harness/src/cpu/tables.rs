//! The CPU driver's find-db and perf-db, in MIOpen's text format and under its file names, with `cpu` as the device.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::{VERSION, complain};
use crate::error::Result;
use crate::files::{self, Limits};

/// A system file with a user file over it. Either exists only if its variable names a folder.
pub struct Table {
    system: Option<PathBuf>,
    user: Option<PathBuf>,
}

impl Table {
    pub fn find_db() -> Self {
        Self::new("cpu.HIP.fdb.txt", "ufdb")
    }

    pub fn perf_db() -> Self {
        Self::new("cpu.db.txt", "udb")
    }

    fn new(system: &str, user_kind: &str) -> Self {
        let folder = |name| env::var_os(name).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let user = format!("cpu.HIP.{}_miogate.{user_kind}.txt", VERSION.replace('.', "_"));
        Self {
            system: folder("MIOPEN_SYSTEM_DB_PATH").map(|folder| folder.join(system)),
            user: folder("MIOPEN_USER_DB_PATH").map(|folder| folder.join(user)),
        }
    }

    /// The text after the `=` of the first line with this key.
    pub fn get(&self, key: &str) -> Option<String> {
        [&self.user, &self.system].into_iter().flatten().find_map(|path| {
            let text = read(path).inspect_err(|error| warn(format_args!("File is unreadable: {error}"))).ok()?;
            text.lines().find_map(|line| value_in(line, key)).map(str::to_owned)
        })
    }

    /// Replaces or removes the user file's line. As in MIOpen, a file that cannot be written does not stop the launch.
    pub fn set(&self, key: &str, value: Option<&str>) {
        if let Some(Err(error)) = self.user.as_deref().map(|path| replace(path, key, value)) {
            warn(format_args!("File is unwritable: {error}"));
        }
    }
}

pub fn warn(message: impl std::fmt::Display) {
    complain(format_args!("MIOpen(HIP): Warning [CpuDriver] {message}"));
}

fn value_in<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.strip_prefix(key)?.strip_prefix('=')
}

fn read(path: &Path) -> Result<String> {
    if path.exists() { files::read_text(path, Limits::DATA) } else { Ok(String::new()) }
}

fn replace(path: &Path, key: &str, value: Option<&str>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    files::create_dir(folder)?;
    // Locking the folder itself leaves no lock file among the results.
    let lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let _lock = lock.map_err(|error| files::write_error(folder, &error))?;
    let old = read(path)?;
    let kept = old.lines().filter(|line| value_in(line, key).is_none()).map(|line| format!("{line}\n"));
    files::write(path, kept.chain(value.map(|value| format!("{key}={value}\n"))).collect::<String>())
}
