//! `miogate trace`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Explain and compare GPU traces
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `trace` command"))
}
