//! `miogate history`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Show times across stored runs
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `history` command"))
}
