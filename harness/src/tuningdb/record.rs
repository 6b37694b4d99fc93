//! A record is the text after a key's `=`: entries of the form `id:value`, joined by `;`.

use std::fmt;

const ALGORITHM_PREFIX: &str = "miopenConvolution";

/// Each entry's id and value. Parameters may hold colons, so only the first one splits.
pub fn entries(record: &str) -> impl Iterator<Item = (&str, &str)> {
    record.split(';').filter_map(|entry| entry.split_once(':'))
}

/// The value of the first entry with this id, which is the one that MIOpen reads.
pub fn value_of<'a>(record: &'a str, id: &str) -> Option<&'a str> {
    entries(record).find(|entry| entry.0 == id).map(|entry| entry.1)
}

pub fn join<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    entries.into_iter().map(|(id, value)| format!("{id}:{value}")).collect::<Vec<_>>().join(";")
}

/// A find-db entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timed<'a> {
    pub solver: &'a str,
    pub ms: f64,
    pub workspace: u64,
    pub algorithm: &'a str,
}

impl<'a> Timed<'a> {
    /// Reads `Solver:ms,workspace,Algorithm`, or `Algorithm:Solver,ms,workspace,Algorithm,cache key` as up to ROCm 5.5.
    pub fn parse(id: &'a str, value: &'a str) -> Result<Self, &'static str> {
        let mut fields = value.split(',');
        let mut next = || fields.next().ok_or("it lacks a time, a workspace size or an algorithm");
        let solver = if id.starts_with(ALGORITHM_PREFIX) { next()? } else { id };
        let (ms, workspace, algorithm) = (next()?, next()?, next()?);
        Ok(Self {
            solver,
            ms: ms.parse().or(Err("its time is not a number"))?,
            workspace: workspace.parse().or(Err("its workspace size is not a whole number"))?,
            algorithm: Some(algorithm).filter(|word| is_algorithm(word)).ok_or("MIOpen does not know its algorithm")?,
        })
    }

    /// Whether the time is a measurement. Zero and not-a-number are what a failed one leaves.
    pub fn is_measured(&self) -> bool {
        self.ms > 0.0 && self.ms.is_finite()
    }

    pub fn is_naive(&self) -> bool {
        self.solver.starts_with("ConvDirectNaive")
    }

    /// MIOpen's order: a failed measurement wins, and a negative time comes last.
    fn rank(&self) -> f64 {
        if self.ms < 0.0 { f64::INFINITY } else { self.ms.max(0.0) }
    }
}

impl fmt::Display for Timed<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{},{},{}", self.solver, self.ms, self.workspace, self.algorithm)
    }
}

fn is_algorithm(word: &str) -> bool {
    let family = word
        .strip_prefix(ALGORITHM_PREFIX)
        .and_then(|rest| ["FwdAlgo", "BwdDataAlgo", "BwdWeightsAlgo"].iter().find_map(|pass| rest.strip_prefix(pass)));
    matches!(family, Some("GEMM" | "Direct" | "FFT" | "Winograd" | "ImplicitGEMM"))
}

/// The readable entries of a find-db record, as written.
pub fn timed(record: &str) -> impl Iterator<Item = Timed<'_>> {
    entries(record).filter_map(|(id, value)| Timed::parse(id, value).ok())
}

/// The entries in the order in which MIOpen tries them.
pub fn ranked(record: &str) -> Vec<Timed<'_>> {
    let mut all: Vec<_> = timed(record).collect();
    all.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
    all
}

/// The entry that MIOpen tries first. Of two that tie, it is the one written first.
pub fn first(record: &str) -> Option<Timed<'_>> {
    timed(record).min_by(|a, b| a.rank().total_cmp(&b.rank()))
}

/// The record with its entries keyed by solver, as from ROCm 5.6. Times keep their spelling.
pub fn keyed_by_solver(record: &str) -> String {
    let rewrite = |(id, value): (&str, &str)| match value.splitn(5, ',').collect::<Vec<_>>()[..] {
        [solver, ms, workspace, algorithm, ..] if id.starts_with(ALGORITHM_PREFIX) => {
            format!("{solver}:{ms},{workspace},{algorithm}")
        }
        _ => format!("{id}:{value}"),
    };
    entries(record).map(rewrite).collect::<Vec<_>>().join(";")
}
