//! One build of MIOpen: where its files are and what it can do.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result};
use crate::problem::PROGRAM;
use crate::{child, cpu, digest, gpu};

/// The driver zeroes a host copy of every tensor, even with `-G`, and those page faults are most of a launch.
/// This has glibc ask for huge pages. Kernels are timed on the GPU, and do not see it.
const HUGE_PAGES: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");

/// The files of a ROCm-shaped folder. Finding them launches nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Install {
    pub program: PathBuf,
    prefix: PathBuf,
}

impl Install {
    /// The driver that the user named, directly or by its prefix.
    pub fn named(driver: Option<&Path>, prefix: Option<&Path>) -> Result<Option<Self>> {
        let Some(path) = driver.map(Path::to_owned).or(prefix.map(|prefix| prefix.join("bin").join(PROGRAM))) else {
            return Ok(None);
        };
        if path.is_file() && which::which(Path::new(".").join(&path)).is_err() {
            return Err(Error::input("this driver is not executable")
                .in_file(&path)
                .help("restore its permissions with chmod +x; a zip archive or a CI artifact drops them"));
        }
        let missing = || {
            Error::input("there is no executable driver here")
                .in_file(&path)
                .help("--driver takes the path of MIOpenDriver, and --rocm or --against the folder above its bin")
        };
        let mut install = Self::at(which::which(&path).map_err(|_| missing())?);
        if let Some(prefix) = prefix {
            install.prefix = std::path::absolute(prefix).map_err(|_| missing())?;
        }
        Ok(Some(install))
    }

    /// The driver in `ROCM_PATH`, on `PATH` or in `/opt/rocm`.
    pub fn discover() -> Option<Self> {
        let within = |prefix: PathBuf| which::which(prefix.join("bin").join(PROGRAM)).ok();
        let rocm_path =
            std::env::var_os("ROCM_PATH").filter(|path| !path.is_empty()).and_then(|path| within(path.into()));
        rocm_path.or_else(|| which::which(PROGRAM).ok()).or_else(|| within("/opt/rocm".into())).map(Self::at)
    }

    fn at(program: PathBuf) -> Self {
        let program = std::path::absolute(&program).unwrap_or(program);
        let prefix_of = |program: &Path| program.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned();
        // A link in /usr/bin leads to the real install.
        let linked = program.canonicalize().ok().map(|real| prefix_of(&real));
        let prefix = [Some(prefix_of(&program)), linked]
            .into_iter()
            .flatten()
            .find(|prefix| prefix.join("share/miopen").is_dir());
        Self { prefix: prefix.unwrap_or_else(|| prefix_of(&program)), program }
    }

    /// The `rocminfo` of this install, or else the machine's.
    pub fn rocminfo(install: Option<&Self>) -> Option<PathBuf> {
        let own =
            install.into_iter().flat_map(|it| [it.prefix.join("bin/rocminfo"), it.program.with_file_name("rocminfo")]);
        own.chain(["rocminfo".into(), "/opt/rocm/bin/rocminfo".into()])
            .find_map(|path: PathBuf| which::which(path).ok())
    }

    /// The folder that holds this install's libMIOpen, if it has one.
    fn library_folder(&self) -> Option<PathBuf> {
        ["lib", "lib64"].map(|name| self.prefix.join(name)).into_iter().find(|folder| !libraries_in(folder).is_empty())
    }
}

/// A driver that is ready to launch.
#[derive(Clone, Debug)]
pub struct Driver {
    pub program: PathBuf,
    /// Whether it is the built-in one.
    pub is_cpu: bool,
    pub version: String,
    pub rocm_version: Option<String>,
    /// The installed system database, if there is one.
    pub system_db: Option<PathBuf>,
    /// Changes whenever the driver or its library does.
    pub build: String,
    pub iterations: u32,
    /// Whether it is also asked for wall-clock times.
    pub wall_clock: bool,
    /// Whether it has `-G`, which saves filling the buffers on the host.
    pub(super) fills_on_gpu: bool,
    /// Compiled kernels. They are never shared with another build, where they would hide a changed kernel.
    pub(super) kernel_cache: PathBuf,
    inherited: Vec<(OsString, OsString)>,
    /// From `--env`.
    pub variables: Vec<(String, String)>,
}

impl Driver {
    /// Asks the driver about itself. Without an install, it is the built-in one.
    pub fn probe(install: Option<&Install>, state: &Path, variables: &[(String, String)]) -> Result<Self> {
        let own =
            || std::env::current_exe().map_err(|error| Error::machine(format!("cannot find miogate itself: {error}")));
        let program = install.map_or_else(own, |install| Ok(install.program.clone()))?;
        let own_libraries = install.and_then(Install::library_folder);
        let inherited_libraries = std::env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let libraries: Vec<PathBuf> =
            own_libraries.iter().cloned().chain(inherited_libraries.iter().flat_map(std::env::split_paths)).collect();
        let mut inherited: Vec<_> =
            child::inherited_variables().filter(|(name, _)| passes_through(&name.to_string_lossy())).collect();
        // Otherwise an inherited path could make two builds load one library.
        if let (Some(_), Ok(path)) = (own_libraries, std::env::join_paths(&libraries)) {
            inherited.push(("LD_LIBRARY_PATH".into(), path));
        }
        if install.is_some() && inherited.iter().all(|(name, _)| name != HUGE_PAGES.0) {
            inherited.push((HUGE_PAGES.0.into(), HUGE_PAGES.1.into()));
        }
        let build = fingerprint(&program, &libraries);
        let version_file = install.and_then(|install| fs::read_to_string(install.prefix.join(".info/version")).ok());
        let mut driver = Self {
            program,
            is_cpu: install.is_none(),
            version: String::new(),
            rocm_version: version_file.map(|text| text.trim().to_owned()),
            system_db: install.map(|install| install.prefix.join("share/miopen/db")).filter(|folder| folder.is_dir()),
            kernel_cache: std::path::absolute(state).unwrap_or(state.to_owned()).join("kernels").join(&build),
            build,
            iterations: if install.is_some() { 10 } else { 3 },
            wall_clock: false,
            fills_on_gpu: true,
            inherited,
            variables: variables.to_vec(),
        };
        let said = child::stdout_of(driver.command(&[]).arg("--version"));
        let said = said.map_err(|error| {
            Error::machine(format!("the driver does not start: {error}"))
                .in_file(&driver.program)
                .help("run it with --version to see what it lacks")
        })?;
        let version = said.split_once("(version: ").and_then(|(_, rest)| rest.split_once(')'));
        driver.version = version.map_or("unknown", |(version, _)| version).to_owned();
        let help = child::stdout_of(driver.command(&[]).args(["conv", "--help"])).unwrap_or_default();
        driver.fills_on_gpu = help.contains("--gpualloc") || !help.contains("--batchsize");
        Ok(driver)
    }

    /// The driver behind `wrapper`, with no arguments yet and none of the inherited variables that would steer it.
    pub(super) fn command(&self, wrapper: &[OsString]) -> Command {
        let mut command = Command::new(wrapper.first().map_or(self.program.as_os_str(), OsString::as_os_str));
        if let [_, arguments @ ..] = wrapper {
            command.args(arguments).arg(&self.program);
        }
        command.args(self.is_cpu.then_some(cpu::COMMAND)).stdin(std::process::Stdio::null());
        command.env_clear().envs(self.inherited.iter().map(|(name, value)| (name, value)));
        command
    }
}

fn passes_through(name: &str) -> bool {
    !name.starts_with("MIOPEN_") && !name.starts_with("MIOGATE_") && !gpu::VISIBILITY.contains(&name)
}

fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> =
        entries.filter(|e| e.file_name().to_string_lossy().starts_with("libMIOpen")).map(|e| e.path()).collect();
    found.sort();
    found
}

/// `--version` is the same for many builds, so a build is known by its files' places, sizes and times.
fn fingerprint(program: &Path, library_folders: &[PathBuf]) -> String {
    let files = library_folders.iter().flat_map(|folder| libraries_in(folder)).chain([program.to_owned()]);
    let describe = |file: PathBuf| {
        let about =
            fs::metadata(&file).ok().map(|about| (about.len(), about.mtime(), about.mtime_nsec(), about.ctime()));
        format!("{file:?}{about:?}")
    };
    digest::sha256(files.map(describe).collect::<String>())[..16].to_owned()
}
