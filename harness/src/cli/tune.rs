//! `miogate tune`.

mod slurm;
mod status;

use std::path::PathBuf;
use std::time::Duration;

use super::progress::Progress;
use super::select::{self, Select};
use super::shared::{Shared, positive};
use super::{options, out};
use crate::error::{Exit, Result};
use crate::run::catalogue::{Catalogue, Shelf};
use crate::run::{Machine, baselines};
use crate::store::Store;
use crate::suite::Partition;
use crate::tune::{self, Limits, Request};
use crate::tuningdb::session::{FAMILIES, Mode};

const EXAMPLES: &str = "\
Each job's result is saved as it comes, and the same command resumes. Exits 1 if a job keeps failing.

Examples:
  miogate tune --label rocm-7.1                      search everything in recurrent_cfgs/
  miogate tune resnet50 --label nightly --budget 8h  costliest layers first
  miogate tune --suites suites --missing --mode find --label gaps
  miogate tune --label rocm-7.1 --slurm --slurm-tasks 16
  miogate tune status --label rocm-7.1";

/// Run or resume a tuning session
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The session's name
    #[arg(long, value_name = "NAME", value_parser = label, required_unless_present = "plan")]
    label: Option<String>,
    /// Only rank the solvers, or search their parameters first
    #[arg(long, alias = "tune", value_enum, default_value = "search")]
    mode: Depth,
    /// Try only these solvers
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = solver)]
    solvers: Vec<String>,
    /// Try only these families: gemm, direct, fft, winograd, implicit-gemm
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = family)]
    families: Vec<String>,
    /// Only the problems that neither the installed find-db nor golden has
    #[arg(long)]
    missing: bool,
    /// Start no job after this long, as in 90s, 45m, 8h or 2d
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Record this tag with the configs; may be repeated
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
    /// Record this framework with the configs [default: the one in a suite's name]
    #[arg(long, value_name = "NAME")]
    framework: Option<String>,
    /// Run the Mth of N shares of the jobs; nodes that share a store can take one each
    #[arg(long, value_name = "M/N")]
    partition: Option<Partition>,
    /// Kill a job's launch after this long
    #[arg(long, value_name = "SECONDS", default_value = "14400", value_parser = positive)]
    tune_timeout: f64,
    /// How often to launch a job again when the driver fails on it
    #[arg(long, value_name = "N", default_value = "2")]
    retries: u32,
    /// Run jobs from this file into --out, without a store
    #[arg(long, value_name = "FILE", hide = true, requires = "out")]
    plan: Option<PathBuf>,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    slurm: super::slurm::Slurm,
    #[command(flatten)]
    task: slurm::Task,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Status(status::Args),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Depth {
    Find,
    Search,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    if let Some(Command::Status(args)) = &args.command {
        return status::main(args, shared);
    }
    if let Some(exit) = slurm::take_part(&args, shared) {
        return exit;
    }
    let catalogue = shared.catalogue(Shelf::Recurrent)?;
    let machine = Machine::find(&shared.setup())?;
    let request = args.request(&catalogue, machine.driver.is_cpu)?;
    let golden = options::golden(shared, &machine, baselines::load(&shared.baselines, &machine.target)?.as_ref())?;
    let store = Store::open(&shared.store()?)?;
    let mut progress = Progress::new();
    let session = tune::run(&store, &machine, &request, &golden, &mut |event| progress.show(event))?;
    drop(progress);
    status::conclude(&store, &session, shared)
}

impl Args {
    fn request<'a>(&self, catalogue: &'a Catalogue, on_cpu: bool) -> Result<Request<'a>> {
        let selection = self.select.apply(catalogue, on_cpu);
        select::require_some(&selection)?;
        let ignored = selection
            .ignored
            .first()
            .map(|(suite, why)| format!("{} suites are left out; {} is {why}", selection.ignored.len(), suite.name));
        selection.notes.iter().chain(&ignored).for_each(|note| out::note(format_args!("note: {note}")));
        Ok(Request {
            label: self.label.clone().unwrap_or_default(),
            suites: selection.suites,
            mode: if self.mode == Depth::Find { Mode::Find } else { Mode::Search },
            solvers: self.solvers.iter().cloned().collect(),
            families: self.families.iter().cloned().collect(),
            missing: self.missing,
            tags: self.tag.clone(),
            framework: self.framework.clone(),
            partition: self.partition,
            limits: Limits {
                timeout: Duration::from_secs_f64(self.tune_timeout),
                retries: self.retries,
                budget: self.budget,
            },
        })
    }
}

/// A label is part of a key in the store, and is printed.
pub(super) fn label(word: &str) -> std::result::Result<String, &'static str> {
    let fits = !word.trim().is_empty() && word.len() <= 200 && !word.contains(char::is_control);
    fits.then(|| word.to_owned()).ok_or("use 1 to 200 bytes of text, on one line")
}

fn solver(word: &str) -> std::result::Result<String, &'static str> {
    let word = word.trim();
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_<>-".contains(c));
    plain.then(|| word.to_owned()).ok_or("use solver names as `miogate db solvers` lists them, split by commas")
}

fn family(word: &str) -> std::result::Result<String, &'static str> {
    let letters = |name: &str| name.trim().replace(['-', '_'], "").to_uppercase();
    let known = FAMILIES.iter().find(|family| letters(family) == letters(word));
    known.map(|family| (*family).to_owned()).ok_or("use gemm, direct, fft, winograd or implicit-gemm")
}

fn duration(word: &str) -> std::result::Result<Duration, &'static str> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0), ("", 1.0)];
    let seconds = units.iter().find_map(|(unit, seconds)| Some(positive(word.strip_suffix(unit)?).ok()? * seconds));
    seconds.map(Duration::from_secs_f64).ok_or("use a time above 0, as in 90s, 45m, 8h or 2d")
}
