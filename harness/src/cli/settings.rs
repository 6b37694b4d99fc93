//! Gives every option a `MIOGATE_*` variable, and most a key in `miogate.toml`, from the one clap definition.
//! The flag wins, then the variable, then the key.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, ValueHint};
use clap::{Arg, ArgAction, Command};
use toml::{Spanned, Value};

use crate::error::{Error, Result, quoted};
use crate::files::{self, Limits};
use crate::policy::{self, Policy};

const DEFAULT_FILE: &str = "miogate.toml";

/// The options that make sense as standing settings. Those that start `slurm-` do too.
const KEYS: [&str; 19] = [
    "rocm",
    "driver",
    "suites",
    "skip-bad-lines",
    "baselines",
    "state",
    "db",
    "golden",
    "gpus",
    "env",
    "timeout",
    "tune",
    "tune-timeout",
    "retries",
    "leases",
    "verify",
    "iterations",
    "time-limit",
    "require-baseline",
];

const OFF: [&str; 6] = ["0", "f", "false", "n", "no", "off"];

type Defaults = BTreeMap<String, Vec<OsString>>;

/// `command` with its variables and the settings file's defaults, and that file's policy.
pub fn layer(command: Command, arguments: &[OsString]) -> Result<(Command, Policy)> {
    // Help is what one asks for when the file is wrong.
    let asks_for_help = command.clone().try_get_matches_from(arguments).is_err_and(|answer| !answer.use_stderr());
    let (defaults, policy) = match file_named_by(arguments).filter(|_| !asks_for_help) {
        Some(path) => read(&path, &command).map_err(|error| error.in_file(&path))?,
        None => Default::default(),
    };
    Ok((with_sources(command, &defaults), policy))
}

/// The settings file in use, if there is one.
pub fn file_named_by(arguments: &[OsString]) -> Option<PathBuf> {
    let flagged = arguments.iter().enumerate().rev().find_map(|(at, word)| match word.to_str()? {
        "--config" => arguments.get(at + 1).cloned(),
        word => word.strip_prefix("--config=").map(OsString::from),
    });
    let named = flagged.or_else(|| std::env::var_os("MIOGATE_CONFIG").filter(|path| !path.is_empty()));
    named.map(PathBuf::from).or_else(|| Path::new(DEFAULT_FILE).exists().then(|| DEFAULT_FILE.into()))
}

fn with_sources(command: Command, defaults: &Defaults) -> Command {
    let with_both = |mut option: Arg| {
        let Some(long) = option.get_long().map(str::to_owned) else { return option };
        let variable = format!("MIOGATE_{}", long.to_uppercase().replace('-', "_"));
        if matches!(option.get_action(), ArgAction::SetTrue) {
            option = option.value_parser(BoolishValueParser::new());
            // clap would count a switch that is turned off as given, and find conflicts with it.
            if std::env::var(&variable).is_ok_and(|value| OFF.contains(&value.to_lowercase().as_str())) {
                return option;
            }
        }
        // CI systems pass an unset parameter as an empty variable.
        if std::env::var_os(&variable).is_none_or(|value| !value.is_empty()) {
            option = option.env(variable).hide_env(true);
        }
        match defaults.get(&long) {
            // Hidden, because a store's URL holds its password.
            Some(values) => {
                let takes_values = option.get_action().takes_values();
                option.default_values(values.clone()).hide_default_value(takes_values)
            }
            None => option,
        }
    };
    command.mut_args(with_both).mut_subcommands(|inner| with_sources(inner, defaults))
}

fn read(path: &Path, command: &Command) -> Result<(Defaults, Policy)> {
    let text = files::read_text(path, Limits::CONFIG)?;
    let keys: BTreeMap<Spanned<String>, Value> = policy::from_toml(&text)?;
    let mut defaults = Defaults::new();
    for (key, value) in keys.iter().filter(|(key, _)| !Policy::KEYS.contains(&key.get_ref().as_str())) {
        let long = key.get_ref().replace('_', "-");
        let values = option_named(command, &long)
            .filter(|_| KEYS.contains(&long.as_str()) || long.starts_with("slurm-"))
            .ok_or_else(|| unknown_key(key.get_ref()))
            .and_then(|option| values_for(option, value, path.parent().unwrap_or(Path::new(""))))
            .map_err(|error| error.at_line(policy::line_at(&text, key.span().start)))?;
        defaults.insert(long, values);
    }
    Ok((defaults, Policy::parse(&text)?))
}

fn unknown_key(key: &str) -> Error {
    let known: Vec<String> = KEYS.iter().chain(&Policy::KEYS).map(|key| key.replace('-', "_")).collect();
    Error::input(format!("{} is not a setting", quoted(key)))
        .help(format!("the settings are, in lower case: {}, and the slurm_* options", known.join(", ")))
}

fn option_named<'a>(command: &'a Command, long: &str) -> Option<&'a Arg> {
    let own = command.get_arguments().find(|option| option.get_long() == Some(long));
    own.or_else(|| command.get_subcommands().find_map(|inner| option_named(inner, long)))
}

/// The key's values, checked as the flag's would be. Relative paths start at the file's own folder.
fn values_for(option: &Arg, value: &Value, folder: &Path) -> Result<Vec<OsString>> {
    let name = option.get_id();
    let repeats = matches!(option.get_action(), ArgAction::Append);
    let one = |value: &Value| {
        let word = match value {
            Value::String(text) => text.clone(),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
            _ => {
                return Err(
                    Error::input(format!("{name} is of the type {}", value.type_str())).help("give it one plain value")
                );
            }
        };
        let probe = Arg::new(name.clone()).value_parser(option.get_value_parser().clone()).allow_hyphen_values(true);
        Command::new("").arg(probe).try_get_matches_from(["", "--", &word]).map_err(|error| {
            let complaint = error.to_string();
            Error::input(complaint.lines().next().unwrap_or_default().trim_start_matches("error: "))
                .help(format!("it takes what --{} takes; see --help", option.get_long().unwrap_or_default()))
        })?;
        let is_path = option.get_value_hint() == ValueHint::AnyPath && (name != "driver" || word.contains('/'));
        Ok(if is_path { folder.join(word).into_os_string() } else { word.into() })
    };
    match value {
        Value::Array(values) if repeats => values.iter().map(one).collect(),
        value => Ok(vec![one(value)?]),
    }
}
