//! The options of every command that times suites, and what such a command needs before it starts.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::shared::{Shared, positive};
use crate::baseline::Baseline;
use crate::error::Result;
use crate::golden::{self, Home};
use crate::run::{Golden, Machine, Options, Selection, Tune};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct Timing {
    /// What to tune first: nothing; solver rankings that no database has; all rankings; or parameters too
    #[arg(long, value_name = "MODE", default_value = "missing", value_parser = tune_mode())]
    pub tune: Tune,
    /// Kill a parameter search of one shape after this long
    #[arg(long, value_name = "SECONDS", default_value = "14400", value_parser = positive)]
    pub tune_timeout: f64,
    /// How often to launch a problem again when the driver fails on it
    #[arg(long, value_name = "N", default_value = "2")]
    pub retries: u32,
    /// Also check each problem's numbers, in one more launch a shape
    #[arg(long)]
    pub verify: bool,
    /// Stop launching after this long; a run with problems still open is never green
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    pub time_limit: Option<f64>,
    /// Continue the run in --out, or else the latest one, from its journal
    #[arg(long)]
    pub resume: bool,
}

fn tune_mode() -> impl TypedValueParser<Value = Tune> {
    let named = |word: String| Tune::ALL.into_iter().find(|mode| mode.name() == word).unwrap_or(Tune::Missing);
    PossibleValuesParser::new(Tune::ALL.map(Tune::name)).map(named)
}

impl Timing {
    pub fn options(&self) -> Options {
        Options {
            tune: self.tune,
            tune_timeout: Duration::from_secs_f64(self.tune_timeout),
            retries: self.retries,
            verify: self.verify,
            fail_fast: false,
            trace: false,
            time_limit: self.time_limit.map(Duration::from_secs_f64),
        }
    }
}

pub fn golden_home(shared: &Shared) -> Result<Home> {
    Ok(Home { store: shared.store()?, baselines: shared.baselines.clone() })
}

/// The golden version that `--golden` or else the baseline names.
pub fn golden(shared: &Shared, machine: &Machine, baseline: Option<&Baseline>) -> Result<Golden> {
    golden_for(shared, machine, baseline, &mut Selection::default())
}

/// As [`golden`], with a note in `selection` if it hides a row that the build under test has changed.
pub fn golden_for(
    shared: &Shared,
    machine: &Machine,
    baseline: Option<&Baseline>,
    selection: &mut Selection,
) -> Result<Golden> {
    let golden = golden_home(shared)?.resolve(&machine.target, shared.golden.map(|choice| choice.0), baseline)?;
    selection.notes.extend(golden::hiding(&golden, machine, &selection.suites)?);
    Ok(golden.into())
}
