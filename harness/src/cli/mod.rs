//! The command line: arguments in, exit code out. Each command has a file with its `Args` and its `main`.

mod baseline;
mod check;
mod compare;
mod db;
mod doctor;
mod golden;
mod history;
mod import;
mod libtest;
mod list;
mod options;
mod out;
mod progress;
mod publish;
mod report;
mod run;
mod select;
mod settings;
mod shared;
mod slurm;
mod store;
mod test_perf;
mod trace;
mod tune;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cpu;
use crate::error::{Error, Exit, Result};
use shared::Shared;

const EXAMPLES: &str = "\
Examples:
  miogate doctor                        see which driver, GPUs and baseline are found
  miogate baseline record               start this target's baseline
  miogate run --precision fp16 Resnet   time some suites and judge them

Every option is also a variable: --time-limit is MIOGATE_TIME_LIMIT.
Exit codes: 0 green, 1 red, 2 bad usage or input, 3 the machine failed, 4 too inconclusive or out of time.";

/// The performance gate for MIOpen
#[derive(Parser)]
#[command(name = "miogate", version, args_override_self = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(Box<run::Args>),
    List(list::Args),
    Check(check::Args),
    Doctor(doctor::Args),
    Baseline(baseline::Args),
    Report(report::Args),
    Import(import::Args),
    Compare(compare::Args),
    History(history::Args),
    Store(store::Args),
    Tune(Box<tune::Args>),
    Golden(golden::Args),
    Db(db::Args),
    Trace(trace::Args),
    TestPerf(test_perf::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  miogate completions bash > ~/.local/share/bash-completion/completions/miogate")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == cpu::COMMAND) {
        let rest: Vec<String> = arguments[2..].iter().map(|word| word.to_string_lossy().into_owned()).collect();
        return cpu::main(&rest).into();
    }
    let exit = dispatch(&arguments).unwrap_or_else(|error| {
        out::note(without_passwords(format!("error: {error}"), &arguments));
        error.exit
    });
    (exit as u8).into()
}

/// A store's URL that stands in the wrong place would be quoted in the complaint.
fn without_passwords(message: String, arguments: &[OsString]) -> String {
    let accounts = arguments.iter().filter_map(|word| word.to_str()?.split_once("://")?.1.rsplit_once('@'));
    let passwords = accounts.filter_map(|(account, _)| account.split_once(':')).filter(|(_, it)| !it.is_empty());
    passwords
        .fold(message, |text, (user, password)| text.replace(&format!("{user}:{password}"), &format!("{user}:***")))
}

fn dispatch(arguments: &[OsString]) -> Result<Exit> {
    let (command, policy) = settings::layer(Cli::command(), arguments)?;
    let matches = match command.try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) if without_passwords(error.to_string(), arguments) == error.to_string() => error.exit(),
        Err(error) => return Err(Error::input(error.to_string().trim_start_matches("error: ").trim_end())),
    };
    let Cli { command, mut shared } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    shared.complete(&matches, policy);
    match command {
        Command::Run(args) => run::main(*args, &shared),
        Command::List(args) => list::main(&args, &shared),
        Command::Check(args) => check::main(&args, &shared),
        Command::Doctor(args) => doctor::main(&args, &shared),
        Command::Baseline(args) => baseline::main(args, &shared),
        Command::Report(args) => report::main(&args, &shared),
        Command::Import(args) => import::main(args, &shared),
        Command::Compare(args) => compare::main(args, &shared),
        Command::History(args) => history::main(args, &shared),
        Command::Store(args) => store::main(args, &shared),
        Command::Tune(args) => tune::main(*args, &shared),
        Command::Golden(args) => golden::main(args, &shared),
        Command::Db(args) => db::main(args, &shared),
        Command::Trace(args) => trace::main(args, &shared),
        Command::TestPerf(args) => test_perf::main(args, &shared),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "miogate", &mut script);
            out::say(String::from_utf8_lossy(&script).trim_end());
            Ok(Exit::Success)
        }
    }
}
