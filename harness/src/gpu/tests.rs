use super::*;

fn four() -> Vec<Device> {
    let device = |n: u32| Device { uuid: (n < 3).then(|| format!("GPU-a{n}")), location: n << 8, ..Device::default() };
    (0..4).map(device).collect()
}

fn cards(variables: &[(&str, &str)], wanted: &[&str]) -> Result<Vec<String>> {
    let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
    let wanted: Vec<String> = wanted.iter().map(|entry| entry.to_string()).collect();
    Ok(select(&four(), "host", variable, &wanted)?.into_iter().map(|gpu| gpu.card).collect())
}

#[test]
fn each_list_indexes_what_the_one_before_left() {
    let [rocr, hip, cuda, _] = VISIBILITY;
    assert_eq!(cards(&[(rocr, "3,GPU-a1"), (hip, "0")], &[]).unwrap(), ["host/pci-03:00.0"]);
    assert_eq!(cards(&[(cuda, "1,2")], &["1"]).unwrap(), ["GPU-a2"]);
    assert_eq!(cards(&[(rocr, "1"), (cuda, "1")], &[]).unwrap(), ["GPU-a1"]);
    assert_eq!(cards(&[(rocr, "2"), (hip, "3"), ("SLURM_JOB_ID", "7")], &[]).unwrap(), ["GPU-a2"]);
    assert!(cards(&[(rocr, "")], &[]).unwrap().is_empty());
    assert!(cards(&[(rocr, "0")], &["1"]).unwrap_err().cause.contains("1 GPUs are visible"));
}

#[test]
fn a_damaged_listing_never_names_a_target_outside_its_folder() {
    let valid = "*\nAgent 2\n  Name: gfx90a\n  Uuid: GPU-ab12\n  Device Type: GPU\n  BDFID: 256\n  Compute Unit: 110\n  ISA\n    Name: a/../b";
    assert_eq!(describe(&rocminfo::parse(valid), 0, "host").target.unwrap(), "gfx90a_110");
    for damaged in crate::damage::variants(valid) {
        let gpus = select(&rocminfo::parse(&damaged), "host", |_| None, &[]).unwrap();
        assert!(
            gpus.iter().all(|gpu| !gpu.lease.contains('/') && gpu.target.iter().all(|name| !name.contains('/'))),
            "{damaged}"
        );
    }
}

#[test]
fn database_names_follow_miopen() {
    assert_eq!(database_names("gfx90a_110"), ["gfx90a6e"]);
    assert_eq!(database_names("gfx906_60"), ["gfx906_60"]);
    assert_eq!(database_names("gfx1201_64")[..2], ["gfx1201_32", "gfx120140"]);
}

#[test]
fn a_gpu_that_cannot_be_opened_is_reported() {
    let root = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| crate::files::write(&root.path().join(name), text).unwrap();
    write("nodes/0/properties", "simd_count 0\n");
    write("nodes/1/properties", "simd_count 440\nsimd_per_cu 4\ngfx_target_version 90010\ndrm_render_minor 128\n");
    write("kfd", "");
    let (usable, denied) = kfd::read(root.path(), root.path());
    assert!(usable.is_empty() && denied.unwrap().ends_with("dri/renderD128"));
    write("dri/renderD128", "");
    let (usable, denied) = kfd::read(root.path(), root.path());
    assert_eq!((describe(&usable, 0, "host").target.as_deref(), denied), (Some("gfx90a_110"), None));
}

mod rig {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    #[ignore = "needs RIG_DATA"]
    fn real_machines_are_described() {
        let data = Path::new(&std::env::var("RIG_DATA").unwrap()).join("gpu-discovery");
        let from_kernel = |name: &str| kfd::nodes(&data.join(name)).into_iter().map(|(device, _)| device).collect();
        let from_tool = |name: &str| rocminfo::parse(&std::fs::read_to_string(data.join(name)).unwrap());
        let machines: [(Vec<Device>, usize, Option<&str>); 5] = [
            (from_kernel("kfd-mi210-x8"), 8, Some("gfx90a_104")),
            (from_kernel("kfd-mi308-partitioned"), 32, Some("gfx942_20")),
            (from_kernel("kfd-old"), 2, None),
            (from_tool("rocminfo-mi300x-x4.txt"), 4, Some("gfx942_304")),
            (from_tool("rocminfo-no-gpu.txt"), 0, None),
        ];
        for (devices, count, target) in machines {
            let gpus = select(&devices, "host", |_| None, &[]).unwrap();
            assert_eq!(gpus.iter().map(|gpu| &gpu.lease).collect::<BTreeSet<_>>().len(), count);
            assert!(gpus.iter().all(|gpu| gpu.target.as_deref() == target), "{gpus:?}");
        }
    }
}
