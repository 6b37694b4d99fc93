//! `miogate import`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Make a suite from a log or a trace
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `import` command"))
}
