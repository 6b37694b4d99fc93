//! `miogate tune`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Run or resume a tuning session
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `tune` command"))
}
