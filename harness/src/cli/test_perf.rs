//! `miogate test-perf`: the command line of MIOpen's `test_perf.py`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{self, Timing};
use super::progress::Progress;
use super::shared::Shared;
use super::{compare, out};
use crate::error::{Error, Exit, Result, quoted};
use crate::files::{self, Limits};
use crate::outcome::Status;
use crate::policy::Percent;
use crate::run::catalogue::{Catalogue, Shelf};
use crate::run::{self, Finished, Machine, Reference, Request, Selection, Setup};
use crate::test_perf::{self, Row};
use crate::{report, words};

const MODELS: &str = "share/miopen/perf_models";

const EXAMPLES: &str = "\
Examples:
  miogate test-perf --filename Alexnet_v1_FP32_BS4.txt --install_path /opt/rocm
  miogate test-perf --filename Alexnet_v1_FP32_BS4.txt --compare_results --old_results_path old_results";

/// Stand in for MIOpen's test_perf.py, with its flags and its result files
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The model file in PREFIX/share/miopen/perf_models or --suites, and the name of its result file
    #[arg(long, value_name = "FILE")]
    filename: PathBuf,
    /// Time the model with the MIOpen installed here [default: as --rocm]
    #[arg(long = "install_path", alias = "install-path", value_name = "PREFIX", conflicts_with = "compare_results")]
    install_path: Option<PathBuf>,
    /// Compare the model's results with the old ones, launching nothing
    #[arg(long = "compare_results", alias = "compare-results", requires = "old_results_path")]
    compare_results: bool,
    /// The folder of the old results
    #[arg(long = "old_results_path", alias = "old-results-path", value_name = "DIR")]
    old_results_path: Option<PathBuf>,
    /// The folder of the new results
    #[arg(long = "results_path", alias = "results-path", value_name = "DIR", default_value = "perf_results")]
    results_path: PathBuf,
    /// Variables for the driver, as in 'export A=1,B=2'; no shell runs them
    #[arg(long = "override", value_name = "LIST")]
    overrides: Option<String>,
    /// Launch each shape this many times, and record the median
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u8).range(1..=16))]
    launches: u8,
    /// The slowdown that fails a problem [default: 5, or as miogate.toml says]
    #[arg(long, value_name = "PCT")]
    threshold: Option<Percent>,
    #[command(flatten)]
    timing: Timing,
}

pub fn main(args: Args, shared: &Shared) -> Result<Exit> {
    if args.filename.file_name() != Some(args.filename.as_os_str()) {
        return Err(Error::input("--filename takes a file's name, without a folder")
            .help("name the folder of the model files with --suites, and that of the results with --results_path"));
    }
    let results = args.results_path.join(&args.filename);
    let Some(old) = args.old_results_path.as_ref().filter(|_| args.compare_results) else {
        return time(&args, &results, shared);
    };
    // The leading `.` keeps a missing file from being taken for a stored run's id.
    let [old, new] =
        [old.join(&args.filename), results].map(|path| Path::new(".").join(path).components().collect::<PathBuf>());
    let status = compare::compare([&old, &new], args.threshold, shared)?.status;
    if !shared.json() {
        let word = match status {
            Status::Green => "PASSED",
            Status::Red => "ERR: FAILED",
            Status::Blind | Status::Broken => "ERR: NO VERDICT",
        };
        out::say(format_args!("{word}: {}", args.filename.display()));
    }
    Ok(status.exit())
}

fn time(args: &Args, results: &Path, shared: &Shared) -> Result<Exit> {
    let shared_setup = shared.setup();
    let env = [&shared_setup.env[..], &overrides(args.overrides.as_deref().unwrap_or_default())?].concat();
    let setup = Setup { rocm: args.install_path.clone().or(shared.rocm.clone()), env, ..shared_setup };
    let model = model_file(&args.filename, setup.rocm.as_deref(), shared)?;
    if results.canonicalize().is_ok_and(|results| model.canonicalize().is_ok_and(|model| model == results)) {
        return Err(Error::input("the results would overwrite the model file")
            .in_file(model)
            .help("give another --results_path"));
    }
    let catalogue = Catalogue::load(Some(&model), Shelf::Suites, shared.skip_bad_lines)?;
    let mut rows = test_perf::rows_of(&files::read_text(&model, Limits::CONFIG)?);
    if rows.is_empty() {
        return Err(Error::input("it has no driver command on a line of its own")
            .in_file(model)
            .help("see `miogate check`"));
    }
    files::create_dir(&args.results_path)?;
    // If the timing fails, an earlier build's results must not be compared or archived as this one's.
    test_perf::remove(results);
    let finished = measure(&catalogue, &setup, args, shared)?;
    let report = &finished.report;
    report::write(&finished.folder, report)?;
    if !finished.tally.is_complete() {
        return Err(Error { exit: report.status.exit(), ..Error::machine(&report.headline) });
    }
    fill(&mut rows, &finished);
    test_perf::write(results, &rows)?;
    for suite in report.suites.iter().filter(|suite| suite.fails()) {
        out::note(format_args!(
            "{}\nThe run's folder is {}",
            report::failure_text(report, suite),
            finished.folder.display()
        ));
    }
    if shared.json() {
        out::json(report);
    } else {
        out::say(format_args!("Perf results written to: {} ({})", results.display(), words::count(rows.len(), "row")));
    }
    Ok(report.status.exit())
}

/// The script runs these as shell code. Here each must be an assignment, with or without `export`.
fn overrides(list: &str) -> Result<Vec<(String, String)>> {
    let mut words = Vec::new();
    for fragment in list.split(',') {
        let is_code = fragment.contains(['$', '`', ';', '&', '|', '<', '>']);
        let split = shell_words::split(fragment).ok().filter(|_| !is_code);
        let assignment = |word: &String| super::shared::assignments(word).pop();
        let pairs = split.and_then(|split| {
            split.iter().filter(|word| *word != "export").map(assignment).collect::<Option<Vec<_>>>()
        });
        words.extend(pairs.ok_or_else(|| {
            Error::input(format!("--override holds {}, which is not a plain assignment", quoted(fragment)))
                .help("no shell runs it; write NAME=VALUE,NAME=VALUE, or use --env for a value with a comma")
        })?);
    }
    Ok(words)
}

fn model_file(name: &Path, prefix: Option<&Path>, shared: &Shared) -> Result<PathBuf> {
    let folders: Vec<PathBuf> =
        prefix.map(|prefix| prefix.join(MODELS)).into_iter().chain(shared.suites.clone()).collect();
    let first = folders.first().ok_or_else(|| {
        Error::input("there is nothing to do")
            .help("give --install_path PREFIX to time the model, or --compare_results")
    })?;
    Ok(folders.iter().map(|folder| folder.join(name)).find(|path| path.exists()).unwrap_or_else(|| first.join(name)))
}

fn measure(catalogue: &Catalogue, setup: &Setup, args: &Args, shared: &Shared) -> Result<Finished> {
    let mut machine = Machine::find(setup)?;
    Arc::make_mut(&mut machine.driver).wall_clock = true;
    let selection = Selection {
        catalogue: &catalogue.suites,
        suites: catalogue.suites.iter().collect(),
        notes: catalogue.notes.clone(),
        ..Selection::default()
    };
    let request = Request {
        machine: &machine,
        selection: &selection,
        policy: &shared.policy,
        options: &args.timing.options(),
        baseline: None,
        golden: &options::golden(shared, &machine, None)?,
        reference: Reference::Nothing { passes: args.launches.into() },
        out: shared.out.as_deref(),
        resume: args.timing.resume,
    };
    let mut progress = Progress::new();
    run::execute(&request, &mut |event| progress.show(event))
}

fn fill(rows: &mut [Row], Finished { tally, .. }: &Finished) {
    let cases: std::collections::HashMap<_, usize> =
        tally.header.problems.iter().map(|spec| &spec.command).zip(0..).collect();
    for row in rows {
        let Some(&case) = cases.get(&row.problem).filter(|case| !tally.errors.contains_key(case)) else { continue };
        let samples = &tally.samples[case];
        let mut walls: Vec<f64> = samples.iter().filter_map(|sample| Some(sample.wall?.0)).collect();
        row.times_ms = samples.iter().map(|sample| sample.ms).collect();
        row.wall_ms = (!walls.is_empty()).then(|| crate::gate::median(&mut walls));
        row.solver_id = samples.last().and_then(|sample| sample.wall?.1);
        row.solver = tally.solvers[case][0].clone();
    }
}
