//! `miogate db`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Work on MIOpen's database files
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `db` command"))
}
