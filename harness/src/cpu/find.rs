//! Choosing a solver as MIOpen does: from `-S`, from the find-db, or by timing them all.

use super::conv::{Bench, title};
use super::solver::{Solver, Tile};
use super::tables::{Table, warn};
use super::{Failure, host, say};
use crate::error::quoted;
use crate::problem::{Direction, Invocation, Problem, perf_key_of_find_key};

const MODES: [&str; 7] =
    ["NORMAL", "FAST", "HYBRID", "FAST_HYBRID", "DYNAMIC_HYBRID", "TRUST_VERIFY", "TRUST_VERIFY_FULL"];
const ENFORCEMENTS: [&str; 5] = ["NONE", "DB_UPDATE", "SEARCH", "SEARCH_DB_UPDATE", "DB_CLEAN"];

/// Solvers with their times in ms, fastest first.
type Ranking = Vec<(Solver, f64)>;

pub struct Finder {
    /// Of [`MODES`].
    mode: &'static str,
    /// Of [`ENFORCEMENTS`].
    enforce: &'static str,
    search: bool,
    /// The value of `-S`, unless that asks for Find.
    solution: Option<String>,
    enabled: Vec<Solver>,
    find_db: Table,
    perf_db: Table,
}

impl Finder {
    pub fn new(invocation: &Invocation) -> Result<Self, Failure> {
        let enforce = setting("MIOPEN_FIND_ENFORCE", &ENFORCEMENTS)?.unwrap_or("NONE");
        let mode = setting("MIOPEN_FIND_MODE", &MODES)?.unwrap_or("DYNAMIC_HYBRID");
        Ok(Self {
            mode: if enforce == "NONE" { mode } else { "NORMAL" },
            enforce,
            search: invocation.flag("search") == "1" || enforce.starts_with("SEARCH"),
            solution: Some(invocation.flag("solution").to_owned()).filter(|word| !word.starts_with('-')),
            enabled: enabled_solvers()?,
            find_db: Table::find_db(),
            perf_db: Table::perf_db(),
        })
    }

    pub fn choose(&self, problem: &Problem, bench: &mut Bench) -> Result<(Solver, Tile), Failure> {
        let key = problem.label();
        let perf_key = perf_key_of_find_key(&key).unwrap_or_default();
        if self.enforce == "DB_CLEAN" {
            self.perf_db.set(&perf_key, None);
        }
        let stored_tile = self.stored_tile(&perf_key);
        let mut tile = stored_tile.unwrap_or(Tile::DEFAULT);
        let mut ranking = ranking_in(&self.find_db.get(&key).unwrap_or_default());
        ranking.retain(|(solver, _)| self.enabled.contains(solver));
        let may_time = self.solution.is_none() && self.mode != "FAST" && !self.enabled.is_empty();
        if may_time && (ranking.is_empty() || self.mode == "NORMAL") {
            let untuned = stored_tile.is_none() || self.enforce.ends_with("DB_UPDATE");
            if self.search && untuned && self.enforce != "DB_CLEAN" && self.enabled.contains(&Solver::Gemm) {
                tile = search(bench);
                self.perf_db.set(&perf_key, Some(&format!("{}:{}", Solver::Gemm.name(), tile.points())));
            }
            ranking = self.enabled.iter().map(|&solver| (solver, trial(bench, solver, tile))).collect();
            ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
            self.find_db.set(&key, Some(&find_row(&ranking, bench, tile)));
        } else if ranking.is_empty() {
            // MIOpen marks a guess with a negative time.
            ranking = self.enabled.iter().map(|&solver| (solver, -1.0)).collect();
        }
        let solver = match &self.solution {
            Some(word) => immediate(word, &ranking, problem.direction, bench, tile),
            None => ranking.first().map(|&(solver, _)| solver),
        };
        solver.map(|solver| (solver, tile)).ok_or_else(|| Failure {
            step: if problem.direction == Direction::Forward { "RunForwardGPU" } else { "RunBackwardGPU" },
            status: 7,
            cause: "No suitable algorithm was found to execute the required convolution".to_owned(),
        })
    }

    fn stored_tile(&self, perf_key: &str) -> Option<Tile> {
        let (row, name) = (self.perf_db.get(perf_key)?, Solver::Gemm.name());
        let text = row.split(';').find_map(|entry| entry.strip_prefix(name)?.strip_prefix(':'))?;
        let tile = Tile::parse(text);
        if tile.is_none() {
            warn(format_args!("Invalid config loaded from Perf Db: {name}: {text}. Performance may degrade."));
        }
        tile
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The choice that a variable names, by word or by its number from 1.
fn setting(name: &str, choices: &[&'static str]) -> Result<Option<&'static str>, Failure> {
    let Some(value) = variable(name) else { return Ok(None) };
    let named = |(choice, number): &(&&str, u32)| choice.eq_ignore_ascii_case(&value) || value.parse() == Ok(*number);
    let unknown = || Failure::setting(format!("{name} is {}; use one of {}", quoted(&value), choices.join(", ")));
    choices.iter().zip(1..).find(named).map(|(&choice, _)| Some(choice)).ok_or_else(unknown)
}

/// Unlike MIOpen's, the only-solver list also holds on a find-db hit.
fn enabled_solvers() -> Result<Vec<Solver>, Failure> {
    let mut solvers = Solver::ALL.to_vec();
    if let Some(only) = variable("MIOPEN_DEBUG_FIND_ONLY_SOLVER") {
        let listed: Vec<Solver> = only.split(';').map(Solver::parse).collect::<Option<_>>().ok_or_else(|| {
            let known = Solver::ALL.map(Solver::name).join(" and ");
            Failure::setting(format!("MIOPEN_DEBUG_FIND_ONLY_SOLVER is {}; the CPU has {known}", quoted(&only)))
        })?;
        solvers.retain(|solver| listed.contains(solver));
    }
    let off = |value: String| ["0", "no", "off", "false", "disable", "disabled"].contains(&&*value.to_lowercase());
    solvers.retain(|s| !variable(&format!("MIOPEN_DEBUG_CONV_{}", s.family().to_uppercase())).is_some_and(off));
    Ok(solvers)
}

/// The known solvers of a find-db row. Negative times go last.
pub fn ranking_in(row: &str) -> Ranking {
    let entry = |entry: &str| {
        let (name, values) = entry.split_once(':')?;
        Some((Solver::parse(name)?, values.split(',').next()?.parse().ok()?))
    };
    let mut ranking: Ranking = row.split(';').filter_map(entry).collect();
    ranking.sort_by(|a, b| (a.1 < 0.0).cmp(&(b.1 < 0.0)).then(a.1.total_cmp(&b.1)));
    ranking
}

pub fn find_row(ranking: &Ranking, bench: &Bench, tile: Tile) -> String {
    let direction = ["Fwd", "BwdData", "BwdWeights"][bench.pass as usize];
    let entry = |&(solver, ms): &(Solver, f64)| {
        let workspace = solver.workspace_bytes(bench.geometry, tile);
        format!("{}:{ms:.6},{workspace},miopenConvolution{direction}Algo{}", solver.name(), solver.family())
    };
    ranking.iter().map(entry).collect::<Vec<_>>().join(";")
}

/// The least of a few calls' times. A slow solver gets one call, beside which a cold start is nothing.
fn trial(bench: &mut Bench, solver: Solver, tile: Tile) -> f64 {
    const MOST_CALLS: usize = 5;
    const ENOUGH_MS: f64 = 20.0;
    let mut times = Vec::new();
    while times.len() < MOST_CALLS && times.iter().sum::<f64>() < ENOUGH_MS {
        times.push(host::lap(|| bench.run(solver, tile)).cpu);
    }
    times.into_iter().fold(f64::MAX, f64::min)
}

fn search(bench: &mut Bench) -> Tile {
    let mut tiles = Tile::CANDIDATES.to_vec();
    tiles.dedup_by_key(|tile| tile.rows(bench.geometry));
    let timed = tiles.into_iter().map(|tile| (tile, trial(bench, Solver::Gemm, tile)));
    timed.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Tile::DEFAULT, |(tile, _)| tile)
}

/// `-S`: the solver that it names, even if that is unlisted, or for 0 the first listed.
fn immediate(word: &str, ranking: &Ranking, direction: Direction, bench: &Bench, tile: Tile) -> Option<Solver> {
    say(format_args!("{} Conv solutions available: {}", title(direction), ranking.len()));
    for &(solver, ms) in ranking {
        let (id, algorithm, workspace) = (solver.id(), solver as usize, solver.workspace_bytes(bench.geometry, tile));
        say(format_args!("- id: {id} algo: {algorithm}, time: {ms} ms, ws: {workspace}, name: {}", solver.name()));
    }
    if word == "0" { ranking.first().map(|&(solver, _)| solver) } else { Solver::parse(word) }
}
