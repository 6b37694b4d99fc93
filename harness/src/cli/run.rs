//! `miogate run`, which is also `cargo test --test perf`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::libtest::Libtest;
use super::options::{self, Timing};
use super::progress::Progress;
use super::select::{self, Select};
use super::shared::Shared;
use super::slurm::Slurm;
use super::{golden, out, publish};
use crate::error::{Error, Exit, Result};
use crate::journal::Part;
use crate::policy::Percent;
use crate::run::catalogue::{Catalogue, Shelf};
use crate::run::{self, Machine, Options, Reference, Request, Selection, baselines};
use crate::suite::{Partition, Suite};

const EXAMPLES: &str = "\
Examples:
  miogate run                                  every suite, against this target's baseline
  miogate run --precision fp16 --model Resnet50
  miogate run --rocm /opt/new --against /opt/old --fail-fast
  miogate run --partition 2/4 --out shard2     one of four shards; merge them with `miogate report`
  miogate run --slurm --slurm-partition gpu    the same shards as a Slurm job array, merged when they end";

/// Tune, time and judge suites
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Fail problems that are slower by this many percent, whatever miogate.toml says [default: 5, or 150 on the CPU]
    #[arg(long, value_name = "PCT")]
    threshold: Option<Percent>,
    /// Only time; judge nothing
    #[arg(long, conflicts_with_all = ["against", "require_baseline"])]
    no_compare: bool,
    /// Fail if this target has no baseline at all
    #[arg(long)]
    require_baseline: bool,
    /// Compare with this other ROCm install, back to back on the same GPU, and with no baseline
    #[arg(long, value_name = "PREFIX")]
    against: Option<PathBuf>,
    /// This is the main branch: regressions that are already on it fail too
    #[arg(long)]
    main: bool,
    /// Stop at the first problem that certainly fails
    #[arg(long)]
    fail_fast: bool,
    /// Run the Mth of N shares of the selected suites, balanced by expected time
    #[arg(long, value_name = "M/N")]
    partition: Option<Partition>,
    /// This is one shard of all the suites of its --precision; `report` will insist on the others
    #[arg(long)]
    shard: bool,
    /// Launch each regressed problem once more under rocprofv3, and put its kernels in the report
    #[arg(long)]
    trace: bool,
    /// Say what would be launched, and launch nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    promote: golden::AfterRun,
    #[command(flatten)]
    select: Select,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    slurm: Slurm,
    #[command(flatten)]
    libtest: Libtest,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    args.libtest.check()?;
    let catalogue = shared.catalogue(Shelf::Suites)?;
    if args.libtest.list {
        let selection = args.selection(&catalogue, shared.setup().is_cpu());
        let names: BTreeSet<&str> = selection
            .suites
            .iter()
            .chain(selection.ignored.iter().map(|(suite, _)| suite))
            .map(|suite| suite.name.as_str())
            .collect();
        args.libtest.list(names.into_iter(), shared.format);
        return Ok(Exit::Success);
    }
    if args.slurm.slurm {
        let selection = args.select.apply(&catalogue, false);
        select::require_some(&selection)?;
        let names = catalogue.suites.iter().map(|suite| suite.name.as_str());
        let tell = |report: &_| args.libtest.tell(report, names, shared.format);
        return args.slurm.run(selection.suites.len(), args.timing.resume, args.dry_run, shared, tell);
    }
    let store = shared.store()?;
    let machine = Machine::find(&shared.setup())?;
    select::require_some(&args.select.apply(&catalogue, machine.driver.is_cpu))?;
    let mut selection = args.selection(&catalogue, machine.driver.is_cpu);
    let baseline = baselines::load(&shared.baselines, &machine.target)?;
    let golden = options::golden_for(shared, &machine, baseline.as_ref(), &mut selection)?;
    let policy = shared.policy.with_threshold(args.threshold);
    let tune = args.promote.tune_first(args.timing.tune)?;
    let options = Options { tune, fail_fast: args.fail_fast, trace: args.trace, ..args.timing.options() };
    let out = shared.out.as_ref().map(|out| match (under_nextest(), &selection.suites[..]) {
        (true, [only]) => out.join(&only.name),
        _ => out.clone(),
    });
    let request = Request {
        machine: &machine,
        selection: &selection,
        policy: &policy,
        options: &options,
        baseline: baseline.as_ref(),
        golden: &golden,
        reference: match &args.against {
            Some(prefix) => Reference::Paired { driver: reference_driver(&machine, prefix)?, golden: golden.clone() },
            None if args.no_compare => Reference::Nothing { passes: 1 },
            None => Reference::Baseline { required: args.require_baseline, main: args.main },
        },
        out: out.as_deref(),
        resume: args.timing.resume,
    };
    if args.dry_run {
        describe(&request)?;
        if args.promote.promote {
            out::say(format_args!(
                "then      if the suites pass, tuning ({}) and a promotion",
                args.timing.tune.name()
            ));
        }
        return Ok(Exit::Success);
    }

    let mut progress = Progress::new();
    let local = baselines::record_local(&shared.baselines, &request, &mut |event| progress.show(event))?;
    let request = Request { baseline: local.as_ref().or(request.baseline), ..request };
    let mut finished = run::execute(&request, &mut |event| progress.show(event))?;
    args.promote.conclude(&request, args.timing.tune, &mut finished, shared, &mut progress);
    drop((progress, finished.tally));
    // Shards are stored once they are merged.
    let store = Some(&store).filter(|_| args.partition.is_none() && !args.shard);
    let names = catalogue.suites.iter().map(|suite| suite.name.as_str());
    Ok(publish::publish(&finished.report, &finished.folder, store, || {
        args.libtest.tell(&finished.report, names, shared.format)
    }))
}

impl Args {
    fn selection<'a>(&self, catalogue: &'a Catalogue, on_cpu: bool) -> Selection<'a> {
        let mut selection = self.select.apply(catalogue, on_cpu);
        let names = |suites: &[&Suite]| Part { whole: suites.iter().map(|suite| suite.name.clone()).collect() };
        if self.shard || under_nextest() {
            let everything = Select {
                precision: self.select.precision.clone(),
                include_ignored: self.select.include_ignored,
                ..Select::default()
            };
            selection.part = Some(names(&everything.apply(catalogue, on_cpu).suites));
        }
        if let Some(partition) = self.partition {
            selection.part.get_or_insert_with(|| names(&selection.suites));
            selection.suites = partition.share(&selection.suites);
            selection.ignored.retain(|_| partition.index == 1);
            let empty = selection
                .suites
                .is_empty()
                .then(|| format!("share {} of {} holds no suite", partition.index, partition.count));
            selection.notes.extend(empty);
        }
        selection
    }
}

/// cargo-nextest starts a process for each suite, so each is a shard.
fn under_nextest() -> bool {
    std::env::var_os("NEXTEST").is_some()
}

fn reference_driver(machine: &Machine, prefix: &std::path::Path) -> Result<std::sync::Arc<crate::driver::Driver>> {
    if machine.driver.is_cpu {
        return Err(Error::input(
            "--against compares two MIOpen builds on a GPU, and this run would use the CPU driver",
        )
        .help("name the build under test with --rocm"));
    }
    machine.setup.reference_driver(prefix)
}

fn describe(request: &Request) -> Result<()> {
    let ((header, _), arms) = (request.header(), request.arms()?);
    let gate = crate::gate::Gate::new(header.design);
    let lacking = header.problems.iter().filter(|spec| arms[0].stage.lacks(&spec.command)).count();
    let compared = gate.design().cases.iter().filter(|case| case.past.is_some()).count();
    header.notes.iter().for_each(|note| out::note(format_args!("note: {note}")));
    out::say(format_args!("target    {}, on {} device(s)", header.target, request.machine.gpus.len()));
    out::say(format_args!("suites    {}, and {} ignored", header.suites.len(), header.ignored.len()));
    out::say(format_args!(
        "problems  {} in {} shapes; {compared} have a baseline",
        header.problems.len(),
        gate.shapes()
    ));
    out::say(format_args!("tuning    {}; no database has {lacking} of the problems", request.options.tune.name()));
    out::say(format_args!("launches  about {} for timing, if nothing has changed", gate.launches_ahead() * arms.len()));
    Ok(())
}
