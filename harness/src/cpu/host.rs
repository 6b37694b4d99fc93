//! The machine that the CPU driver runs on: its name, its memory and its clock.

use std::fs;
use std::time::{Duration, Instant};

use super::Failure;

/// The CPU's model and this build's optimisation level, such as `cpu-amd-epyc-o1`. Times compare only within one.
pub fn target() -> String {
    format!("cpu-{}-o{}", model(&fs::read_to_string("/proc/cpuinfo").unwrap_or_default()), env!("BUILD_OPT_LEVEL"))
}

pub(super) fn model(cpuinfo: &str) -> String {
    // Arm processors give a part number in place of a name.
    let part = || field(cpuinfo, "CPU part").map(|part| format!("{} {part}", std::env::consts::ARCH));
    let name = field(cpuinfo, "model name").map(str::to_owned).or_else(part);
    let name = name.as_deref().unwrap_or(std::env::consts::ARCH).to_lowercase();
    let words = name.split('@').next().unwrap_or_default().split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| !["", "r", "tm", "cpu", "processor"].contains(word)).take(6).collect::<Vec<_>>().join("-")
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name).map(|(_, v)| v.trim())
}

/// Refuses what would not fit, since the kernel grants memory that it lacks and later kills some process for it.
pub(super) fn check_memory(bytes: f64) -> Result<(), Failure> {
    const ALWAYS_FITS: f64 = 64e6;
    if bytes < ALWAYS_FITS {
        return Ok(());
    }
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let kibibytes = field(&read("/proc/meminfo"), "MemAvailable").and_then(|t| t.strip_suffix(" kB")?.parse().ok());
    let container = read("/sys/fs/cgroup/memory.max").trim().parse().unwrap_or(f64::MAX);
    let free = kibibytes.map_or(4e9, |kibibytes: f64| kibibytes * 1024.0).min(container);
    if bytes < 0.8 * free {
        return Ok(());
    }
    Err(Failure::memory(format_args!(
        "out of memory: this problem needs {:.1} GB on the CPU, and {:.1} GB is free; use a smaller batch, or a GPU",
        bytes / 1e9,
        free / 1e9
    )))
}

/// Values between -1 and 1. A short block is repeated, because filling must not cost more than the kernel.
pub(super) fn filled(length: usize, seed: u64) -> Vec<f32> {
    // A prime, so that no two rows or planes line up.
    const PERIOD: usize = 4099;
    let mut random = fastrand::Rng::with_seed(seed);
    let block: Vec<f32> = (0..PERIOD.min(length)).map(|_| 2.0 * random.f32() - 1.0).collect();
    let mut values = Vec::with_capacity(length);
    while values.len() < length {
        values.extend_from_slice(&block[..PERIOD.min(length - values.len())]);
    }
    values
}

/// Milliseconds of one call.
#[derive(Clone, Copy)]
pub(super) struct Lap {
    /// On this thread's CPU clock, which stands still while other processes have the core.
    pub cpu: f64,
    pub wall: f64,
}

pub(super) fn lap(work: impl FnOnce()) -> Lap {
    let (wall, cpu) = (Instant::now(), thread_time());
    work();
    let (cpu, wall) = (thread_time().saturating_sub(cpu), wall.elapsed());
    // Some sandboxes advance the CPU clock only once a tick.
    let cpu = if cpu.is_zero() { wall } else { cpu };
    Lap { cpu: (cpu.as_secs_f64() * 1e3).max(1e-6), wall: wall.as_secs_f64() * 1e3 }
}

/// What MIOpenDriver reports of its iterations.
pub(super) struct Timing {
    /// Of all but the first, unless that is the only one.
    pub mean: Lap,
    pub least: f64,
}

pub(super) fn time(iterations: u32, mut work: impl FnMut()) -> Timing {
    let first = lap(&mut work);
    let mut timing = Timing { mean: first, least: first.cpu };
    for counted in 1..iterations {
        let next = lap(&mut work);
        timing.mean.cpu += (next.cpu - timing.mean.cpu) / f64::from(counted);
        timing.mean.wall += (next.wall - timing.mean.wall) / f64::from(counted);
        timing.least = timing.least.min(next.cpu);
    }
    timing
}

fn thread_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid timespec to write to. If the call fails, it stays zero.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}
