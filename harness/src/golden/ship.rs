//! Golden to and from a system database folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Followed, Home, now};
use crate::dbfile::{self, Overlay, PerfForm};
use crate::digest::sha256;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::tuningdb::golden::{About, Action, Golden, Kernels};
use crate::tuningdb::{Kernel, Kind, Rows, TextDb, check};
use crate::words::count;

/// Imported kernels are stored in kernel dbs of about this size, since the store takes each whole.
const KERNEL_DB_BYTES: usize = 64 << 20;

/// The MIOpen install that golden is laid over. Finding it needs no GPU.
#[derive(Clone, Debug, Default)]
pub struct Installed {
    pub folder: Option<PathBuf>,
    pub miopen: Option<String>,
    pub rocm: Option<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Exported {
    /// The target's own databases.
    pub files: Vec<String>,
    pub kernels: usize,
    pub notes: Vec<String>,
}

pub(super) fn read_installed(folder: Option<&Path>, base: &str) -> Result<[TextDb; 2]> {
    let empty = [Kind::Find, Kind::Perf].map(|kind| TextDb { kind, text: String::new() });
    folder.map_or(Ok(empty), |folder| dbfile::read_system(folder, base))
}

pub fn export(
    home: &Home,
    golden: &Golden,
    base: &str,
    installed: &Installed,
    form: Option<PerfForm>,
    to: &Path,
) -> Result<Exported> {
    let store = if golden.kernels.is_empty() { None } else { Store::open_existing(&home.store)? };
    let (mut kernels, mut foreign, mut absent) = (BTreeMap::new(), 0, 0);
    for Kernels { digest, miopen, rocm } in golden.kernels.values() {
        if installed.miopen.as_ref().is_some_and(|ours| ours != miopen || installed.rocm != *rocm) {
            foreign += 1;
        } else if let Some(bytes) = store.as_ref().map(|store| store.kernel_db(digest)).transpose()?.flatten() {
            kernels.extend(dbfile::kernels_from_bytes(&bytes)?.into_iter().map(|kernel| (kernel.key(), kernel)));
        } else {
            absent += 1;
        }
    }
    let left_out =
        [(foreign, "another release compiled them"), (absent, "they are only in the store that promoted them")];
    let notes = left_out.iter().filter(|(count, _)| *count > 0);
    let notes = notes.map(|(count, why)| {
        format!("{count} sets of kernels are left out, since {why}; MIOpen compiles them on first use")
    });
    let kernels: Vec<Kernel> = kernels.into_values().collect();
    let perf_form =
        form.or(installed.miopen.as_deref().filter(|version| reads_sqlite(version)).map(|_| PerfForm::Sqlite));
    let files = dbfile::write_system(
        installed.folder.as_deref(),
        base,
        Overlay { rows: &golden.rows, kernels: &kernels, perf_form },
        to,
    )?;
    Ok(Exported { files, kernels: kernels.len(), notes: notes.collect() })
}

fn reads_sqlite(miopen: &str) -> bool {
    let numbers: Vec<u32> = miopen.split('.').map_while(|number| number.parse().ok()).collect();
    (&[2, 14][..]..&[3, 2][..]).contains(&&numbers[..])
}

/// Makes a version of the folder's databases, unjudged. `sound` refuses or drops malformed lines.
pub fn import(
    home: &Home,
    about: About,
    from: &Path,
    installed: &Installed,
    sound: impl Fn(TextDb) -> Result<TextDb>,
) -> Result<(About, Followed, Vec<String>)> {
    std::fs::read_dir(from).map_err(|e| crate::files::read_error(from, &e))?;
    let base = about.base.clone();
    let [find, perf] = dbfile::read_system(from, &base)?.map(|db| sound(db).map_err(|error| error.in_file(from)));
    let (find, perf) = (find?, perf?);
    let rows = Rows { find: find.to_map(), perf: perf.to_map() };
    if rows.is_empty() {
        return Err(Error::input(format!("it has no {base}.HIP.fdb.txt, {base}.db.txt or {base}.db with a key in it"))
            .in_file(from)
            .help(format!(
                "name a system database folder; if it is not for {}, name its GPU with --target",
                about.target
            )));
    }
    let zeros = check::check(&find, &[]).counts.zero_times;
    let mut notes = Vec::from_iter(
        (zeros > 0).then(|| format!("{zeros} imported keys have a zero time; `miogate db check` lists them")),
    );

    let store = Store::open(&home.store)?;
    let newest = home.newest(&store, &about.target)?;
    if !newest.levels.is_empty() {
        let (promoted, version) = (count(newest.levels.len(), "promoted key"), newest.about.version);
        notes.push(format!(
            "this replaces golden {version} and its {promoted}; `miogate golden rollback {version}` restores them"
        ));
    }
    let about = About {
        action: Action::Import,
        created: now(),
        miopen: installed.miopen.clone(),
        rocm: installed.rocm.clone(),
        ..about
    };
    let about = newest.successor(about).about;
    let mut next = Golden { origin: about.version, about, ..Golden::default() };
    let [find, perf] = read_installed(installed.folder.as_deref(), &base)?.map(|db| db.to_map());
    next.cover(&rows, &Rows { find, perf });

    // An export starts from the installed kernel db in any case.
    let own = dbfile::system_kernels(from, &base).and_then(|path| path.canonicalize().ok());
    let shipped =
        installed.folder.as_ref().and_then(|folder| dbfile::system_kernels(folder, &base)?.canonicalize().ok());
    let kernel_dbs =
        own.filter(|own| Some(own) != shipped.as_ref()).map_or(Ok(Vec::new()), |path| kernel_dbs_of(&path))?;
    for (number, bytes) in kernel_dbs.iter().enumerate() {
        let (miopen, rocm) = (installed.miopen.clone().unwrap_or_default(), installed.rocm.clone());
        // Sorted before every key, so that a promoted kernel replaces an imported one.
        next.kernels.insert(format!("#{number}"), Kernels { digest: sha256(bytes), miopen, rocm });
    }
    let followed = home.commit(&store, &newest, &mut next, None, &kernel_dbs)?;
    Ok((next.about, followed, notes))
}

fn kernel_dbs_of(path: &Path) -> Result<Vec<Vec<u8>>> {
    let kernels = dbfile::read_kernels(path)?;
    let parts = kernels.iter().map(|kernel| kernel.blob.len()).sum::<usize>() / KERNEL_DB_BYTES + 1;
    kernels.chunks(kernels.len().div_ceil(parts).max(1)).map(dbfile::kernels_to_bytes).collect()
}
