//! `miogate compare`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Compare two stored runs
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `compare` command"))
}
