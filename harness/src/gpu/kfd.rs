//! The kernel's own list of compute devices.

use std::fs::{self, File};
use std::path::Path;

use super::Device;

pub const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology";

/// The GPUs whose device files under `dev` can be opened, and the first such file that cannot.
pub fn read(topology: &Path, dev: &Path) -> (Vec<Device>, Option<String>) {
    let (mut usable, mut denied) = (Vec::new(), None);
    for (device, minor) in nodes(topology) {
        let files = [dev.join("kfd"), dev.join(format!("dri/renderD{minor}"))];
        match files.iter().find(|file| File::options().read(true).write(true).open(file).is_err()) {
            Some(file) => denied = denied.or(Some(file.display().to_string())),
            None => usable.push(device),
        }
    }
    (usable, denied)
}

/// Each GPU with the number of its render node, in the runtime's order.
pub(super) fn nodes(topology: &Path) -> Vec<(Device, u64)> {
    let entries = fs::read_dir(topology.join("nodes")).into_iter().flatten().flatten();
    let mut numbered: Vec<(u32, _)> =
        entries.filter_map(|e| Some((e.file_name().to_str()?.parse().ok()?, e.path()))).collect();
    numbered.sort();
    numbered.iter().filter_map(|(_, node)| parse(&fs::read_to_string(node.join("properties")).ok()?)).collect()
}

fn parse(properties: &str) -> Option<(Device, u64)> {
    let value = |key: &str| {
        let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(name, _)| *name == key)?.1.trim().parse::<u64>().ok().filter(|&value| value > 0)
    };
    let device = Device {
        compute_units: u32::try_from(value("simd_count")? / value("simd_per_cu")?).ok()?,
        arch: value("gfx_target_version").map(|v| format!("gfx{}{:x}{:x}", v / 10_000, v / 100 % 100, v % 100)),
        uuid: value("unique_id").map(|id| format!("GPU-{id:016x}")),
        location: value("location_id").and_then(|id| u32::try_from(id).ok()).unwrap_or(0),
        product: String::new(),
    };
    Some((device, value("drm_render_minor").unwrap_or(0)))
}
