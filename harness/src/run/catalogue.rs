//! Loads suites from a folder, or the built-in ones.

use std::fs;
use std::path::{Path, PathBuf};

use crate::builtin;
use crate::error::{Error, Result};
use crate::files::{self, Limits};
use crate::suite::{self, Finding, Severity, Suite};

const ENDINGS: [&str; 3] = ["txt", "sh", "log"];

/// A default set of suites: a folder of this name if there is one, and else the binary's own copy.
#[derive(Clone, Copy, Debug)]
pub enum Shelf {
    Suites,
    Recurrent,
}

impl Shelf {
    pub fn folder(self) -> Option<&'static Path> {
        let name = match self {
            Self::Suites => "suites",
            Self::Recurrent => "recurrent_cfgs",
        };
        Some(Path::new(name)).filter(|folder| folder.is_dir())
    }

    fn builtin(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Suites => builtin::SUITES,
            Self::Recurrent => builtin::RECURRENT,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    /// In order of name.
    pub suites: Vec<Suite>,
    /// What was left out.
    pub notes: Vec<String>,
}

impl Catalogue {
    /// Loads `path`, a folder or one file. A bad line is an error unless `skip_bad_lines` is set.
    pub fn load(path: Option<&Path>, shelf: Shelf, skip_bad_lines: bool) -> Result<Self> {
        let mut catalogue = Self::default();
        let (mut errors, mut skipped_files) = (Vec::new(), 0);
        for (_, suite, findings) in read_all(path, shelf, &mut catalogue.notes)? {
            let before = errors.len();
            errors.extend(findings.into_iter().filter(|finding| finding.severity == Severity::Error));
            skipped_files += usize::from(errors.len() > before);
            catalogue.suites.extend(Some(suite).filter(|suite| !suite.layers.is_empty()));
        }
        // A file that was not read to its end must not run as a part of itself.
        if let Some(unread) = errors.iter().find(|finding| finding.message.starts_with(suite::STOPPED)) {
            return Err(unread.to_error());
        }
        match &errors[..] {
            [] => {}
            [first, ..] if skip_bad_lines => {
                let Error { file, line, cause, .. } = first.to_error();
                let first = Error { file, line, ..Error::input(cause) };
                catalogue.notes.push(format!(
                    "bad lines skipped: {}, in {skipped_files} of the files; the first is {first}",
                    errors.len()
                ));
            }
            [first, rest @ ..] => {
                let more = if rest.is_empty() {
                    String::new()
                } else {
                    format!("`miogate check` lists {} more; ", rest.len())
                };
                let help = first.help.as_deref().unwrap_or("correct the line");
                return Err(first
                    .to_error()
                    .help(format!("{help}\n  help: {more}--skip-bad-lines leaves such lines out")));
            }
        }
        Ok(catalogue)
    }
}

/// Each suite of `path` or of the shelf, between its file's name and its findings.
/// Files that are not suites are named in `notes`.
pub fn read_all(
    path: Option<&Path>,
    shelf: Shelf,
    notes: &mut Vec<String>,
) -> Result<Vec<(String, Suite, Vec<Finding>)>> {
    let Some(path) = path.or(shelf.folder()) else {
        return Ok(shelf.builtin().iter().map(|(name, text)| parsed(name, text, Path::new(name))).collect());
    };
    let paths = if path.is_dir() { suite_files(path, notes)? } else { vec![path.to_owned()] };
    paths.iter().map(|path| Ok(parsed(&stem(path), &files::read_text(path, Limits::CONFIG)?, path))).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn parsed(name: &str, text: &str, path: &Path) -> (String, Suite, Vec<Finding>) {
    let (suite, mut findings) = suite::parse(name, text);
    if suite.layers.is_empty() && findings.iter().all(|finding| finding.severity != Severity::Error) {
        let empty =
            Error::input("it holds no driver command").help("add `MIOpenDriver conv ...` lines, or remove the file");
        findings.push(Finding::new(Severity::Error, empty));
    }
    if name.contains(char::is_control) {
        findings
            .push(Finding::new(Severity::Error, Error::input("its name holds a control character").help("rename it")));
    }
    let file = path.display().to_string();
    findings.iter_mut().for_each(|finding| finding.file = Some(file.clone()));
    (file, suite, findings)
}

fn suite_files(folder: &Path, notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut paths: Vec<PathBuf> =
        entries.map_err(|e| files::read_error(folder, &e))?.iter().map(fs::DirEntry::path).collect();
    let ending = |path: &Path| path.extension().map(|ending| ending.to_string_lossy().to_lowercase());
    paths.retain(|path| !path.is_dir() && !stem(path).starts_with('.') && ending(path).as_deref() != Some("md"));
    paths.sort_by_key(|path| (stem(path), path.clone()));
    let (paths, others): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| ending(path).is_some_and(|end| ENDINGS.contains(&end.as_str())));
    notes.extend(
        others.iter().map(|path| {
            format!("{} is not a suite: its name ends in none of .{}", path.display(), ENDINGS.join(", ."))
        }),
    );
    if let Some(pair) = paths.windows(2).find(|pair| stem(&pair[0]) == stem(&pair[1])) {
        return Err(Error::input(format!("it would have the same name as {}", pair[0].display()))
            .in_file(&pair[1])
            .help("rename one of them"));
    }
    if paths.is_empty() {
        return Err(Error::input("this folder holds no suite")
            .in_file(folder)
            .help("a suite is a .txt file of driver commands"));
    }
    Ok(paths)
}
