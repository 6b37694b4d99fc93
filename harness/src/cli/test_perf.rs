//! `miogate test-perf`.

use super::shared::Shared;
use crate::error::{Error, Exit, Result};

/// Act as test_perf.py
#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn main(_: Args, _: &Shared) -> Result<Exit> {
    Err(Error::input("this build has no `test-perf` command"))
}
