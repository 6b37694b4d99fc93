//! Golden: the versioned tuning database that ships.
//!
//! Versions live in the store. The newest also lie beside the baseline, so that a node with an empty
//! store times the same thing.

mod contest;
mod evidence;
pub mod promote;
pub mod ship;
mod snapshot;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub use evidence::{Evidence, KeyEvidence};

use crate::baseline::{Baseline, Decision, Move};
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::problem::Problem;
use crate::run::{self, Machine, Stage, baselines};
use crate::store::{Location, Store};
use crate::suite::Suite;
use crate::tuningdb::golden::{About, Action, Golden};
use crate::tuningdb::{Rows, record};

/// How many versions lie beside a baseline, for a rollback on a node whose store has not seen them.
const CARRIED: u32 = 10;

/// The two places where versions are kept.
#[derive(Clone, Debug)]
pub struct Home {
    pub store: Location,
    pub baselines: PathBuf,
}

/// What a new version did to the baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Followed {
    pub moved: usize,
    /// Problems whose new level is not known.
    pub forgotten: usize,
}

impl Home {
    /// What `--golden` means. Left out, it is the baseline's version or, without a baseline, the newest.
    pub fn resolve(&self, target: &str, choice: Option<Option<u32>>, baseline: Option<&Baseline>) -> Result<Golden> {
        let version = match choice.or(baseline.map(|baseline| baseline.golden)) {
            Some(version) => version,
            None => self.carried_versions(target).last().copied().or_else(|| {
                // A run outlives a store that is down, and says so when it tries to store its results.
                self.versions().ok()?.iter().rfind(|about| about.target == target).map(|about| about.version)
            }),
        };
        version.map_or(Ok(Golden::default()), |version| self.get(target, version))
    }

    pub fn get(&self, target: &str, version: u32) -> Result<Golden> {
        if files::exists(&self.carried_path(target, version))? {
            return self.carried(target, version);
        }
        let stored = Store::open_existing(&self.store)?.map(|store| store.golden(target, version)).transpose()?;
        stored.flatten().ok_or_else(|| {
            let path = self.carried_path(target, version);
            Error::input(format!(
                "golden {version} of {target} is neither in the store {} nor at {}",
                self.store,
                path.display()
            ))
            .help("`miogate golden list` shows the versions; a baseline must be copied with its golden folder")
        })
    }

    /// Every target's versions, in the store or beside a baseline, oldest first.
    pub fn versions(&self) -> Result<Vec<About>> {
        let mut all = Store::open_existing(&self.store)?.map_or(Ok(Vec::new()), |store| store.golden_versions())?;
        let folders = fs::read_dir(&self.baselines).into_iter().flatten().flatten();
        for target in folders.filter_map(|folder| folder.file_name().into_string().ok()) {
            for version in self.carried_versions(&target) {
                if !all.iter().any(|about| about.target == target && about.version == version) {
                    all.push(self.carried(&target, version)?.about);
                }
            }
        }
        all.sort_by(|a, b| (&a.target, a.version).cmp(&(&b.target, b.version)));
        Ok(all)
    }

    /// The version that the next one builds on; version 0 if there is none.
    pub fn newest(&self, store: &Store, target: &str) -> Result<Golden> {
        let stored: Vec<About> = store.golden_versions()?.into_iter().filter(|about| about.target == target).collect();
        let carried = self.carried_versions(target);
        for twin in stored.iter().filter(|about| carried.contains(&about.version)) {
            if self.carried(target, twin.version)?.about != *twin {
                return Err(Error::input(format!("the store {} has another golden {}", self.store, twin.version))
                    .in_file(self.carried_path(target, twin.version))
                    .help("two stores have each promoted on their own; go on from this file with an empty store (--state), or share one (--db)"));
            }
        }
        let newest = stored.iter().map(|about| about.version).chain(carried).max();
        newest.map_or(Ok(Golden::default()), |version| self.get(target, version))
    }

    /// Writes `next`, the successor of `base`, and then has the baseline follow. If the process dies in between,
    /// runs go on with the baseline's own version, and the next promotion catches up.
    fn commit(
        &self,
        store: &Store,
        base: &Golden,
        next: &mut Golden,
        evidence: Option<&[u8]>,
        kernel_dbs: &[Vec<u8>],
    ) -> Result<Followed> {
        let About { target, version, .. } = &base.about;
        let is_stored = |about: &About| about.target == *target && about.version >= *version;
        // A base that came with the baseline is about to lose its file.
        if *version > 0 && !store.golden_versions()?.iter().any(is_stored) {
            store.add_golden(base, None, &[])?;
        }
        next.count_against(base);
        store.add_golden(next, evidence, kernel_dbs)?;
        self.follow(next).map_err(|error| {
            let cause =
                format!("golden {} is stored, but the baseline did not follow: {}", next.about.version, error.cause);
            Error { cause, ..error }
                .help("runs keep the old version until the next `miogate golden promote` catches up")
        })
    }

    /// Restores an earlier version's contents as a new version, so that history only grows.
    pub fn roll_back(&self, target: &str, version: u32, reason: Option<String>) -> Result<(About, Followed)> {
        let store = Store::open(&self.store)?;
        let newest = self.newest(&store, target)?;
        if newest.about.version == 0 {
            return Err(
                Error::input(format!("{target} has no golden version")).help("`miogate golden list` shows the targets")
            );
        }
        let restored = match version {
            0 => Golden { about: newest.about.clone(), ..Golden::default() },
            _ => self.get(target, version)?,
        };
        let about = About {
            action: Action::Rollback,
            source: if version == 0 { "none".to_owned() } else { version.to_string() },
            reason,
            created: now(),
            ..restored.about.clone()
        };
        let mut next = Golden { about: newest.successor(about).about, ..restored };
        let followed = self.commit(&store, &newest, &mut next, None, &[])?;
        Ok((next.about, followed))
    }

    /// Lays the version beside the baseline, and moves the baseline's levels by what was measured between the two.
    fn follow(&self, new: &Golden) -> Result<Followed> {
        let About { target, version, .. } = &new.about;
        let followed = baselines::update(&self.baselines, target, |baseline| {
            if baseline.golden > Some(*version) {
                return Ok(Followed::default());
            }
            if !self.carried_path(target, *version).exists() {
                files::write(&self.carried_path(target, *version), new.to_json())?;
            }
            if baseline.golden == Some(*version) || !files::exists(&baselines::path(&self.baselines, target))? {
                return Ok(Followed::default());
            }
            Ok(move_baseline(baseline, &self.resolve(target, None, Some(baseline))?, new))
        })?;
        self.carried_versions(target)
            .range(..=version.saturating_sub(CARRIED))
            .for_each(|old| _ = fs::remove_file(self.carried_path(target, *old)));
        Ok(followed)
    }

    fn carried_path(&self, target: &str, version: u32) -> PathBuf {
        baselines::golden_path(&self.baselines, target, version)
    }

    fn carried_versions(&self, target: &str) -> BTreeSet<u32> {
        let listing = fs::read_dir(self.carried_path(target, 0).parent().unwrap_or(Path::new("")))
            .into_iter()
            .flatten()
            .flatten();
        listing.filter_map(|file| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok()).collect()
    }

    fn carried(&self, target: &str, version: u32) -> Result<Golden> {
        let path = self.carried_path(target, version);
        let golden = Golden::from_json(files::read_text(&path, Limits::DATA)?.as_bytes())
            .map_err(|error| error.in_file(&path))?;
        match &golden.about {
            about if about.target == target && about.version == version => Ok(golden),
            about => Err(Error::input(format!("it holds golden {} of {}", about.version, about.target))
                .in_file(&path)
                .help("a version cannot be renamed, or moved to another target")),
        }
    }
}

fn move_baseline(baseline: &mut Baseline, old: &Golden, new: &Golden) -> Followed {
    let About { version, action, source, reason, .. } = &new.about;
    // What a promotion measured says nothing about going back under a later release.
    let same_release = baseline.newest_run().is_none_or(|run| {
        old.about.miopen.as_ref().is_none_or(|miopen| *miopen == run.miopen && old.about.rocm == run.rocm)
    });
    let step = |problem: &Problem| {
        let key = problem.key()?;
        let (shift, row) = (new.level_over(old, &key), new.rows.find.get(&key).or(old.hidden.find.get(&key)));
        // With no row, each run would rank the solvers anew, and be judged against one lucky choice.
        let is_unranked = row.is_some_and(String::is_empty) && !baseline.tuned.find.contains_key(&key);
        let [from, to] =
            [old, new].map(|golden| golden.rows_for(&key).map(|row| row.map_or("", String::as_str)).join("\n"));
        (shift != Some(0.0) || is_unranked && from != to).then(|| Move {
            problem: problem.clone(),
            from,
            to,
            factor: shift.unwrap_or(0.0).exp(),
            is_current: shift.is_some() && !is_unranked && (same_release || *action != Action::Rollback),
            solver: row.and_then(|text| record::first(text)).map(|first| first.solver.to_owned()),
        })
    };
    let moves: Vec<Move> = baseline.problems.keys().filter_map(step).collect();
    let why = reason.as_ref().map_or(String::new(), |why| format!(": {why}"));
    let reason = format!("golden {version}, from {source}{why}");
    let all = moves.len();
    let forgotten =
        baseline.move_levels(moves, Decision { time: now(), kind: action.name().to_owned(), reason, problems: 0 });
    baseline.golden = Some(*version);
    Followed { moved: all - forgotten, forgotten }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl From<Golden> for run::Golden {
    fn from(golden: Golden) -> Self {
        Self { version: Some(golden.about.version).filter(|version| *version > 0), rows: golden.rows }
    }
}

/// A warning, if golden covers a row of these suites that the installed database has changed since.
pub fn hiding(golden: &Golden, machine: &Machine, suites: &[&Suite]) -> Result<Option<String>> {
    if golden.rows.is_empty() {
        return Ok(None);
    }
    let problems = suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem);
    let stage = Stage::new(machine.driver.system_db.as_deref(), &machine.base, &Rows::default(), problems.clone())?;
    let mut installed = Rows::default();
    let shapes: BTreeSet<_> = problems.map(|problem| &problem.shape).collect();
    shapes.into_iter().for_each(|shape| installed.overlay(&stage.system_db(shape).rows));
    let hidden = golden.hides_changed(&installed);
    Ok(hidden.first().map(|first| {
        format!(
            "golden {} hides {} rows that this build's database has changed, such as {first}; `--golden none` times them",
            golden.about.version,
            hidden.len()
        )
    }))
}
