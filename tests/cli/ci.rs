//! The pipelines and their scripts, run for real in a small repository. Docker, Cargo, GitHub and Jenkins are stand-ins.

mod github;
mod jenkins;

use std::fs;
use std::process::Command;

use crate::support::{MIOGATE, Ran, Sandbox, repo};

/// Two models and two precisions.
const SUITES: [&str; 3] = ["Alexnet_v1_FP16_BS128", "Alexnet_v1_FP32_BS128", "VGG11_v1_FP16_BS128"];
/// Backward weights of a layer that only VGG has.
const SLOW_VGG: &str = "128-112-112-3x3-64-112-112-128-1x1-1x1-1x1-0-NCHW-FP16-W=1.5";

/// A sandbox whose `repo/` is a git repository with our CI files, a few suites, and the mark of MIOpen's source.
struct Site(Sandbox);

impl Site {
    fn new() -> Self {
        let site = Self(Sandbox::new());
        site.0.write("repo/install_deps.cmake", "");
        let suites = SUITES.map(|name| format!("\"$SOURCE\"/suites/{name}.txt")).join(" ");
        site.sh(&format!(
            "cd repo && mkdir suites recurrent_cfgs && cp {suites} suites && cp suites/Alexnet* recurrent_cfgs
             cp -R \"$SOURCE\"/{{Jenkinsfile,Dockerfile*,Cargo.toml,LICENSE,tools,.github}} .
             git init -q && git add -A && git commit -qm first"
        ))
        .exits(0);
        site
    }

    /// Runs a bash script in the sandbox, with the stand-ins first on the path and none of the caller's settings.
    fn sh(&self, script: &str) -> Ran {
        let path = format!("{}:{}", repo("tests/ci/bin"), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-euc", script]).current_dir(self.0.path("")).env_clear();
        command.envs([("PATH", &*path), ("SOURCE", &repo("")), ("STAND_IN_BINARY", MIOGATE)]);
        command.envs(
            [("HOME", ""), ("STAND_IN", ""), ("MIOGATE_LEASES", "leases")].map(|(name, at)| (name, self.0.path(at))),
        );
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        Ran::of(command.envs(std::env::vars().filter(|(name, _)| name == "LLVM_PROFILE_FILE")))
    }

    /// The lines of a stand-in's log, which is then emptied.
    fn take_log(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.0.path(name)).unwrap_or_default();
        self.0.write(name, "");
        text.lines().map(str::to_owned).collect()
    }
}

#[test]
#[ignore = "needs git and bash"]
fn the_image_is_built_once_for_each_set_of_inputs() {
    let site = Site::new();
    let image = |settings: &str| {
        let name =
            site.sh(&format!("cd repo && MIOPEN_DOCKER_IMAGE_URL=images {settings} tools/image.sh")).exits(0).stdout;
        (name, site.take_log("docker.log"))
    };
    let (first, calls) = image("MIOPEN_SCCACHE=cache:1");
    assert_eq!(calls.iter().map(|call| &call[..4]).collect::<Vec<_>>(), ["pull", "buil", "push"]);
    assert!(["--target=built", "LAUNCHER=sccache", "redis://cache:1"].iter().all(|part| calls[1].contains(part)));
    assert_eq!(image("USE_SCCACHE_DOCKER=false"), (first.clone(), vec![format!("pull {}", first.trim())]));
    let (packaged, calls) = image("INSTALL_MIOPEN=OFF USE_SCCACHE_DOCKER=false");
    assert!(packaged != first && calls[1].contains("--target=packaged") && !calls[1].contains("sccache"));
    assert_ne!(image("PERF_BASE_IMAGE=other").0, first);

    site.sh("cd repo && echo change >install_deps.cmake && tools/image.sh").exits(2).says("uncommitted changes");
    site.sh("cd repo && git commit -qam second").exits(0);
    assert_ne!(image("").0, first);
    assert_eq!(image("INSTALL_MIOPEN=OFF").0, packaged);
    site.sh("cd repo && MIOPEN_DIR=suites tools/image.sh").exits(2).says("is not MIOpen's source");
}

#[test]
#[ignore = "needs git, bash and binutils"]
fn a_bundle_is_complete_checked_and_reproducible() {
    let site = Site::new();
    for file in ["repo/baselines/gfx90a_110/seed", "repo/baselines/gfx942_304/seed", "repo/baselines/cpu-x/local"] {
        site.0.write(file, "");
    }
    for file in
        ["newer/gfx90a_110/archived", "rocm/bin/rocprofv3", "rocm/lib/librocprofiler-sdk.so.1", "rocm/lib/other.so"]
    {
        site.0.write(file, "");
    }
    site.sh("repo/tools/bundle.sh --tracer rocm").exits(2).says("has no bin/rocprofv3");
    site.sh("repo/tools/bundle.sh riscv").exits(2).says("usage");
    site.sh("chmod +x rocm/bin/*
         for out in one two; do repo/tools/bundle.sh --out $out --baselines newer --tracer rocm; done
         diff -r one two && cd one && sha256sum --check *.sha256
         mkdir ../elsewhere && tar -xzf *.tar.gz --strip-components=1 -C ../elsewhere
         cd ../elsewhere && sha256sum --check --quiet SHA256SUMS && bin/miogate list")
        .exits(0)
        .says(SUITES[2]);
    let sums = site.0.read("elsewhere/SHA256SUMS");
    for kept in ["gfx90a_110/archived", "gfx942_304/seed", "bin/rocprofv3", "librocprofiler-sdk.so.1", "manifest.json"]
    {
        assert!(sums.contains(kept), "{kept}");
    }
    assert!(!["gfx90a_110/seed", "cpu-x", "other.so"].iter().any(|left| sums.contains(left)), "{sums}");
    assert!(site.0.read("elsewhere/completions/miogate.bash").contains("--require-baseline"));
    let manifest = site.0.json("elsewhere/manifest.json");
    assert_eq!((&manifest["version"], &manifest["suites"]), (&env!("CARGO_PKG_VERSION").into(), &3.into()));
    assert!(manifest["glibc"].as_str().unwrap().starts_with("2."));
}

#[test]
#[ignore = "needs git, bash and Python 3"]
fn the_generator_finds_stale_suites_and_leaves_other_people_s_alone() {
    let site = Site::new();
    site.0.write("repo/suites/Mine.txt", "MIOpenDriver conv -n 1\n");
    let generate = |flags: &str| site.sh(&format!("repo/tools/generate_suites.py {flags}"));
    generate("--check").exits(1).says("suites/SSD_v1_FP16_BS128.txt is out of date");
    generate("").exits(0);
    generate("--check").exits(0);
    assert_eq!(site.0.read("repo/suites/Mine.txt"), "MIOpenDriver conv -n 1\n");
    site.sh("cd repo/suites && cp SSD_v1_FP16_BS128.txt Retired.txt").exits(0);
    generate("--check").exits(1).says("Retired.txt");
}

#[test]
#[ignore = "needs RIG_DATA"]
fn every_model_file_of_miopen_has_a_suite_of_its_name() {
    let names = fs::read_dir(crate::support::data("perf_models")).unwrap().map(|entry| entry.unwrap().file_name());
    let names: Vec<String> =
        names.map(|name| name.into_string().unwrap()).filter(|name| name.ends_with(".txt")).collect();
    assert_eq!(names.len(), 66);
    assert!(names.iter().all(|name| fs::exists(repo(&format!("suites/{name}"))).unwrap()));
}
