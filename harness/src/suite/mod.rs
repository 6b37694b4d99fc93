//! Suites: one file of driver commands each, reported as one test.

mod lint;
mod parse;
mod select;

pub use lint::lint;
pub use parse::{Line, STOPPED, logical_lines, parse, read_line};
pub use select::{Filter, Partition};
use serde::Serialize;

use crate::error::Error;
use crate::problem::{Precision, Problem};

#[derive(Clone, Debug, PartialEq)]
pub struct Suite {
    /// The file's stem.
    pub name: String,
    /// Each problem once, in order of first appearance.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub problem: Problem,
    /// How many lines ask for it, which is how often the model runs it.
    pub count: u32,
    /// The first of those lines.
    pub line: usize,
}

impl Suite {
    /// The name up to its precision or batch: `Resnet50_v1.5` for `Resnet50_v1.5_FP16_BS128`.
    pub fn model(&self) -> String {
        let mut words = self.name.split('_');
        let first = words.next();
        let rest = words.take_while(|word| word.parse::<Precision>().is_err() && batch_of(word).is_none());
        first.into_iter().chain(rest).collect::<Vec<_>>().join("_")
    }

    fn named_precision(&self) -> Option<Precision> {
        self.name.split('_').find_map(|word| word.parse().ok())
    }

    fn named_batch(&self) -> Option<u32> {
        self.name.split('_').find_map(batch_of)
    }

    /// Whether its name states this precision or, if it states none, whether it holds such a problem.
    pub fn has_precision(&self, precision: Precision) -> bool {
        let holds = || self.layers.iter().any(|layer| layer.problem.shape.precision() == precision);
        self.named_precision().map_or_else(holds, |named| named == precision)
    }
}

fn batch_of(word: &str) -> Option<u32> {
    word.get(..2).filter(|start| start.eq_ignore_ascii_case("BS")).and_then(|_| word[2..].parse().ok())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
}

/// Something that a check found in a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl Finding {
    pub fn new(severity: Severity, Error { file, line, cause, help, .. }: Error) -> Self {
        Self { severity, file, line, message: cause, help }
    }

    pub fn to_error(&self) -> Error {
        Error { file: self.file.clone(), line: self.line, help: self.help.clone(), ..Error::input(&self.message) }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", if self.severity == Severity::Error { "error" } else { "warning" }, self.to_error())
    }
}

#[cfg(test)]
mod tests;
