//! Finds the driver, the GPUs and their target.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Arm, folder, health};
use crate::driver::{Driver, Fault, Install, Pool, Task};
use crate::error::{Error, Result};
use crate::gpu::{self, Gpu};
use crate::outcome::Environment;
use crate::problem::Problem;
use crate::tuningdb::Rows;
use crate::{cpu, git, policy};

/// What the user said about the machine.
#[derive(Clone, Debug)]
pub struct Setup {
    pub rocm: Option<PathBuf>,
    pub driver: Option<PathBuf>,
    pub target: Option<String>,
    pub gpus: Vec<String>,
    pub env: Vec<(String, String)>,
    pub iterations: Option<u32>,
    pub timeout: Duration,
    pub state: PathBuf,
    pub leases: PathBuf,
    pub commit: Option<String>,
    pub seed: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub setup: Setup,
    pub driver: Arc<Driver>,
    pub gpus: Vec<Gpu>,
    pub target: String,
    /// How MIOpen names the target's database files.
    pub base: String,
    pub notes: Vec<String>,
}

impl Setup {
    /// The driver and the GPUs for it, or `None` for the CPU. Only a machine with no GPU, on which the user
    /// named no driver, falls back to the CPU.
    fn locate(&self) -> Result<Option<(Install, Vec<Gpu>)>> {
        if self.asks_for_cpu() {
            return Ok(None);
        }
        let named = Install::named(self.driver.as_deref(), self.rocm.as_deref())?;
        let insists = named.is_some() || self.target.is_some() || !self.gpus.is_empty();
        let install = named.or_else(Install::discover);
        let rocminfo = Install::rocminfo(install.as_ref());
        let devices = gpu::devices(rocminfo.as_deref())?;
        let Some(install) = install else {
            return if devices.is_empty() && !insists {
                Ok(None)
            } else {
                Err(Error::machine(
                    "MIOpenDriver is not in ROCM_PATH, on PATH or in /opt/rocm, and a GPU cannot be timed without it",
                )
                .help("install MIOpen's driver and name it with --rocm PREFIX, or time the CPU with --driver cpu"))
            };
        };
        let gpus = if devices.is_empty() && rocminfo.is_none() && self.target.is_some() {
            self.assumed_gpus()
        } else {
            gpu::select(&devices, &host(), |name| std::env::var(name).ok(), &self.gpus)?
        };
        match (gpus.is_empty(), insists || !devices.is_empty()) {
            (false, _) => Ok(Some((install, gpus))),
            (true, false) => Ok(None),
            (true, true) => Err(Error::machine(format!("no GPU is visible to {}", install.program.display())).help(
                "check the amdgpu driver and the *_VISIBLE_DEVICES variables; without rocminfo, name the GPU with --target",
            )),
        }
    }

    fn asks_for_cpu(&self) -> bool {
        let cpu_target = self.target.as_deref().is_some_and(policy::is_cpu);
        self.driver.as_deref().map_or(cpu_target && self.rocm.is_none(), |driver| driver == Path::new("cpu"))
    }

    /// Why a machine that uses the CPU driver does, and what would change that.
    pub fn why_cpu(&self) -> (String, &'static str) {
        match Install::discover() {
            _ if self.asks_for_cpu() => ("it was asked for".to_owned(), "to time a GPU, name no CPU driver or target"),
            Some(install) => (
                format!("there is no AMD GPU for {}", install.program.display()),
                "on a GPU node, check that the amdgpu driver is loaded, and that a container has /dev/kfd and /dev/dri",
            ),
            None => (
                "there is no AMD GPU, and no MIOpenDriver in ROCM_PATH, on PATH or in /opt/rocm".to_owned(),
                "on a GPU node, name the ROCm install with --rocm PREFIX",
            ),
        }
    }

    /// With nothing to ask, the user's word has to do.
    fn assumed_gpus(&self) -> Vec<Gpu> {
        let inherited = gpu::VISIBILITY.iter().find_map(|name| std::env::var(name).ok()).unwrap_or("0".to_owned());
        let listed =
            if self.gpus.is_empty() { inherited.split(',').map(str::to_owned).collect() } else { self.gpus.clone() };
        listed.iter().filter(|entry| !entry.is_empty()).map(|entry| Gpu::assumed(Some(entry), &host(), "")).collect()
    }

    /// Whether a run would use the CPU driver. This launches no driver, so that listing tests is quick.
    pub fn is_cpu(&self) -> bool {
        matches!(self.locate(), Ok(None))
    }

    /// Another build, launched as the one under test is, but without `--env`: that is part of the change.
    pub fn reference_driver(&self, prefix: &Path) -> Result<Arc<Driver>> {
        self.probe(Install::named(None, Some(prefix))?.as_ref(), &[])
    }

    fn probe(&self, install: Option<&Install>, env: &[(String, String)]) -> Result<Arc<Driver>> {
        let mut driver = Driver::probe(install, &self.state, env)?;
        driver.iterations = self.iterations.unwrap_or(driver.iterations);
        Ok(Arc::new(driver))
    }

    fn target_of(&self, gpus: &mut Vec<Gpu>) -> Result<String> {
        let found: BTreeSet<String> = gpus.iter().filter_map(|gpu| gpu.target.clone()).collect();
        let listed = found.iter().cloned().collect::<Vec<_>>().join(" and ");
        match (&self.target, found.first()) {
            (Some(named), _) if policy::is_cpu(named) => {
                Err(Error::input(format!("{named} is a CPU target, and this is a GPU's driver"))
                    .help("add --driver cpu"))
            }
            (Some(named), _) if found.is_empty() || found.contains(named) => {
                gpus.retain(|gpu| gpu.target.as_ref().is_none_or(|target| target == named));
                Ok(named.clone())
            }
            (Some(named), _) => Err(Error::input(format!("--target is {named}, and this machine has {listed}"))
                .help("leave --target out, or run on the right node")),
            (None, Some(only)) if found.len() == 1 => Ok(only.clone()),
            (None, Some(_)) => {
                Err(Error::input(format!("this machine has {listed}")).help("choose one kind with --target or --gpus"))
            }
            (None, None) => Err(Error::input("the kernel does not say what kind of GPU this is")
                .help("name it with --target, as in gfx906_60")),
        }
    }
}

impl Machine {
    pub fn find(setup: &Setup) -> Result<Self> {
        let Some((install, mut gpus)) = setup.locate()? else { return Self::cpu(setup) };
        let target = setup.target_of(&mut gpus)?;
        let driver = setup.probe(Some(&install), &setup.env)?;
        let names = gpu::database_names(&target);
        let installed = names
            .iter()
            .find(|name| driver.system_db.iter().any(|folder| folder.join(format!("{name}.HIP.fdb.txt")).exists()));
        let notes = installed
            .is_none()
            .then(|| format!("no system find-db for {target} is installed beside {}", driver.program.display()));
        let base = installed.unwrap_or(&names[0]).clone();
        Ok(Self { setup: setup.clone(), driver, gpus, target, base, notes: notes.into_iter().collect() })
    }

    fn cpu(setup: &Setup) -> Result<Self> {
        let target = setup.target.clone().unwrap_or_else(cpu::target);
        if !policy::is_cpu(&target) {
            return Err(Error::input(format!("the CPU driver's times cannot go under the target {target}"))
                .help("a CPU target's name starts with `cpu`"));
        }
        Ok(Self {
            setup: setup.clone(),
            driver: setup.probe(None, &setup.env)?,
            gpus: vec![Gpu::assumed(None, &host(), "CPU")],
            target,
            base: "cpu".to_owned(),
            notes: vec![
                "these are times of miogate's built-in CPU driver, and say nothing about MIOpen or any GPU".to_owned(),
            ],
        })
    }

    pub fn pool<Job>(&self, deadline: Option<Instant>) -> Result<Pool<Job>> {
        crate::files::create_ignored_dir(&self.setup.state)?;
        Pool::start(&self.gpus, &self.setup.leases, deadline)
    }

    /// Times one small problem on each GPU, and says what went wrong on each.
    pub fn trial(&self) -> Result<Vec<Option<Fault>>> {
        let problem: Problem = health::CANARIES[0].parse()?;
        let arm = Arm::new(&self.driver, &self.base, &Rows::default(), [&problem].into_iter())?;
        let launch = arm.launch(Task::Time, &problem.shape, &[problem.direction], self.setup.timeout);
        let mut pool: Pool<()> = self.pool(None)?;
        Ok((0..self.gpus.len()).map(|gpu| pool.run(gpu, launch.clone()).fault).collect())
    }

    /// Describes a run of `driver` that starts now, under a new name.
    pub fn environment(&self, driver: &Driver) -> Environment {
        let (commit, commit_time) = git::commit(self.setup.commit.as_deref());
        Environment {
            id: folder::new_id(),
            started: jiff::Timestamp::now().as_second(),
            host: host(),
            cards: self.gpus.iter().map(|gpu| gpu.card.clone()).collect(),
            product: self.gpus.first().map(|gpu| gpu.product.clone()).unwrap_or_default(),
            driver: driver.program.display().to_string(),
            miopen: driver.version.clone(),
            rocm: driver.rocm_version.clone(),
            commit,
            commit_time,
            env: driver.variables.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            iterations: Some(driver.iterations),
            ..Environment::default()
        }
    }
}

/// A container's own host name changes with every start, so the scheduler's name for the node comes first.
fn host() -> String {
    let scheduled = ["SLURMD_NODENAME", "NODE_NAME", "RUNNER_NAME"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
    scheduled
        .or_else(|| std::fs::read_to_string("/proc/sys/kernel/hostname").ok())
        .unwrap_or_default()
        .trim()
        .to_owned()
}
