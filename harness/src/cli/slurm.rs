//! `--slurm`: the same command again, as the tasks of a job array, and the wait for them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, CommandFactory};

use super::shared::Shared;
use super::{Cli, options, out, report, settings};
use crate::error::{Error, Exit, Result, quoted};
use crate::outcome::{Report, Status};
use crate::run::cluster::Cluster;
use crate::run::folder;
use crate::slurm::{Array, Event, Progress, Settings};
use crate::{files, git, policy};

/// Options that only the submitter acts on, with those that start `slurm`. The store's URL holds a password.
const SUBMITTER_ONLY: [&str; 10] =
    ["db", "out", "resume", "dry-run", "format", "color", "quiet", "logfile", "commit", "env"];

/// Options that do not go with `--slurm`, each with what to do instead.
const REFUSED: [(&str, &str); 4] = [
    ("gpus", "Slurm picks the GPUs; narrow them with --slurm-partition or --slurm-constraint"),
    ("partition", "set the number of shares with --slurm-tasks, and Slurm's partition with --slurm-partition"),
    ("shard", "the tasks are the shards; leave it out"),
    ("promote", "run `miogate tune --slurm`, and then `miogate golden promote` on one node"),
];

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Slurm")]
pub struct Slurm {
    /// Do the work as a Slurm job array with one GPU for each task, and wait for it
    #[arg(long)]
    pub slurm: bool,
    /// Split the work into at most this many tasks
    #[arg(long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u32).range(1..=1000))]
    slurm_tasks: u32,
    /// The Slurm partition to submit to
    #[arg(long, value_name = "NAME")]
    slurm_partition: Option<String>,
    /// The features that a node must have; all the tasks need one kind of GPU
    #[arg(long, value_name = "FEATURES")]
    slurm_constraint: Option<String>,
    /// Each task's time limit, as sbatch takes it: MINUTES or [DAYS-]HOURS:MINUTES:SECONDS
    #[arg(long, value_name = "TIME")]
    slurm_time: Option<String>,
    /// A command to start each task with, such as `apptainer exec --rocm rocm.sif`; split at spaces, never expanded
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    slurm_wrapper: Option<Words>,
    /// One more option for sbatch, such as --slurm-option=--account=perf; may be repeated
    #[arg(long, value_name = "--NAME=VALUE", allow_hyphen_values = true, value_parser = sbatch_option)]
    slurm_option: Vec<String>,
}

#[derive(Clone, Debug)]
struct Words(Vec<String>);

fn words(command: &str) -> std::result::Result<Words, &'static str> {
    shell_words::split(command).map(Words).or(Err("a quote is not closed"))
}

/// sbatch would take a bare word for the script to run, and a separate value could not be told from one.
fn sbatch_option(word: &str) -> std::result::Result<String, &'static str> {
    let name = word.strip_prefix("--").and_then(|rest| rest.split('=').next()).filter(|name| !name.is_empty());
    match name.ok_or("use sbatch's long form in one word, as in --account=perf")? {
        "wrap" | "wait" | "array" | "clusters" | "test-only" => {
            Err("miogate could not follow a job that has this option")
        }
        _ => Ok(word.to_owned()),
    }
}

impl Slurm {
    /// How many tasks to make of work that has this many parts.
    pub fn tasks(&self, parts: usize) -> u32 {
        u32::try_from(parts).map_or(self.slurm_tasks, |parts| parts.min(self.slurm_tasks))
    }

    /// `run --slurm`, for a selection of this many suites.
    pub fn run(
        &self,
        suites: usize,
        resume: bool,
        dry_run: bool,
        shared: &Shared,
        tell: impl FnOnce(&Report),
    ) -> Result<Exit> {
        // A bad store URL is refused now, not after the GPU hours.
        shared.store()?;
        let (tasks, arguments) = (self.tasks(suites), task_arguments(shared)?);
        if dry_run {
            let words = shell_words::join(arguments.iter().map(|word| word.to_string_lossy()));
            out::say(format_args!(
                "{suites} suite(s) in {tasks} task(s), each `miogate {words} --partition M/{tasks}`"
            ));
            return Ok(Exit::Success);
        }
        let out = run_folder(shared, resume)?;
        let mut cluster = Cluster::open(&out, tasks, arguments, resume)?;
        if let Err(error) = self.wait_with_baselines(&mut cluster.array, shared) {
            return Err(without_verdict(error, &cluster.array, &out));
        }
        let shards = cluster.into_shards();
        shards.iter().try_for_each(|shard| require_gpu(&crate::report::read(shard)?.target, shared))?;
        report::merge(&shards, Some(&out), shared, tell)
    }

    /// Whether a task sees the machine as this process does, rather than from inside a container.
    pub fn runs_plainly(&self) -> bool {
        self.slurm_wrapper.as_ref().is_none_or(|words| words.0.is_empty())
    }

    /// As [`Self::wait_for`], for tasks that need baselines and golden. They get a copy, which a resumed array keeps.
    pub fn wait_with_baselines(&self, array: &mut Array, shared: &Shared) -> Result<()> {
        let [copy, partial] = ["baselines", "baselines.partial"].map(|name| array.folder.join(name));
        if !copy.exists() {
            files::create_dir(&partial)?;
            options::golden_home(shared)?.snapshot(&partial, shared.golden.map(|choice| choice.0))?;
            fs::rename(&partial, &copy).map_err(|e| files::write_error(&copy, &e))?;
        }
        // A store that does not exist, in place of any that the settings file names.
        array.arguments.extend([flag("baselines", &copy), flag("db", "sqlite:/nonexistent/no-store")]);
        self.wait_for(array, &String::new).map(|()| _ = fs::remove_dir_all(copy))
    }

    /// Runs the array to its end, with progress on stderr. `detail` ends each line of it.
    pub fn wait_for(&self, array: &Array, detail: &dyn Fn() -> String) -> Result<()> {
        let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let settings = Settings {
            partition: given(&self.slurm_partition),
            constraint: given(&self.slurm_constraint),
            time: given(&self.slurm_time),
            options: self.slurm_option.clone(),
            wrapper: self.slurm_wrapper.clone().map_or(Vec::new(), |words| words.0),
        };
        let mut last = String::new();
        array.run(&settings, &mut |event| {
            let line = line_for(&event, &array.folder, detail);
            if line != last {
                out::note(&line);
            }
            last = line;
        })
    }
}

fn run_folder(shared: &Shared, resume: bool) -> Result<PathBuf> {
    files::create_ignored_dir(&shared.state)?;
    match &shared.out {
        Some(out) => Ok(out.clone()),
        None if resume => Err(Error::input("--resume with --slurm needs the run's folder").help("name it with --out")),
        None => Ok(folder::default_path(&shared.state, &folder::new_id())),
    }
}

/// Part of a run is no verdict, but what a finished task found is worth hearing at once.
fn without_verdict(error: Error, array: &Array, out: &Path) -> Error {
    let finished: Vec<(u32, PathBuf)> =
        (1..=array.tasks).filter_map(|task| Some((task, array.result(task)?))).collect();
    for (task, folder) in &finished {
        if let Some(report) = crate::report::read(folder).ok().filter(|report| report.status != Status::Green) {
            out::note(format_args!("slurm: task {task} by itself was {}: {}", report.status.name(), report.headline));
        }
    }
    if finished.is_empty() || error.help.is_some() {
        return error;
    }
    let out = shell_words::quote(&out.to_string_lossy()).into_owned();
    error.help(format!("there is no verdict; to run only the missing tasks, add --resume --out {out}"))
}

fn line_for(event: &Event, folder: &Path, detail: &dyn Fn() -> String) -> String {
    match event {
        Event::Submitted { job, tasks } => {
            format!("slurm: submitted job {job} with {tasks} task(s); logs: {}", folder.display())
        }
        Event::Progress(Progress { done, running, waiting, lost, reason }) => {
            let reason = reason.as_ref().map_or(String::new(), |reason| format!(" ({reason})"));
            let lost = if *lost > 0 { format!(", {lost} lost") } else { String::new() };
            format!("slurm: {done} done, {running} running, {waiting} waiting{reason}{lost}{}", detail())
        }
        Event::Lost(error) => format!("warning: {error}"),
        Event::Trouble(trouble) => format!("warning: {trouble}"),
    }
}

pub fn asks_for_cpu(shared: &Shared) -> bool {
    shared.driver.as_deref() == Some(Path::new("cpu")) || shared.target.as_deref().is_some_and(policy::is_cpu)
}

/// By itself a task falls back to the CPU, which here would be a green that tested nothing.
pub fn require_gpu(found: &str, shared: &Shared) -> Result<()> {
    if policy::is_cpu(found) && !asks_for_cpu(shared) {
        return Err(Error::machine("a task found neither a GPU nor a driver, and fell back to the CPU")
            .help("name the install with --rocm, and have --slurm-wrapper pass the GPU's devices on"));
    }
    Ok(())
}

/// One word, so that no value can be taken for an option.
pub fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([format!("--{name}=").as_ref(), value.as_ref()])
}

/// This process's command, for a task: what its flags and variables said, all as flags, since a container
/// does not pass variables on. A task reads the settings file itself.
pub fn task_arguments(shared: &Shared) -> Result<Vec<OsString>> {
    let own: Vec<OsString> = std::env::args_os().collect();
    let (mut cli, _) = settings::layer(Cli::command(), &own)?;
    cli.build();
    let matches = cli.clone().get_matches_from(own);
    let chosen = matches.subcommand().and_then(|(name, matches)| Some((cli.find_subcommand(name)?, matches)));
    let (command, matches) = chosen.ok_or_else(|| Error::input("--slurm needs a command"))?;
    let mut arguments = vec![OsString::from(command.get_name())];
    for option in command.get_arguments() {
        let (id, long) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        let stays = long.starts_with("slurm") || SUBMITTER_ONLY.contains(&long);
        if stays || !matches!(matches.value_source(id), Some(ValueSource::CommandLine | ValueSource::EnvVariable)) {
            continue;
        }
        let words = spell(option, matches)?;
        if let Some((_, help)) = REFUSED.iter().find(|(name, _)| *name == long && !words.is_empty()) {
            return Err(Error::input(format!("--{long} does not go with --slurm")).help(help));
        }
        arguments.extend(words);
    }
    arguments.extend(shared.env.iter().map(|(name, value)| flag("env", format!("{name}={value}"))));
    arguments.extend(git::commit(shared.commit.as_deref()).0.map(|commit| flag("commit", commit)));
    Ok(arguments)
}

/// The arguments that give an option the values that it has.
fn spell(option: &Arg, matches: &ArgMatches) -> Result<Vec<OsString>> {
    let id = option.get_id().as_str();
    let values = matches.get_raw(id).into_iter().flatten();
    match (option.get_long(), option.get_action()) {
        (Some(long), ArgAction::SetTrue) => {
            Ok(Vec::from_iter(matches.get_flag(id).then(|| format!("--{long}").into())))
        }
        (Some(long), _) => Ok(values.map(|value| flag(long, value)).collect()),
        (None, _) if !option.is_positional() => Ok(Vec::new()),
        (None, _) => match values.clone().find(|value| value.as_encoded_bytes().starts_with(b"-")) {
            Some(value) => {
                Err(Error::input(format!("a task would take {} for an option", quoted(&value.to_string_lossy())))
                    .help("leave the dash out of the filter"))
            }
            None => Ok(values.map(OsString::from).collect()),
        },
    }
}
