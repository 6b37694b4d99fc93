//! A run's folder, and the journal in it.

use std::fs::{self, File};
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::capture::TRACES;
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::journal::{self, Tally};
use crate::report;

pub const JOURNAL: &str = "journal.jsonl";
/// Subfolders: the output of failed launches, the rows that reproduce a problem, and a merged run's shards.
pub const FAILED: &str = "failed";
pub const DATABASE: &str = "db";
pub const SHARDS: &str = "shards";
/// Those that a new run empties.
const OWN: [&str; 3] = [FAILED, DATABASE, TRACES];

/// A folder that this process alone writes to.
pub struct Folder {
    pub path: PathBuf,
    journal: File,
}

impl Folder {
    pub fn claim(path: &Path) -> Result<Self> {
        files::create_dir(path)?;
        let file = path.join(JOURNAL);
        if let Some(name) = OWN.iter().find(|name| !file.exists() && path.join(name).exists()) {
            return Err(Error::input(format!("this folder's {name} is not a run's, and a run would replace it"))
                .in_file(path)
                .help("give the run a folder of its own with --out"));
        }
        let journal =
            File::options().create(true).append(true).open(&file).map_err(|e| files::write_error(&file, &e))?;
        // Some network file systems have no locks, which is no reason to refuse the run.
        if matches!(journal.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(Error::input("another run is writing to this folder")
                .in_file(path)
                .help("give each run its own --out"));
        }
        Ok(Self { path: path.to_owned(), journal })
    }

    /// Keeps the first `bytes` of the journal. An earlier run's report goes, so that it cannot pass for this one's.
    pub fn rewind(&mut self, bytes: u64) -> Result<()> {
        if bytes == 0 && self.journal.metadata().is_ok_and(|about| about.len() > 0) {
            OWN.iter().for_each(|name| _ = fs::remove_dir_all(self.path.join(name)));
        }
        report::remove(&self.path);
        self.journal.set_len(bytes).map_err(|e| files::write_error(&self.path.join(JOURNAL), &e))
    }

    /// Appends one line in one write, so that a crash can cut only the last.
    pub fn append(&mut self, entry: &impl Serialize) -> Result<()> {
        let written = serde_json::to_vec(entry).map_err(Into::into).and_then(|mut line| {
            line.push(b'\n');
            let whole = self.journal.metadata()?.len();
            self.journal.write_all(&line).inspect_err(|_| _ = self.journal.set_len(whole))
        });
        written.map_err(|e| files::write_error(&self.path.join(JOURNAL), &e))
    }

    /// Keeps a failed launch's output, and returns its name within the folder.
    pub fn keep_log(&self, launch: u64, log: &str) -> Result<String> {
        let name = format!("{FAILED}/launch-{launch}.log");
        files::write(&self.path.join(&name), log).map(|()| name)
    }
}

/// Folds the journal in `folder`, if it has one that got as far as its header. Also gives its sound length.
pub fn read_journal(folder: &Path) -> Result<Option<(Tally, u64)>> {
    let path = folder.join(JOURNAL);
    if !files::exists(&path)? {
        return Ok(None);
    }
    let mut text = files::open_bytes(&path, Limits::DATA)?;
    let lines = std::iter::from_fn(|| {
        let mut line = Vec::new();
        let read = text.read_until(b'\n', &mut line).map_err(|e| files::read_error(&path, &e));
        read.map(|bytes| (bytes > 0).then_some(line)).transpose()
    });
    journal::fold(lines).map_err(|error| error.in_file(&path))
}

/// A name for a run that starts now. Names sort by time.
pub fn new_id() -> String {
    format!("{}-{:08x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..) ^ std::process::id())
}

/// A run's own folder under the state folder.
pub fn default_path(state: &Path, id: &str) -> PathBuf {
    state.join("runs").join(id)
}

/// The default folder whose journal was written last.
pub fn latest(state: &Path) -> Option<PathBuf> {
    let folders = fs::read_dir(default_path(state, "")).ok()?.flatten().map(|entry| entry.path());
    folders
        .filter_map(|folder| Some((fs::metadata(folder.join(JOURNAL)).ok()?.modified().ok()?, folder)))
        .max()
        .map(|(_, folder)| folder)
}
