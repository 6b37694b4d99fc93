//! The problems, their shapes and their suites, as numbers.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::error::Result;
use crate::files::{self, Limits};
use crate::problem::Problem;
use crate::suite;

#[derive(Clone, Default)]
pub struct Workload {
    /// By problem: its true time, and its shape.
    pub ms: Vec<f64>,
    pub shape: Vec<usize>,
    pub suites: Vec<Suite>,
}

#[derive(Clone)]
pub struct Suite {
    pub model: String,
    pub members: Vec<(usize, u32)>,
}

impl Workload {
    pub fn load(folder: &Path, find_db: Option<&Path>) -> Result<Self> {
        let entries = std::fs::read_dir(folder).map_err(|e| files::read_error(folder, &e))?.flatten();
        let paths: BTreeSet<_> =
            entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "txt")).collect();
        let database = find_db.map(|path| files::read_text(path, Limits::DATA)).transpose()?.unwrap_or_default();
        let rows: HashMap<&str, &str> = database.lines().filter_map(|line| line.split_once('=')).collect();
        let (mut workload, mut problems, mut shapes) = (Self::default(), HashMap::new(), HashMap::new());
        for path in paths {
            let (parsed, _) = suite::parse(
                &path.file_stem().unwrap_or_default().to_string_lossy(),
                &files::read_text(&path, Limits::CONFIG)?,
            );
            let mut members = Vec::new();
            for layer in &parsed.layers {
                let index = *problems.entry(layer.problem.clone()).or_insert_with(|| {
                    let next = shapes.len();
                    workload.shape.push(*shapes.entry(layer.problem.shape.clone()).or_insert(next));
                    workload.ms.push(true_ms(&layer.problem, &rows).clamp(0.01, 50.0));
                    workload.ms.len() - 1
                });
                members.push((index, layer.count));
            }
            workload.suites.push(Suite { model: parsed.model(), members });
        }
        Ok(workload)
    }

    pub fn shapes(&self) -> usize {
        self.shape.iter().max().map_or(0, |last| last + 1)
    }

    /// The suites' problems, counted suite by suite.
    pub fn size(suites: &[Suite]) -> f64 {
        suites.iter().map(|suite| suite.members.len() as f64).sum()
    }
}

/// The best stored time, or else that of a 30 TFLOP/s device.
fn true_ms(problem: &Problem, rows: &HashMap<&str, &str>) -> f64 {
    let entries = problem.key().and_then(|key| rows.get(key.as_str())).into_iter().flat_map(|row| row.split(';'));
    let times = entries.filter_map(|entry| entry.split_once(':')?.1.split(',').next()?.parse::<f64>().ok());
    times.reduce(f64::min).unwrap_or(0.02 + problem.shape.flops() / 3e10)
}
