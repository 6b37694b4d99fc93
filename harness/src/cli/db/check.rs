//! `miogate db check`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use crate::cli::out;
use crate::cli::shared::Shared;
use crate::dbfile::{self, Database};
use crate::error::{Error, Exit, Result, quoted};
use crate::run::catalogue::Shelf;
use crate::suite::{Finding, Severity, Suite};
use crate::tuningdb::Kind;
use crate::tuningdb::check::{self, Counts, Coverage};

/// More than this per file are left to `--format json`.
const MOST_SHOWN: usize = 20;

/// Find zero times, duplicate keys and malformed lines, and show how much of the suites is covered
#[derive(Debug, clap::Args)]
#[command(after_help = "Exits 1 if it finds an error.

Example:
  miogate db check gfx90a6e.HIP.fdb.txt.bz2 gfx90a6e.db.txt --format json")]
pub struct Args {
    /// Find-dbs, perf-dbs or kernel dbs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Summary {
    path: String,
    kind: Kind,
    #[serde(flatten)]
    counts: Counts,
    coverage: Option<Coverage>,
    #[serde(skip)]
    findings: Vec<Finding>,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let suites = shared.catalogue(Shelf::Suites)?.suites;
    let files = args.files.iter().map(|path| summary_of(path, &suites)).collect::<Result<Vec<_>>>()?;
    let findings: Vec<&Finding> = files.iter().flat_map(|file| &file.findings).collect();
    if shared.json() {
        out::fields(json!({"files": files, "findings": findings}));
    } else {
        files.iter().for_each(show);
    }
    Ok(if findings.iter().any(|finding| finding.severity == Severity::Error) { Exit::Refused } else { Exit::Success })
}

fn summary_of(path: &Path, suites: &[Suite]) -> Result<Summary> {
    let database = dbfile::read(path)?;
    let (counts, errors, coverage) = match &database {
        Database::Text(db) => {
            let checked = check::check(db, suites);
            (checked.counts, checked.errors, Some(checked.coverage))
        }
        Database::Kernels(kernels) => {
            let flawed = kernels.iter().filter_map(|kernel| Some((kernel, dbfile::kernel_flaw(kernel)?)));
            let errors = flawed.map(|(kernel, flaw)| {
                Error::input(format!("the kernel {} {flaw}", quoted(&kernel.key())))
                    .help("MIOpen throws when it loads this kernel: delete its row")
            });
            (Counts { keys: kernels.len(), entries: kernels.len(), ..Counts::default() }, errors.collect(), None)
        }
    };
    let foreign = dbfile::foreign_encoding(path)?.map(|how| {
        Error::input(format!("the file {how}, which MIOpen on Linux misreads"))
            .help("`miogate db convert` writes it plainly")
    });
    let empty =
        (counts.keys == 0).then(|| Error::input("the file holds no key").help("check that it is the right one"));
    let warnings = foreign.into_iter().chain(empty).map(|warning| (Severity::Warning, warning));
    let all = warnings.chain(errors.into_iter().map(|error| (Severity::Error, error)));
    let findings = all.map(|(severity, error)| Finding::new(severity, error.in_file(path))).collect();
    Ok(Summary { path: path.display().to_string(), kind: database.kind(), counts, coverage, findings })
}

fn show(Summary { path, kind, counts, coverage, findings }: &Summary) {
    findings.iter().take(MOST_SHOWN).for_each(out::note);
    if findings.len() > MOST_SHOWN {
        out::note(format_args!("... and {} more; --format json lists them", findings.len() - MOST_SHOWN));
    }
    out::say(format_args!("{path}: a {} of {} keys and {} entries", kind.name(), counts.keys, counts.entries));
    let Some(coverage) = coverage else { return };
    let zeros =
        if *kind == Kind::Find { format!(", {} keys with a zero time", counts.zero_times) } else { String::new() };
    out::say(format_args!(
        "  {} malformed lines, {} duplicate keys{zeros}",
        counts.malformed_lines, counts.duplicate_keys
    ));
    let gaps: Vec<_> = coverage.suites.iter().filter(|suite| suite.covered < suite.problems).collect();
    out::say(format_args!(
        "  covers {} of the suites' {} convolutions, and {} of {} suites in full",
        coverage.covered,
        coverage.problems,
        coverage.suites.len() - gaps.len(),
        coverage.suites.len()
    ));
    for suite in gaps.iter().filter(|suite| suite.covered > 0).take(MOST_SHOWN) {
        out::say(format_args!("    {}: {} of {}", suite.name, suite.covered, suite.problems));
    }
}
