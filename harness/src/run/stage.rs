//! The system database that a run's launches see: the installed rows that it needs, with golden and its own
//! tuning laid over them.
//!
//! Rows are chosen by the sizes in their key alone, since MIOpen's versions disagree about the rest. If even
//! those are derived wrongly, MIOpen misses, writes the key that it wanted, and that key is looked up in full.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::BufRead;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::dbfile;
use crate::driver::SystemDb;
use crate::error::Result;
use crate::files::{self, Limits};
use crate::journal::Adoption;
use crate::problem::{Direction, Problem, Shape, geometry_of_key, perf_key_of_find_key};
use crate::tuningdb::{Kind, Rows};

/// Why a launch wrote to its user database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrote {
    /// It was asked to tune problems that no database has.
    Gap,
    /// It was asked to tune, whatever the databases have.
    Retuned,
    /// It was timing, and found no row that it could use. `freeze` keeps its ranking for later launches.
    Miss { freeze: bool },
}

#[derive(Debug)]
pub struct Stage {
    base: String,
    installed: Option<PathBuf>,
    golden: Rows,
    /// Rankings from earlier runs, for gaps only.
    carried: Rows,
    rows: Rows,
    /// The geometries that `rows` is complete for.
    scanned: HashSet<String>,
    /// Keys that MIOpen derived for a shape, where we may not have.
    learnt: HashMap<Shape, BTreeSet<String>>,
    frozen: BTreeSet<String>,
    linked: Arc<Vec<PathBuf>>,
    /// Rewritten SQLite perf-dbs, which launches in flight may still be reading.
    scratch: Vec<tempfile::TempDir>,
}

impl Stage {
    pub fn new<'a>(
        installed: Option<&Path>,
        base: &str,
        golden: &Rows,
        problems: impl Iterator<Item = &'a Problem>,
    ) -> Result<Self> {
        let own = [format!("{base}.HIP.fdb.txt"), format!("{base}.db.txt")];
        let entries = installed.into_iter().flat_map(fs::read_dir).flatten().flatten();
        let linked = entries
            .filter(|entry| !own.iter().any(|name| entry.file_name() == name.as_str()))
            .map(|entry| entry.path());
        let mut stage = Self {
            base: base.to_owned(),
            installed: installed.map(Path::to_owned),
            golden: golden.clone(),
            carried: Rows::default(),
            rows: Rows::default(),
            scanned: HashSet::new(),
            learnt: HashMap::new(),
            frozen: BTreeSet::new(),
            linked: Arc::new(linked.collect()),
            scratch: Vec::new(),
        };
        stage.scan(&problems.filter_map(Problem::key).collect::<Vec<_>>())?;
        stage.seal(!golden.perf.is_empty())?;
        Ok(stage)
    }

    /// Offers rankings from earlier runs. They are used only where the databases have nothing usable.
    pub fn carry(&mut self, rows: &Rows) {
        self.carried.overlay(rows);
        for (key, row) in rows.find.iter().filter(|(key, _)| self.scanned.contains(geometry_of_key(key))) {
            self.rows.find.entry(key.clone()).or_insert_with(|| row.clone());
        }
    }

    /// Whether a find-db could have the problem, and none does.
    pub fn lacks(&self, problem: &Problem) -> bool {
        // The type of an INT8 key depends on MIOpen's version.
        let has = |key: &str| {
            self.rows.find.contains_key(key) || self.rows.find.contains_key(&key.replace("-INT8-", "-INT8INT8INT32-"))
        };
        problem.key().is_some_and(|key| !has(&key))
    }

    /// What a launch of `shape` needs.
    pub fn system_db(&self, shape: &Shape) -> SystemDb {
        let ours = Direction::ALL.into_iter().filter_map(|direction| Problem { shape: shape.clone(), direction }.key());
        let keys: Vec<String> = ours.chain(self.learnt.get(shape).into_iter().flatten().cloned()).collect();
        let perf_keys: Vec<String> = keys.iter().filter_map(|key| perf_key_of_find_key(key)).collect();
        let rows = Rows { find: alike(&self.rows.find, &keys), perf: alike(&self.rows.perf, &perf_keys) };
        SystemDb { base: self.base.clone(), rows, linked: Arc::clone(&self.linked) }
    }

    /// Decides what to take from the rows that a launch of `shape` wrote; `None` if that would change nothing.
    pub fn resolve(&mut self, shape: &Shape, written: &Rows, why: Wrote) -> Result<Option<Adoption>> {
        let keys: Vec<String> = written.find.keys().cloned().collect();
        if why == Wrote::Retuned {
            return Ok(Some(Adoption { keys, rows: written.clone(), ..Adoption::default() }));
        }
        let offered = self.system_db(shape).rows.find;
        self.scan(&keys)?;
        let mut adoption = Adoption { fills_gap: true, ..Adoption::default() };
        for (key, row) in &written.find {
            let (known, was_offered) = (self.rows.find.contains_key(key), offered.contains_key(key));
            // An offered row that timing still missed names no solver that this build can use.
            let lay = match why {
                Wrote::Miss { freeze } => freeze && (!known || was_offered) && !self.frozen.contains(key),
                _ => !known,
            };
            if lay {
                let kept = self.carried.find.get(key).filter(|&kept| offered.get(key) != Some(kept));
                adoption.rows.find.insert(key.clone(), kept.unwrap_or(row).clone());
            }
            adoption.keys.extend((lay || known && !was_offered).then(|| key.clone()));
        }
        Ok(Some(adoption).filter(|adoption| !adoption.keys.is_empty()))
    }

    pub fn adopt(&mut self, shape: &Shape, adoption: &Adoption) -> Result<()> {
        self.scan(&adoption.keys)?;
        self.learnt.entry(shape.clone()).or_default().extend(adoption.keys.iter().cloned());
        self.frozen.extend(adoption.rows.find.keys().cloned());
        self.rows.overlay(&adoption.rows);
        Ok(())
    }

    /// Where the installed perf-db is SQLite and `changed`, replaces it with one that holds the staged rows.
    pub fn seal(&mut self, changed: bool) -> Result<()> {
        let Some(installed) = self.installed_file("db").filter(|_| changed) else { return Ok(()) };
        let folder = tempfile::tempdir().map_err(|e| files::write_error(&std::env::temp_dir(), &e))?;
        let name = installed.file_name();
        let own = folder.path().join(name.unwrap_or_default());
        dbfile::write_perf_db(&own, self.rows.perf.iter().map(|(key, row)| (key.as_str(), row.as_str())))?;
        self.linked =
            Arc::new(self.linked.iter().filter(|file| file.file_name() != name).cloned().chain([own]).collect());
        self.scratch.push(folder);
        Ok(())
    }

    fn installed_file(&self, ending: &str) -> Option<PathBuf> {
        self.installed
            .as_ref()
            .map(|folder| folder.join(format!("{}.{ending}", self.base)))
            .filter(|file| file.is_file())
    }

    /// Loads the rows that have the same sizes as these find-db keys, unless they are loaded already.
    fn scan(&mut self, keys: &[String]) -> Result<()> {
        let perf_keys = keys.iter().filter_map(|key| perf_key_of_find_key(key));
        let geometries = keys.iter().cloned().chain(perf_keys).map(|key| geometry_of_key(&key).to_owned());
        let wanted: HashSet<String> = geometries.filter(|geometry| !self.scanned.contains(geometry)).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let keep = |rows: &mut dyn Iterator<Item = (&str, &str)>| -> BTreeMap<String, String> {
            rows.filter(|(key, _)| wanted.contains(geometry_of_key(key)))
                .map(|(key, row)| (key.into(), row.into()))
                .collect()
        };
        let from_text = |ending| self.installed_file(ending).map(|file| read_rows(&file, &wanted)).transpose();
        let perf = match (from_text("db.txt")?, self.installed_file("db")) {
            (None, Some(sqlite)) => keep(&mut dbfile::read_text(&sqlite, Kind::Perf)?.rows()),
            (rows, _) => rows.unwrap_or_default(),
        };
        let mut found = Rows { find: from_text("HIP.fdb.txt")?.unwrap_or_default(), perf };
        let own =
            |rows: &BTreeMap<String, String>| keep(&mut rows.iter().map(|(key, row)| (key.as_str(), row.as_str())));
        found.overlay(&Rows { find: own(&self.golden.find), perf: own(&self.golden.perf) });
        own(&self.carried.find).into_iter().for_each(|(key, row)| _ = found.find.entry(key).or_insert(row));
        self.rows.find.append(&mut found.find);
        self.rows.perf.append(&mut found.perf);
        self.scanned.extend(wanted);
        Ok(())
    }
}

/// The rows whose keys have the same sizes as one of `keys`.
fn alike(rows: &BTreeMap<String, String>, keys: &[String]) -> BTreeMap<String, String> {
    let siblings = keys.iter().map(|key| geometry_of_key(key)).flat_map(|geometry| {
        let from = rows.range::<str, _>((Bound::Included(geometry), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(geometry))
            .filter(move |(key, _)| geometry_of_key(key) == geometry)
    });
    siblings.map(|(key, row)| (key.clone(), row.clone())).collect()
}

/// Streams a text database, which may be a thousand times larger than what is wanted of it.
fn read_rows(path: &Path, geometries: &HashSet<String>) -> Result<BTreeMap<String, String>> {
    let (mut text, mut line, mut rows) = (files::open_text(path, Limits::DATA)?, Vec::new(), BTreeMap::new());
    while text.read_until(b'\n', &mut line).map_err(|e| files::read_error(path, &e))? > 0 {
        if let Some((Ok(key), row)) =
            memchr::memchr(b'=', &line).map(|at| (str::from_utf8(&line[..at]), &line[at + 1..]))
            && geometries.contains(geometry_of_key(key))
        {
            // The first line with a key wins, as in MIOpen.
            rows.entry(key.to_owned()).or_insert_with(|| String::from_utf8_lossy(row.trim_ascii_end()).into_owned());
        }
        line.clear();
    }
    Ok(rows)
}
