//! What one command costs.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    /// Of the process itself, without its children.
    pub cpu: f64,
    /// A child starts with its parent's peak, so a benchmark must stay small itself.
    pub megabytes: f64,
}

impl Cost {
    /// The command must exit with a code of at most `worst`.
    pub fn of(command: &mut Command, worst: i32) -> Self {
        let started = Instant::now();
        let pid = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(|child| child.id()).unwrap();
        // SAFETY: the structure is plain data that the call only fills in. The process stays in /proc.
        unsafe { libc::waitid(libc::P_PID, pid, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
        let (wall, stat) = (started.elapsed().as_secs_f64(), fs::read_to_string(format!("/proc/{pid}/stat")).unwrap());
        let ticks: f64 = stat.split(' ').skip(13).take(2).map(|field| field.parse::<f64>().unwrap()).sum();
        let mut status = 0;
        // SAFETY: likewise.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::wait4(pid.cast_signed(), &mut status, 0, &mut usage);
            usage
        };
        assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) <= worst, "{command:?} failed");
        Self { wall, cpu: ticks / 100.0, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6 }
    }

    #[allow(dead_code, reason = "not every benchmark repeats a command")]
    pub fn quickest(costs: impl Iterator<Item = Self>) -> Self {
        costs.min_by(|a, b| a.wall.total_cmp(&b.wall)).unwrap()
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:5.2} s wall {:5.2} s CPU {:4.0} MB", self.wall, self.cpu, self.megabytes)
    }
}
