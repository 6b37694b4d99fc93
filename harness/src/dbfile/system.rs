//! A system database folder: the files that `MIOPEN_SYSTEM_DB_PATH` names. BASE is the GPU's part of their names.

use std::fs;
use std::path::{Path, PathBuf};

use super::{name_of, read_kernels, read_text, unpacked_name, write_kernels, write_packed, write_perf_db};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::tuningdb::{Kernel, Kind, Rows, TextDb, overlay_text};

const FIND: &str = "HIP.fdb.txt";
const KERNELS: &str = "kdb";

/// MIOpen reads the text perf-db from 3.2 on, and the SQLite one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerfForm {
    Text,
    Sqlite,
}

impl PerfForm {
    const ALL: [Self; 2] = [Self::Text, Self::Sqlite];

    fn ending(self) -> &'static str {
        ["db.txt", "db"][self as usize]
    }
}

/// What to lay over an installed folder.
#[derive(Clone, Copy, Debug)]
pub struct Overlay<'a> {
    pub rows: &'a Rows,
    pub kernels: &'a [Kernel],
    /// A form to write even if it is not installed. With none asked for or installed, text is written.
    pub perf_form: Option<PerfForm>,
}

/// The folder's find-db and perf-db for one GPU. One that is absent is empty.
pub fn read_system(folder: &Path, base: &str) -> Result<[TextDb; 2]> {
    let read = |kind, path: Option<PathBuf>| {
        path.map_or(Ok(TextDb { kind, text: String::new() }), |path| read_text(&path, kind))
    };
    let perf = PerfForm::ALL.iter().find_map(|form| existing(folder, base, form.ending()));
    Ok([read(Kind::Find, existing(folder, base, FIND))?, read(Kind::Perf, perf)?])
}

/// The folder's kernel db for one GPU: `BASE.kdb`, or else `ARCH.kdb`.
pub fn system_kernels(folder: &Path, base: &str) -> Option<PathBuf> {
    (1..=base.len()).rev().find_map(|end| existing(folder, base.get(..end)?, KERNELS))
}

/// The convolutions' rows and the kernels that MIOpen left in a user folder or a kernel cache.
pub fn read_user(folder: &Path) -> Result<(Rows, Vec<Kernel>)> {
    let (mut rows, mut kernels) = (Rows::default(), Vec::new());
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        match name_of(&path) {
            name if name.starts_with("batchnorm_") => {}
            name if name.ends_with(".ufdb.txt") => rows.find.append(&mut read_text(&path, Kind::Find)?.to_map()),
            name if name.ends_with(".udb.txt") || name.ends_with(".udb") => {
                rows.perf.append(&mut read_text(&path, Kind::Perf)?.to_map());
            }
            name if name.ends_with(".ukdb") => kernels.append(&mut read_kernels(&path)?),
            _ => {}
        }
    }
    Ok((rows, kernels))
}

/// Writes a complete folder to `to`, and returns the names of the databases that it wrote for `base`.
/// The same inputs give the same bytes. Other GPUs' files that `to` already has are left alone,
/// so that one folder can take the exports of several targets.
pub fn write_system(installed: Option<&Path>, base: &str, overlay: Overlay, to: &Path) -> Result<Vec<String>> {
    if installed.is_some_and(|installed| is_same_folder(installed, to)) {
        return Err(Error::input("this is the installed database, which the export is laid over")
            .in_file(to)
            .help("export to another folder, then copy it or name it in MIOPEN_SYSTEM_DB_PATH"));
    }
    let below = |stem: &str, ending: &str| installed.and_then(|folder| existing(folder, stem, ending));
    let empty = |kind| TextDb { kind, text: String::new() };
    let [find, perf] = installed.map_or(Ok([Kind::Find, Kind::Perf].map(empty)), |folder| read_system(folder, base))?;
    let mut written = Vec::new();
    let mut path_for = |ending: &str| {
        written.push(format!("{base}.{ending}"));
        to.join(format!("{base}.{ending}"))
    };
    files::write(&path_for(FIND), overlay_text(&find, overlay.rows))?;

    let perf = TextDb { kind: Kind::Perf, text: overlay_text(&perf, overlay.rows) };
    let mut forms = PerfForm::ALL.to_vec();
    forms.retain(|form| overlay.perf_form == Some(*form) || below(base, form.ending()).is_some());
    for form in if forms.is_empty() { vec![PerfForm::Text] } else { forms } {
        match form {
            PerfForm::Text => files::write(&path_for(form.ending()), &perf.text)?,
            PerfForm::Sqlite => write_perf_db(&path_for(form.ending()), perf.rows())?,
        }
    }

    // BASE.kdb hides ARCH.kdb, so it has to start from that file's kernels.
    if below(base, KERNELS).is_some() || !overlay.kernels.is_empty() {
        let installed_kernels = installed.and_then(|folder| system_kernels(folder, base));
        write_kernels(&path_for(KERNELS), installed_kernels.as_deref(), overlay.kernels)?;
    }

    let own_names =
        [FIND, PerfForm::Text.ending(), PerfForm::Sqlite.ending(), KERNELS].map(|end| format!("{base}.{end}"));
    for stale in
        own_names.iter().filter(|name| !written.contains(name)).map(|name| to.join(name)).filter(|p| p.exists())
    {
        fs::remove_file(&stale).map_err(|e| files::write_error(&stale, &e))?;
    }
    installed.map_or(Ok(()), |folder| copy_others(folder, base, &own_names, to))?;
    Ok(written)
}

/// Heuristic models and other GPUs' databases, unpacked, since MIOpen reads no `.bz2`.
fn copy_others(from: &Path, base: &str, own_names: &[String], to: &Path) -> Result<()> {
    let listing = fs::read_dir(from).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    for path in listing.map_err(|e| files::read_error(from, &e))?.iter().map(fs::DirEntry::path) {
        let full_name = name_of(&path);
        let name = unpacked_name(&full_name);
        let (copy, has_plain_twin) = (to.join(name), name != full_name && from.join(name).exists());
        let exported_before =
            [".txt", ".db", ".kdb"].iter().any(|end| name.ends_with(end)) && !name.contains(base) && copy.exists();
        if path.is_file() && !own_names.iter().any(|own| own == name) && !has_plain_twin && !exported_before {
            write_packed(&copy, files::open_bytes(&path, Limits::STREAM)?)?;
        }
    }
    Ok(())
}

/// MIOpen's source tree keeps these files packed.
fn existing(folder: &Path, stem: &str, ending: &str) -> Option<PathBuf> {
    ["", ".bz2", ".gz"]
        .iter()
        .map(|packing| folder.join(format!("{stem}.{ending}{packing}")))
        .find(|path| path.is_file())
}

fn is_same_folder(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
