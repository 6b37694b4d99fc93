//! The command line: arguments in, exit code out. Each command has a file with its `Args` and its `main`.

mod compare;
mod db;
mod golden;
mod history;
mod import;
mod out;
mod settings;
mod shared;
mod store;
mod test_perf;
mod trace;
mod tune;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cpu;
use crate::error::{Exit, Result};
use shared::Shared;

/// The performance gate for MIOpen
#[derive(Debug, Parser)]
#[command(name = "miogate", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Debug, Subcommand)]
enum Command {
    Import(import::Args),
    Compare(compare::Args),
    History(history::Args),
    Store(store::Args),
    Tune(tune::Args),
    Golden(golden::Args),
    Db(db::Args),
    Trace(trace::Args),
    TestPerf(test_perf::Args),
}

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == cpu::COMMAND) {
        let rest: Vec<String> = arguments[2..].iter().map(|word| word.to_string_lossy().into_owned()).collect();
        return cpu::main(&rest).into();
    }
    let exit = dispatch(&arguments).unwrap_or_else(|error| {
        out::note(format_args!("error: {error}"));
        error.exit
    });
    (exit as u8).into()
}

fn dispatch(arguments: &[OsString]) -> Result<Exit> {
    let (command, policy) = settings::layer(Cli::command(), arguments)?;
    let matches = command.get_matches_from(arguments);
    let Cli { command, mut shared } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    shared.complete(&matches, policy);
    match command {
        Command::Import(args) => import::main(args, &shared),
        Command::Compare(args) => compare::main(args, &shared),
        Command::History(args) => history::main(args, &shared),
        Command::Store(args) => store::main(args, &shared),
        Command::Tune(args) => tune::main(args, &shared),
        Command::Golden(args) => golden::main(args, &shared),
        Command::Db(args) => db::main(args, &shared),
        Command::Trace(args) => trace::main(args, &shared),
        Command::TestPerf(args) => test_perf::main(args, &shared),
    }
}
