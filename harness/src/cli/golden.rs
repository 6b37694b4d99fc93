//! `miogate golden`.

mod promote;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use promote::AfterRun;
use serde_json::json;

use super::shared::{GoldenChoice, Shared};
use super::{db, options, out};
use crate::dbfile::PerfForm;
use crate::driver::{Driver, Install};
use crate::error::{Error, Exit, Result};
use crate::golden::ship::{self, Installed};
use crate::golden::{Followed, Home};
use crate::run::Machine;
use crate::store::Store;
use crate::tuningdb::Kind;
use crate::tuningdb::diff::diff;
use crate::tuningdb::golden::{About, Action, Golden};
use crate::{gpu, policy, words};

/// Gate, inspect and ship versions of the tuning database
#[derive(Debug, clap::Args)]
#[command(after_help = "Versions are numbered for each target. Only `promote` needs a GPU.

Examples:
  miogate golden promote rocm-7.1
  miogate golden export --to db
  miogate golden rollback 3 --reason 'hangs on MI210'")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Promote(promote::Args),
    /// List the versions
    #[command(after_help = "Example:\n  miogate golden list --target gfx90a_110")]
    List,
    /// Print the evidence that a version was promoted on, as JSON
    #[command(after_help = "Example:\n  miogate golden evidence 4 > promotion.json")]
    Evidence {
        /// The version
        #[arg(value_name = "N")]
        number: u32,
    },
    /// Show how two versions differ; `none` is the installed database alone
    #[command(after_help = "Example:\n  miogate golden diff 3 4")]
    Diff {
        /// A version, or `none`
        old: GoldenChoice,
        /// Likewise
        new: GoldenChoice,
        /// How many keys to list; JSON has them all
        #[arg(long, value_name = "N", default_value = "20")]
        top: usize,
    },
    /// Write a drop-in system database: the newest version, or --golden N, laid over the installed files
    #[command(
        after_help = "Example:\n  miogate golden export --to db && MIOPEN_SYSTEM_DB_PATH=$PWD/db python train.py"
    )]
    Export {
        /// The folder to write
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
        /// Write the perf-db in this form too [default: the form that the installed MIOpen reads]
        #[arg(long, value_enum, value_name = "FORM")]
        perf_db: Option<Form>,
    },
    /// Take a system database folder, unjudged, as a starting version
    #[command(after_help = "Example:\n  miogate golden import /opt/rocm-6.2/share/miopen/db --target gfx90a_110")]
    Import {
        /// The folder that holds the target's find-db and perf-db
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Restore an earlier version, or `none`, as a new version
    #[command(after_help = "Example:\n  miogate golden rollback 3 --reason 'hangs on MI210'")]
    Rollback {
        /// The version, or `none`
        #[arg(value_name = "N")]
        number: GoldenChoice,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Text,
    Sqlite,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    let home = options::golden_home(shared)?;
    match args.command {
        Command::Promote(args) => return promote::main(&args, &home, shared),
        Command::List => list(&home, shared)?,
        Command::Evidence { number } => evidence(&home, number, shared)?,
        Command::Diff { old, new, top } => compare(&home, [old, new], top, shared)?,
        Command::Export { to, perf_db } => export(&home, &to, perf_db, shared)?,
        Command::Import { folder, reason } => import(&home, &folder, reason, shared)?,
        Command::Rollback { number, reason } => {
            let (about, followed) = home.roll_back(&target(&home, shared)?, number.0.unwrap_or(0), reason)?;
            announce(&about, followed, shared);
        }
    }
    Ok(Exit::Success)
}

/// The target that was named, or else this machine's GPU, or else the only one with a version.
fn target(home: &Home, shared: &Shared) -> Result<String> {
    if let Some(target) = &shared.target {
        return Ok(target.clone());
    }
    let known = Vec::from_iter(BTreeSet::from_iter(home.versions()?.into_iter().map(|about| about.target)));
    match (Machine::find(&shared.setup()).map(|machine| machine.target), &known[..]) {
        (here, []) => here,
        (Ok(here), _) if !policy::is_cpu(&here) || known.contains(&here) => Ok(here),
        (_, [only]) => Ok(only.clone()),
        _ => Err(Error::input(format!("there are versions for {}", known.join(", "))).help("choose one with --target")),
    }
}

fn installed(target: &str, shared: &Shared) -> Result<Installed> {
    if policy::is_cpu(target) {
        let driver = Driver::probe(None, &shared.state, &[])?;
        return Ok(Installed { miopen: Some(driver.version), ..Installed::default() });
    }
    let databases = shared.rocm.as_ref().map(|prefix| prefix.join("share/miopen/db")).filter(|folder| folder.is_dir());
    let probe = |install: Install| Driver::probe(Some(&install), &shared.state, &[]);
    let install =
        Install::named(shared.driver.as_deref(), shared.rocm.as_deref()).map(|named| named.or_else(Install::discover));
    match install.and_then(|install| install.map(probe).transpose()) {
        Ok(Some(driver)) => {
            Ok(Installed { folder: driver.system_db, miopen: Some(driver.version), rocm: driver.rocm_version })
        }
        Err(error) if databases.is_none() => Err(error),
        _ => Ok(Installed { folder: databases, ..Installed::default() }),
    }
}

/// Of the names that MIOpen may give the target's files, the one that `folder` uses.
fn base_in(folder: Option<&Path>, target: &str) -> String {
    let names = if policy::is_cpu(target) { vec!["cpu".to_owned()] } else { gpu::database_names(target) };
    names.iter().find(|name| has_files(folder, name)).unwrap_or(&names[0]).clone()
}

fn has_files(folder: Option<&Path>, base: &str) -> bool {
    let mut files = folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    files.any(|file| file.file_name().to_string_lossy().starts_with(&format!("{base}.")))
}

fn list(home: &Home, shared: &Shared) -> Result<()> {
    let mut versions = home.versions()?;
    versions.retain(|about| shared.target.as_ref().is_none_or(|target| *target == about.target));
    let row = |about: &About| {
        let [version, keys, changed] =
            [about.version as usize, about.keys, about.changed].map(|number| number.to_string());
        let reason = about.reason.clone().unwrap_or_default();
        vec![about.target.clone(), version, words::day(about.created), keys, changed, origin(about), reason]
    };
    match &versions[..] {
        _ if shared.json() => out::fields(json!({"versions": versions})),
        [] => out::say("no golden version yet; `miogate golden promote` or `import` makes the first"),
        all => out::table(&["target", "version", "date", "keys", "changed", "from", "reason"], all.iter().map(row)),
    }
    Ok(())
}

fn origin(about: &About) -> String {
    format!("{} {} {}", about.action.name(), if about.action == Action::Rollback { "to" } else { "of" }, about.source)
}

fn evidence(home: &Home, version: u32, shared: &Shared) -> Result<()> {
    let target = target(home, shared)?;
    let json =
        Store::open_existing(&home.store)?.map(|store| store.golden_evidence(&target, version)).transpose()?.flatten();
    let json = json.ok_or_else(|| {
        Error::input(format!("the store {} has no evidence for golden {version} of {target}", home.store))
            .help("only a promotion has any, in the store that it was written to")
    })?;
    out::say(String::from_utf8_lossy(&json));
    Ok(())
}

fn compare(home: &Home, choices: [GoldenChoice; 2], top: usize, shared: &Shared) -> Result<()> {
    const PERCENT: f64 = 5.0;
    /// A key that only the other version holds has the installed row here.
    fn seen<'a>(own: &'a BTreeMap<String, String>, covered: &'a BTreeMap<String, String>) -> HashMap<&'a str, &'a str> {
        covered.iter().filter(|(_, text)| !text.is_empty()).chain(own).map(|(key, text)| (&**key, &**text)).collect()
    }
    let target = target(home, shared)?;
    let [old, new] = choices.map(|choice| home.resolve(&target, Some(choice.0), None));
    let (old, new) = (old?, new?);
    let find = diff(
        Kind::Find,
        &seen(&old.rows.find, &new.hidden.find),
        &seen(&new.rows.find, &old.hidden.find),
        PERCENT / 100.0,
    );
    let perf = diff(
        Kind::Perf,
        &seen(&old.rows.perf, &new.hidden.perf),
        &seen(&new.rows.perf, &old.hidden.perf),
        PERCENT / 100.0,
    );
    if shared.json() {
        let [old, new] = choices.map(|choice| choice.0);
        out::fields(json!({"target": target, "old": old, "new": new, "find": find, "perf": perf}));
        return Ok(());
    }
    for (kind, diff) in [(Kind::Find, &find), (Kind::Perf, &perf)] {
        out::say(format_args!("{}:", kind.name()));
        db::diff::show(kind, diff, PERCENT, top);
    }
    Ok(())
}

fn export(home: &Home, to: &Path, form: Option<Form>, shared: &Shared) -> Result<()> {
    let target = target(home, shared)?;
    let newest =
        || home.versions().map(|all| all.iter().rfind(|about| about.target == target).map(|about| about.version));
    let version = shared.golden.map_or_else(newest, |choice| Ok(choice.0))?;
    let golden: Golden = home.resolve(&target, Some(version), None)?;
    let installed = installed(&target, shared)?;
    if installed.folder.is_none() && installed.miopen.is_none() && golden.origin == 0 {
        return Err(Error::input("no MIOpen install was found, and golden holds only what differs from one")
            .help("name the install to lay it over with --rocm PREFIX"));
    }
    let base =
        if version.is_some() { golden.about.base.clone() } else { base_in(installed.folder.as_deref(), &target) };
    if version.is_none() && !has_files(installed.folder.as_deref(), &base) {
        return Err(Error::input(format!("{target} has neither a golden version nor an installed database"))
            .help("check --target; `miogate golden list` shows the versions"));
    }
    let form = form.map(|form| if form == Form::Text { PerfForm::Text } else { PerfForm::Sqlite });
    let ship::Exported { files, kernels, notes } = ship::export(home, &golden, &base, &installed, form, to)?;
    notes.iter().for_each(out::warn);
    if shared.json() {
        out::fields(json!({"target": target, "version": version, "files": files, "kernels": kernels, "notes": notes}));
    } else {
        let what = version.map_or("the installed database, with no golden version,".to_owned(), |version| {
            format!("golden {version}")
        });
        out::say(format_args!("exported {what} of {target} to {}: {}", to.display(), files.join(", ")));
    }
    Ok(())
}

fn import(home: &Home, folder: &Path, reason: Option<String>, shared: &Shared) -> Result<()> {
    let target =
        shared.target.clone().map_or_else(|| Machine::find(&shared.setup()).map(|machine| machine.target), Ok)?;
    let (installed, base) = (installed(&target, shared)?, base_in(Some(folder), &target));
    let about = About { target, source: folder.display().to_string(), reason, base, ..About::default() };
    let (about, followed, notes) = ship::import(home, about, folder, &installed, |db| db::well_formed(db, shared))?;
    notes.iter().for_each(out::warn);
    announce(&about, followed, shared);
    Ok(())
}

fn announce(about: &About, followed: Followed, shared: &Shared) {
    if shared.json() {
        out::fields(json!({"golden": about, "baseline": followed}));
    } else {
        let About { version, target, keys, changed, .. } = about;
        out::say(format_args!("golden {version} of {target} is the {}: {keys} keys, {changed} changed", origin(about)));
    }
    tell_baseline(followed);
}

fn tell_baseline(Followed { moved, forgotten }: Followed) {
    if moved > 0 {
        out::note(format_args!("the baseline follows, with a new level for {}", words::count(moved, "problem")));
    }
    if forgotten > 0 {
        out::warn(format_args!(
            "{} left the baseline, since nothing has timed them as they now are\n  \
             help: `miogate baseline record`, or the next refresh on main, takes them in again",
            words::count(forgotten, "problem")
        ));
    }
}
