//! The options that choose suites.

use crate::cpu;
use crate::error::{Error, Result, quoted};
use crate::problem::Precision;
use crate::run::Selection;
use crate::run::catalogue::Catalogue;
use crate::suite::{Filter, Suite};
use crate::words::count;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Choosing suites")]
pub struct Select {
    /// Only the suites whose name contains one of these
    #[arg(value_name = "FILTER", env = "MIOGATE_FILTER", hide_env = true)]
    pub filters: Vec<String>,
    /// Filters and --skip match whole names
    #[arg(long)]
    pub exact: bool,
    /// Leave out the suites whose name contains this; may be repeated
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// Only these precisions: fp32, fp16, bf16, int8
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub precision: Vec<Precision>,
    /// Only these models, as `list --by model` names them
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub model: Vec<String>,
    /// Only the suites that are otherwise ignored, as too heavy for the CPU driver
    #[arg(long)]
    pub ignored: bool,
    /// Those suites too
    #[arg(long)]
    pub include_ignored: bool,
}

impl Select {
    pub fn filter(&self) -> Filter {
        Filter {
            names: self.filters.clone(),
            skip: self.skip.clone(),
            exact: self.exact,
            precisions: self.precision.clone(),
            models: self.model.clone(),
        }
    }

    /// The suites that match, split into those to run and those that are ignored.
    pub fn apply<'a>(&self, catalogue: &'a Catalogue, on_cpu: bool) -> Selection<'a> {
        let filter = self.filter();
        let mut selection =
            Selection { catalogue: &catalogue.suites, notes: catalogue.notes.clone(), ..Selection::default() };
        for model in &self.model {
            let alone = Filter { models: vec![model.clone()], ..Filter::default() };
            if !catalogue.suites.iter().any(|suite| alone.matches(suite)) {
                selection.notes.push(format!("no suite is of the model {}", quoted(model)));
            }
        }
        for suite in catalogue.suites.iter().filter(|suite| filter.matches(suite)) {
            match (ignore_reason(suite, on_cpu), self.ignored) {
                (Some(reason), false) if !self.include_ignored => selection.ignored.push((suite, reason)),
                (None, true) => {}
                _ => selection.suites.push(suite),
            }
        }
        selection
    }
}

fn ignore_reason(suite: &Suite, on_cpu: bool) -> Option<String> {
    on_cpu.then(|| cpu::too_heavy(suite)).flatten()
}

/// Testing nothing is never a pass.
pub fn require_some(selection: &Selection) -> Result<()> {
    match (&selection.suites[..], &selection.ignored[..]) {
        ([_, ..], _) => Ok(()),
        ([], []) => Err(Error::input(format!("nothing is selected of {}", count(selection.catalogue.len(), "suite")))
            .help("`miogate list` names them")),
        ([], [(suite, reason), ..]) => {
            Err(Error::input(format!("nothing is selected but ignored suites; {} is {reason}", suite.name))
                .help("run on a GPU, choose a batch-1 suite, or insist with --include-ignored"))
        }
    }
}
