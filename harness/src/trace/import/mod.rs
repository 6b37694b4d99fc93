//! The problems that an application ran, and how often, from its MIOpen log or its PyTorch trace.

mod log;
mod torch;

use std::collections::HashMap;
use std::fmt::Write;
use std::io::{BufRead, Read};

use serde::Serialize;

use crate::error::{Error, Result};
use crate::problem::Problem;

/// How every imported suite starts.
pub const HEADING: &str = "# Imported by miogate";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Use {
    pub command: Problem,
    pub count: u64,
}

/// Something said once about several calls.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    pub file: String,
    /// The first line that it is about, in a log.
    pub line: Option<usize>,
    pub count: u64,
    pub message: String,
    pub help: Option<String>,
}

/// Remarks in order of first appearance.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Remarks {
    pub list: Vec<Remark>,
    #[serde(skip)]
    index: HashMap<(String, String), usize>,
}

impl Remarks {
    fn add(&mut self, file: &str, about: Error, count: u64) {
        let Error { line, cause: message, help, .. } = about;
        let at = *self.index.entry((file.to_owned(), message.clone())).or_insert(self.list.len());
        if at == self.list.len() {
            self.list.push(Remark { file: file.to_owned(), line, count: 0, message, help });
        }
        self.list[at].count += count;
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Workload {
    /// In order of first use.
    pub problems: Vec<Use>,
    /// Calls that are not among the problems.
    pub unused: Remarks,
    /// Calls that are, though perhaps not exactly as the application made them.
    pub notes: Remarks,
    #[serde(skip)]
    index: HashMap<Problem, usize>,
}

impl Workload {
    /// Adds a log or a trace. `file` names it in remarks.
    pub fn read(&mut self, file: &str, mut text: impl BufRead) -> Result<()> {
        let known = self.calls() + self.unused.list.len() as u64;
        let start = super::start_of(&mut text)?;
        let text = start.as_slice().chain(text);
        let help = if super::is_json(&start) {
            torch::read(file, text, self)?;
            "give a PyTorch trace with CPU activity; rocprofv3 and JAX do not record shapes"
        } else {
            log::read(file, text, self)?;
            "run the application with MIOPEN_ENABLE_LOGGING_CMD=1 and keep its stderr"
        };
        if self.calls() + self.unused.list.len() as u64 == known {
            self.unused.add(file, Error::input("the file names no convolution or batch norm").help(help), 0);
        }
        Ok(())
    }

    fn add(&mut self, problem: &Problem, count: u64) {
        let at = *self.index.entry(problem.clone()).or_insert(self.problems.len());
        if at == self.problems.len() {
            self.problems.push(Use { command: problem.clone(), count: 0 });
        }
        self.problems[at].count += count;
    }

    pub fn calls(&self) -> u64 {
        self.problems.iter().map(|used| used.count).sum()
    }

    /// The greatest number that divides every count, which is often the number of steps recorded.
    pub fn common_factor(&self) -> u64 {
        fn gcd(a: u64, b: u64) -> u64 {
            if b == 0 { a } else { gcd(b, a % b) }
        }
        self.problems.iter().map(|used| used.count).fold(0, gcd)
    }

    /// Turns counts over `steps` steps into counts for one, and returns how many had to be rounded.
    /// A problem that was used at all stays.
    pub fn per_step(&mut self, steps: u32) -> usize {
        let steps = u64::from(steps);
        let uneven = self.problems.iter().filter(|used| used.count % steps != 0).count();
        self.problems.iter_mut().for_each(|used| used.count = ((used.count + steps / 2) / steps).max(1));
        uneven
    }

    /// The suite's text: a line for each call, as a repeated line is a repeated layer.
    pub fn suite(&self, sources: &[String], most_bytes: u64) -> Result<String> {
        let mut text = format!("{HEADING} from {}\n", sources.join(", ").replace(char::is_control, " "));
        for Use { command, count } in &self.problems {
            let line = format!("{command} -t 1");
            for _ in 0..*count {
                let _ = writeln!(text, "{line}");
                if text.len() as u64 > most_bytes {
                    let (calls, most) = (self.calls(), most_bytes >> 20);
                    return Err(Error::input(format!("{calls} calls are over a suite's size limit of {most} MiB"))
                        .help("say with --steps how many steps were recorded, to keep the counts of one"));
                }
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests;
