//! The options that every command takes.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::ArgMatches;
use clap::parser::ValueSource;

use crate::policy::Policy;
use crate::run::Setup;
use crate::run::catalogue::{Catalogue, Shelf};
use crate::store::Location;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// The ROCm install: holds bin/MIOpenDriver, bin/rocminfo and share/miopen/db [default: ROCM_PATH, PATH, /opt/rocm]
    #[arg(long, global = true, value_name = "PREFIX")]
    pub rocm: Option<PathBuf>,
    /// The MIOpenDriver to launch, or `cpu` for the built-in one
    #[arg(long, global = true, value_name = "PATH|cpu")]
    pub driver: Option<PathBuf>,
    /// The folder of suite files [default: suites, or else the built-in ones]
    #[arg(long, global = true, value_name = "DIR")]
    pub suites: Option<PathBuf>,
    /// Skip and count the lines of a suite that are damaged or that miogate does not time
    #[arg(long, global = true)]
    pub skip_bad_lines: bool,
    /// The folder of baselines, which has a folder for each target
    #[arg(long, global = true, value_name = "DIR", default_value = "baselines")]
    pub baselines: PathBuf,
    /// This run's folder [default: a new one under the state folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The folder for runs, kernel caches and the default store
    #[arg(long, global = true, value_name = "DIR", default_value = ".miogate")]
    pub state: PathBuf,
    /// The store, as a sqlite: or mysql: URL [default: TUNA_DB_* variables, or else SQLite in the state folder]
    #[arg(long, global = true, value_name = "URL")]
    pub db: Option<String>,
    /// The golden version to use [default: the baseline's]
    #[arg(long, global = true, value_name = "N|none")]
    pub golden: Option<GoldenChoice>,
    /// Use only these of the visible GPUs, by index or UUID
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',')]
    pub gpus: Vec<String>,
    /// The target's name, such as gfx90a_110, where discovery cannot tell
    #[arg(long, global = true, value_name = "NAME", value_parser = target_name)]
    pub target: Option<String>,
    /// Set a variable for the driver; may be repeated
    #[arg(long, global = true, value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// Kill a timing launch after this long
    #[arg(long, global = true, value_name = "SECONDS", default_value = "300", value_parser = positive)]
    pub timeout: f64,
    /// Timed iterations in each launch [default: 10, or 3 on the CPU]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    pub iterations: Option<u32>,
    /// The folder in which this machine's processes lease GPUs from each other
    #[arg(long, global = true, value_name = "DIR", default_value = "/tmp/miogate-leases")]
    pub leases: PathBuf,
    /// The commit under test [default: GIT_COMMIT, GITHUB_SHA, or what is checked out here]
    #[arg(long, global = true, value_name = "SHA")]
    pub commit: Option<String>,
    /// Fixes the random order of launches [default: a new order each time]
    #[arg(long, global = true, value_name = "N")]
    pub seed: Option<u64>,
    /// How to print results; `pretty` and `terse` are libtest's names, for `run`
    #[arg(long, global = true, value_enum, default_value = "human")]
    pub format: Format,
    /// The settings file [default: miogate.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Thresholds and waivers from the settings file.
    #[arg(skip)]
    pub policy: Policy,
}

impl Shared {
    pub fn json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn setup(&self) -> Setup {
        Setup {
            rocm: self.rocm.clone(),
            driver: self.driver.clone(),
            target: self.target.clone(),
            gpus: self.gpus.clone(),
            env: self.env.clone(),
            iterations: self.iterations,
            timeout: Duration::from_secs_f64(self.timeout),
            state: self.state.clone(),
            leases: self.leases.clone(),
            seed: self.seed,
            commit: self.commit.clone(),
        }
    }

    pub fn store(&self) -> crate::error::Result<Location> {
        Location::new(self.db.as_deref(), &self.state, |name| std::env::var(name).ok())
    }

    pub fn catalogue(&self, shelf: Shelf) -> crate::error::Result<Catalogue> {
        Catalogue::load(self.suites.as_deref(), shelf, self.skip_bad_lines)
    }

    /// Adds what clap cannot know.
    pub(super) fn complete(&mut self, matches: &ArgMatches, policy: Policy) {
        self.policy = policy;
        // Both name the build under test, so the stronger source decides.
        if matches.value_source("driver") < matches.value_source("rocm") {
            self.driver = None;
        }
        if let (Some(ValueSource::EnvVariable), [(name, value)]) = (matches.value_source("env"), &self.env[..]) {
            self.env = assignments(&format!("{name}={value}"));
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Human,
    Json,
    Pretty,
    Terse,
}

/// A golden version, or none at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoldenChoice(pub Option<u32>);

impl FromStr for GoldenChoice {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        if word == "none" {
            Ok(Self(None))
        } else {
            word.parse().map(|n| Self(Some(n))).or(Err("use a version number or `none`"))
        }
    }
}

/// A number above zero that is small enough for any use as seconds or percent.
pub fn positive(word: &str) -> Result<f64, &'static str> {
    word.parse().ok().filter(|number| *number > 0.0 && *number <= 1e9).ok_or("use a number above 0, up to 1e9")
}

/// Targets name folders, so they are kept to plain characters.
fn target_name(word: &str) -> Result<String, &'static str> {
    let plain = word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    plain.then(|| word.to_owned()).ok_or("use letters, digits, `_`, `-` and `.`, as in gfx90a_110")
}

fn assignment(word: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    // test_perf.py's overrides are shell fragments, so theirs start with `export`.
    let word = word.trim_start().strip_prefix("export ").unwrap_or(word).trim_start();
    let (name, value) = word.split_once('=').filter(|(name, _)| is_name(name)).ok_or("use NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// `A=1,B=2` or `export A=1 B=2` as pairs. A comma that no `NAME=` follows belongs to the value before it.
pub fn assignments(list: &str) -> Vec<(String, String)> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for piece in list.split(',').flat_map(words_if_assignments) {
        match (assignment(piece), pairs.last_mut()) {
            (Ok(pair), _) => pairs.push(pair),
            (Err(_), Some((_, value))) if !piece.trim().is_empty() => value.extend([",", piece]),
            (Err(_), _) => {}
        }
    }
    pairs
}

fn words_if_assignments(piece: &str) -> Vec<&str> {
    let words: Vec<&str> = piece.split_whitespace().filter(|word| *word != "export").collect();
    if words.len() > 1 && words.iter().all(|word| assignment(word).is_ok()) { words } else { vec![piece] }
}
