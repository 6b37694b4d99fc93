//! `rocminfo`'s list of agents.

use std::path::Path;

use super::{Device, GIVE_ACCESS, VISIBILITY};
use crate::child;
use crate::error::{Error, Result};

/// All the GPUs, whatever the visibility variables hide, so that indices and addresses are the machine's own.
pub fn run(program: &Path) -> Result<Vec<Device>> {
    let mut command = child::command(program);
    VISIBILITY.iter().for_each(|name| _ = command.env_remove(name));
    child::stdout_of(&mut command).map(|text| parse(&text)).map_err(|error| {
        let error = Error::machine(format!("it failed: {error}")).in_file(program);
        let help = if is_denied(&error) { GIVE_ACCESS } else { "check that the amdgpu driver is loaded" };
        error.help(help)
    })
}

/// Whether it failed on a GPU that this user may not open, which is no reason to time the CPU instead.
pub fn is_denied(error: &Error) -> bool {
    error.cause.contains("/dev/kfd") && ["denied", "not permitted"].iter().any(|word| error.cause.contains(word))
}

pub(super) fn parse(text: &str) -> Vec<Device> {
    let agents = text.split("\nAgent ").skip(1);
    let gpu = |agent: &str| {
        // An agent's own keys are indented by exactly two spaces; its ISAs have deeper ones of the same names.
        let field = |key: &str| agent.lines().find_map(|line| Some(line.strip_prefix("  ")?.strip_prefix(key)?.trim()));
        let number = |key: &str| field(key).and_then(|value| value.parse().ok()).unwrap_or(0);
        let plain = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (field("Device Type:")? == "GPU").then(|| Device {
            arch: field("Name:").and_then(|name| name.split(':').next()).filter(plain).map(str::to_owned),
            compute_units: number("Compute Unit:"),
            uuid: field("Uuid:").filter(plain).filter(|uuid| *uuid != "GPU-XX").map(str::to_owned),
            location: number("BDFID:"),
            product: field("Marketing Name:").unwrap_or_default().to_owned(),
        })
    };
    agents.filter_map(gpu).collect()
}
