//! `miogate list`.

use std::collections::BTreeMap;

use serde_json::json;

use super::out;
use super::select::{self, Select};
use super::shared::Shared;
use crate::error::{Exit, Result};
use crate::run::catalogue::Shelf;
use crate::suite::Suite;

/// Name the suites, one a line
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  miogate list Resnet\n  miogate list --by model --precision fp16")]
pub struct Args {
    /// What to name
    #[arg(long, value_enum, default_value = "suite")]
    by: By,
    #[command(flatten)]
    select: Select,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum By {
    Suite,
    Model,
}

pub fn main(args: &Args, shared: &Shared) -> Result<Exit> {
    let catalogue = shared.catalogue(Shelf::Suites)?;
    // The machine that lists is seldom the one that runs, so only a CPU that is asked for leaves suites out.
    let on_cpu = args.select.ignored || shared.driver.as_deref().is_some_and(|driver| driver.as_os_str() == "cpu");
    let selection = args.select.apply(&catalogue, on_cpu);
    selection.notes.iter().for_each(out::warn);
    select::require_some(&selection)?;
    let mut models: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    selection.suites.iter().for_each(|suite| models.entry(suite.model()).or_default().push(&suite.name));
    if shared.json() {
        let describe = |suite: &&Suite| {
            let layers: u64 = suite.layers.iter().map(|layer| u64::from(layer.count)).sum();
            json!({"name": suite.name, "model": suite.model(), "problems": suite.layers.len(), "layers": layers})
        };
        let models: Vec<_> = models.iter().map(|(name, suites)| json!({"name": name, "suites": suites})).collect();
        out::fields(json!({"suites": selection.suites.iter().map(describe).collect::<Vec<_>>(), "models": models}));
    } else if args.by == By::Model {
        models.keys().for_each(out::say);
    } else {
        selection.suites.iter().for_each(|suite| out::say(&suite.name));
    }
    Ok(Exit::Success)
}
