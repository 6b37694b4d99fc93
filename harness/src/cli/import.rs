//! `miogate import`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::out;
use super::shared::Shared;
use crate::error::{Error, Exit, Result};
use crate::files::{self, Limits};
use crate::outcome::SCHEMA;
use crate::trace::import::{HEADING, Remarks, Workload};
use crate::words::count;

/// Make a suite from an application's MIOpen log or PyTorch trace
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  MIOPEN_ENABLE_LOGGING_CMD=1 python train.py 2> train.log
  miogate import train.log --steps 20 --to suites/MyModel_FP16_BS64.txt
  miogate import model.pt.trace.json.gz --to suites/MyModel_BF16_BS8.txt")]
pub struct Args {
    /// Logs written under MIOPEN_ENABLE_LOGGING_CMD=1, or traces recorded with record_shapes=True; their counts add up
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The suite file to write
    #[arg(long, value_name = "SUITE")]
    to: PathBuf,
    /// How many steps the files cover together; counts are divided by it, to give those of one step
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// Replace a file that no import wrote
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    schema: u32,
    /// Absent if nothing could be used.
    suite: Option<String>,
    #[serde(flatten)]
    workload: &'a Workload,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    check_destination(&args)?;
    let mut workload = Workload::default();
    for path in &args.files {
        let text = files::open_text(path, Limits::STREAM)?;
        workload.read(&path.display().to_string(), text).map_err(|error| error.in_file(path))?;
    }
    print_remarks("not used", &workload.unused);
    print_remarks("note", &workload.notes);
    let written = write_suite(&mut workload, &args);
    if shared.json() {
        let suite = written.is_ok().then(|| args.to.display().to_string());
        out::json(&Summary { schema: SCHEMA, suite, workload: &workload });
    } else if written.is_ok() {
        let (problems, calls) = (count(workload.problems.len(), "problem"), count(workload.calls() as usize, "call"));
        out::say(format_args!("wrote {}: {problems} in {calls}", args.to.display()));
    }
    written.map(|()| Exit::Success)
}

fn check_destination(Args { files, to, force, .. }: &Args) -> Result<()> {
    let Ok(existing) = fs::canonicalize(to) else { return Ok(()) };
    let refuse = |cause: &str, help: &str| Err(Error::input(cause).in_file(to).help(help));
    if !existing.is_file() {
        refuse("this is not a plain file", "name the suite's file, as in suites/MyModel_FP16_BS64.txt")
    } else if files.iter().any(|input| fs::canonicalize(input).is_ok_and(|input| input == existing)) {
        refuse("the suite would replace one of its own inputs", "give --to another name")
    } else if !force && !is_replaceable(to) {
        refuse("this file exists, and no import wrote it", "give --to another name, or replace it with --force")
    } else {
        Ok(())
    }
}

fn is_replaceable(path: &Path) -> bool {
    let is_ours = |start: &[u8]| start.is_empty() || start.starts_with(HEADING.as_bytes());
    fs::File::open(path).is_ok_and(|file| BufReader::new(file).fill_buf().is_ok_and(is_ours))
}

fn write_suite(workload: &mut Workload, args: &Args) -> Result<()> {
    if workload.problems.is_empty() {
        return Err(Error::input("there is no problem to import, so no suite was written"));
    }
    let uneven = workload.per_step(args.steps);
    if uneven > 0 {
        out::warn(format_args!("{uneven} counts are not multiples of --steps {} and were rounded", args.steps));
    }
    let factor = workload.common_factor();
    if args.steps == 1 && factor > 1 && workload.problems.len() > 1 {
        out::note(format_args!("note: every count is a multiple of {factor}; for one step's counts, pass --steps"));
    }
    if args.to.extension().is_none_or(|extension| extension != "txt") {
        out::warn("a folder of suites is searched for files that end in .txt");
    }
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    let sources: Vec<String> = args.files.iter().map(name).collect();
    files::write(&args.to, workload.suite(&sources, Limits::CONFIG.bytes)?)
}

fn print_remarks(label: &str, remarks: &Remarks) {
    const MOST: usize = 30;
    for remark in remarks.list.iter().take(MOST) {
        let calls = ["", " (1 call)"].get(remark.count as usize);
        let calls = calls.map_or_else(|| format!(" ({} calls)", remark.count), |calls| (*calls).to_owned());
        let error = Error::input(format!("{}{calls}", remark.message)).in_file(&remark.file);
        out::note(format_args!("{label}: {}", Error { line: remark.line, help: remark.help.clone(), ..error }));
    }
    if remarks.list.len() > MOST {
        out::note(format_args!("{label}: {} more; --format json lists them all", remarks.list.len() - MOST));
    }
}
