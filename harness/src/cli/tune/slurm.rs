//! `tune --slurm`. Tasks get a plan as a file and leave each job's result as a file; only the submitter has the store.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Args, status};
use crate::cli::options;
use crate::cli::progress::Progress;
use crate::cli::shared::Shared;
use crate::cli::slurm::{self, flag};
use crate::error::{Error, Exit, Result};
use crate::files;
use crate::run::catalogue::Shelf;
use crate::run::{Machine, baselines, folder};
use crate::slurm::Array;
use crate::store::Store;
use crate::tune::{self, Plan, share};

const PLAN: &str = "plan.json";
const DONE: &str = "done";

/// The hidden options by which the submitter instructs a task.
#[derive(Debug, clap::Args)]
pub struct Task {
    /// Only list the jobs for this machine, into --out
    #[arg(long, hide = true, requires = "out")]
    survey: bool,
    /// Put the results of --plan here, and not in --out
    #[arg(long, value_name = "DIR", hide = true, requires = "plan")]
    results: Option<PathBuf>,
}

/// Does this process's part, if it is a submitter or one of its tasks.
pub fn take_part(args: &Args, shared: &Shared) -> Option<Result<Exit>> {
    let done = match (shared.out.as_deref(), &args.plan) {
        _ if args.slurm.slurm => return Some(submit(args, shared)),
        (Some(out), Some(plan)) => work(args, shared, plan, out),
        (Some(out), None) if args.task.survey => Machine::find(&shared.setup())
            .and_then(|machine| share::write_plan(&out.join(PLAN), &survey(args, shared, &machine)?)),
        _ => return None,
    };
    Some(done.map(|()| Exit::Success))
}

fn work(args: &Args, shared: &Shared, plan: &Path, out: &Path) -> Result<()> {
    let (machine, mut progress) = (Machine::find(&shared.setup())?, Progress::new());
    let results = args.task.results.as_deref().unwrap_or(out);
    share::run(plan, args.partition, results, &machine, &mut |event| progress.show(event))?;
    files::write(&out.join(DONE), "")
}

fn survey(args: &Args, shared: &Shared, machine: &Machine) -> Result<Plan> {
    let catalogue = shared.catalogue(Shelf::Recurrent)?;
    let golden = options::golden(shared, machine, baselines::load(&shared.baselines, &machine.target)?.as_ref())?;
    tune::survey(&args.request(&catalogue, machine.driver.is_cpu)?, machine, &golden)
}

fn submit(args: &Args, shared: &Shared) -> Result<Exit> {
    let arguments = slurm::task_arguments(shared)?;
    args.request(&shared.catalogue(Shelf::Recurrent)?, false)?;
    let store = Store::open(&shared.store()?)?;
    files::create_ignored_dir(&shared.state)?;
    let root = shared.out.clone().unwrap_or_else(|| shared.state.join("slurm")).join(folder::new_id());
    let root = std::path::absolute(&root).map_err(|e| files::write_error(&root, &e))?;
    let array = |name, folder: &str, tasks, proof, more: Vec<OsString>| Array {
        name,
        folder: root.join(folder),
        tasks,
        arguments: [arguments.clone(), more].concat(),
        proof,
    };
    let asked = survey_anywhere(args, shared, array("miogate-survey", "survey", 1, PLAN, vec!["--survey".into()]))?;
    let mut plan = tune::enter(&store, asked, None)?;
    // Every attempt of every array writes to the session's own folder, so no finished job is ever searched again.
    let results = tune::spool_of(&shared.state, &plan.session);
    let gathered = share::gather(&results, &store, &plan.session)?;
    plan.jobs.retain(|job| !gathered.contains(&job.id()));
    if !plan.jobs.is_empty() {
        share::write_plan(&root.join(PLAN), &plan)?;
        let more = vec![flag("plan", root.join(PLAN)), flag("results", &results)];
        let array = array("miogate-tune", "tune", args.slurm.tasks(plan.jobs.len()), DONE, more);
        let jobs = || format!("; {} of {} jobs", share::count(&results), plan.jobs.len());
        let waited = args.slurm.wait_for(&array, &jobs);
        let kept = share::gather(&results, &store, &plan.session)?.len();
        let _ = std::fs::remove_file(root.join(PLAN));
        waited.map_err(|error| {
            let advice =
                format!("{kept} of {} jobs were finished and are kept; the same command resumes", plan.jobs.len());
            Error { help: error.help.or(Some(advice)), ..error }
        })?;
    }
    status::conclude(&store, &plan.session, shared)
}

/// The jobs depend on the nodes' GPU and install. If this host cannot stand in for them, one task goes to look.
fn survey_anywhere(args: &Args, shared: &Shared, mut array: Array) -> Result<Plan> {
    let alike = || Machine::find(&shared.setup()).ok().filter(|it| !it.driver.is_cpu || slurm::asks_for_cpu(shared));
    if let Some(machine) = args.slurm.runs_plainly().then(alike).flatten() {
        return survey(args, shared, &machine);
    }
    args.slurm.wait_with_baselines(&mut array, shared)?;
    let plan = share::read_plan(&array.result(1).unwrap_or_default().join(PLAN))?;
    slurm::require_gpu(&plan.session.target, shared).map(|()| plan)
}
