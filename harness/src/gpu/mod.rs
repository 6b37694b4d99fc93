//! The GPUs of this machine: which there are, which we may use, and what MIOpen calls their kind.

mod kfd;
mod lease;
mod rocminfo;

use std::path::Path;

pub use kfd::TOPOLOGY;
pub use lease::Lease;

use crate::error::{Error, Result, quoted};

/// Each of these hides GPUs. A launch gets the first, with one entry, and none of the others.
pub const VISIBILITY: [&str; 4] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

const GIVE_ACCESS: &str =
    "add this user to the device's group (render or video); give a container --device /dev/kfd --device /dev/dri";

/// A GPU as the system lists it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    /// Such as `gfx90a`. Old kernels do not say.
    pub arch: Option<String>,
    pub compute_units: u32,
    pub uuid: Option<String>,
    /// PCI bus, device and function, as one number.
    pub location: u32,
    pub product: String,
}

/// A GPU that a launch can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its entry for `ROCR_VISIBLE_DEVICES`. The CPU has none.
    pub selector: Option<String>,
    /// What baselines know it by.
    pub card: String,
    /// What other processes on this machine know it by.
    pub lease: String,
    pub target: Option<String>,
    pub product: String,
}

impl Gpu {
    /// A device that discovery could not describe.
    pub fn assumed(selector: Option<&str>, host: &str, product: &str) -> Self {
        let lease = selector.map_or("cpu".to_owned(), |selector| format!("gpu-{selector}"));
        Self {
            selector: selector.map(str::to_owned),
            card: format!("{host}/{lease}"),
            lease,
            target: None,
            product: product.into(),
        }
    }
}

/// Every GPU that this user can open, from `rocminfo` if there is one and else from the kernel.
pub fn devices(rocminfo: Option<&Path>) -> Result<Vec<Device>> {
    let listed = rocminfo.map(rocminfo::run);
    if let Some(Ok(devices)) = &listed
        && !devices.is_empty()
    {
        return Ok(devices.clone());
    }
    let (usable, denied) = kfd::read(Path::new(TOPOLOGY), Path::new("/dev"));
    match (denied, listed) {
        (Some(node), _) if usable.is_empty() => {
            Err(Error::machine(format!("there is an AMD GPU, but {node} cannot be opened")).help(GIVE_ACCESS))
        }
        (_, Some(Err(error))) if !usable.is_empty() || rocminfo::is_denied(&error) => Err(error),
        _ => Ok(usable),
    }
}

/// The devices that the inherited variables leave visible, narrowed to `wanted` (indices among those, or UUIDs).
pub fn select(
    devices: &[Device],
    host: &str,
    variable: impl Fn(&str) -> Option<String>,
    wanted: &[String],
) -> Result<Vec<Gpu>> {
    let is = |entry: &str, position: usize, index: usize| {
        entry.trim() == position.to_string()
            || devices[index].uuid.as_ref().is_some_and(|uuid| uuid.eq_ignore_ascii_case(entry.trim()))
    };
    let find = |among: &[usize], entry: &str| {
        among.iter().enumerate().find(|&(at, &index)| is(entry, at, index)).map(|(_, &index)| index)
    };
    let runtime = variable(VISIBILITY[0]);
    // Slurm repeats its allocation in all these variables, and lets the submitter's own HIP list leak in.
    let in_slurm = runtime.is_some() && variable("SLURM_JOB_ID").is_some();
    let hip = variable(VISIBILITY[1])
        .or_else(|| variable(VISIBILITY[2]))
        .filter(|list| !in_slurm && Some(list) != runtime.as_ref());
    let mut visible: Vec<usize> = (0..devices.len()).collect();
    for list in runtime.iter().chain(&hip) {
        visible = list.split(',').map_while(|entry| find(&visible, entry)).collect();
    }
    if !wanted.is_empty() {
        let missing = |entry: &str| {
            Error::input(format!("--gpus names {}, and {} GPUs are visible", quoted(entry), visible.len()))
                .help("count from 0, or give a UUID; `miogate doctor` lists them")
        };
        visible =
            wanted.iter().map(|entry| find(&visible, entry).ok_or_else(|| missing(entry))).collect::<Result<_>>()?;
    }
    visible.sort_unstable();
    visible.dedup();
    Ok(visible.into_iter().map(|index| describe(devices, index, host)).collect())
}

fn describe(devices: &[Device], index: usize, host: &str) -> Gpu {
    let device = &devices[index];
    let name = |Device { uuid, location, .. }: &Device| {
        uuid.clone()
            .unwrap_or_else(|| format!("pci-{:02x}:{:02x}.{}", location >> 8, (location >> 3) & 31, location & 7))
    };
    // The partitions of one card share its name.
    let twins = |among: &[Device]| among.iter().filter(|other| name(other) == name(device)).count();
    let lease =
        if twins(devices) > 1 { format!("{}-p{}", name(device), twins(&devices[..index])) } else { name(device) };
    Gpu {
        selector: Some(index.to_string()),
        card: if device.uuid.is_some() { lease.clone() } else { format!("{host}/{lease}") },
        lease,
        target: device.arch.as_ref().map(|arch| format!("{arch}_{}", device.compute_units)),
        product: device.product.clone(),
    }
}

/// The names that MIOpen may give a target's database files, likeliest first.
pub fn database_names(target: &str) -> Vec<String> {
    let Some((arch, Ok(units))) = target.rsplit_once('_').map(|(arch, units)| (arch, units.parse::<u32>())) else {
        return vec![target.to_owned()];
    };
    let name = |count: u32| if count <= 64 { format!("{arch}_{count}") } else { format!("{arch}{count:x}") };
    // On gfx1xxx most releases count work-group processors, and the newest count all units in hexadecimal.
    if arch.starts_with("gfx1") {
        vec![name(units / 2), format!("{arch}{units:x}"), name(units)]
    } else {
        vec![name(units)]
    }
}

#[cfg(test)]
mod tests;
