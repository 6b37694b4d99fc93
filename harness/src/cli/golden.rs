//! `miogate golden`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Gate, inspect and ship golden versions
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `golden` command"))
}
