//! `miogate check`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::out;
use super::shared::Shared;
use crate::error::{Error, Exit, Result};
use crate::run::catalogue::{self, Shelf};
use crate::suite::{self, Finding, Layer, Severity, Suite};
use crate::words::count;

const MOST_SHOWN: usize = 1000;

/// Validate and lint suite files, without a GPU
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  miogate check\n  miogate check my_model.txt --format json\n  miogate check --skip-bad-lines old_cfgs/"
)]
pub struct Args {
    /// Suite files or folders [default: --suites]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let named: Vec<Option<&Path>> = args.files.iter().map(|file| Some(file.as_path())).collect();
    let (mut suites, mut findings, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    for path in if named.is_empty() { vec![shared.suites.as_deref()] } else { named } {
        match catalogue::read_all(path, Shelf::Suites, &mut notes) {
            Ok(read) => {
                for (file, suite, own) in read {
                    let linted =
                        suite::lint(&suite).into_iter().map(|finding| Finding { file: Some(file.clone()), ..finding });
                    findings.extend(own.into_iter().chain(linted));
                    suites.push(suite);
                }
            }
            Err(error) => findings.push(Finding::new(Severity::Error, error)),
        }
    }
    notes.extend(shared.policy.idle(&suites).into_iter().filter(|_| args.files.is_empty()));
    findings.extend(notes.into_iter().map(|note| Finding::new(Severity::Warning, Error::input(note))));
    let is_bad_line = |finding: &Finding| finding.severity == Severity::Error && finding.line.is_some();
    let bad_lines = findings.iter().filter(|finding| is_bad_line(finding)).count();
    findings
        .iter_mut()
        .filter(|finding| shared.skip_bad_lines && is_bad_line(finding))
        .for_each(|finding| finding.severity = Severity::Warning);
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    if shared.json() {
        let problem = |layer: &Layer| json!({"key": layer.problem.key(), "command": layer.problem, "count": layer.count, "line": layer.line});
        let suite = |suite: &Suite| json!({"name": suite.name, "problems": suite.layers.iter().map(problem).collect::<Vec<_>>()});
        out::fields(
            json!({"suites": suites.iter().map(suite).collect::<Vec<_>>(), "findings": findings, "bad_lines": bad_lines}),
        );
    } else {
        // Errors come first, so that none hides behind the warnings.
        findings.sort_by_key(|finding| (finding.severity == Severity::Warning, finding.line.is_some()));
        findings.iter().take(MOST_SHOWN).for_each(out::note);
        if findings.len() > MOST_SHOWN {
            out::note(format_args!("and {} more, which --format json lists", findings.len() - MOST_SHOWN));
        }
        let problems: HashSet<_> = suites.iter().flat_map(|suite| &suite.layers).map(|layer| &layer.problem).collect();
        let shapes: HashSet<_> = problems.iter().map(|problem| &problem.shape).collect();
        let skipped = if shared.skip_bad_lines { format!(", {bad_lines} bad lines skipped") } else { String::new() };
        let (suites, problems, shapes, warnings) = (
            count(suites.len(), "suite"),
            count(problems.len(), "problem"),
            count(shapes.len(), "shape"),
            count(findings.len() - errors, "warning"),
        );
        out::say(format_args!("{suites}, {problems} in {shapes}: {}, {warnings}{skipped}", count(errors, "error")));
    }
    Ok(if errors > 0 { Exit::Usage } else { Exit::Success })
}
