//! Child processes: started without our secrets, bounded in time, and never left behind.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// How often a wait looks up from its pipes to see whether it should stop.
const TICK: Duration = Duration::from_millis(25);

/// This process's variables, less any that could hold the store's password.
pub fn inherited_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy().to_lowercase());
        let holds_store_url = value.contains("mysql://") || value.contains("mariadb://");
        !(name.starts_with("TUNA_DB_") || name == "MIOGATE_DB" || name == "MYSQL_PWD" || holds_store_url)
    })
}

/// A command that inherits [`inherited_variables`] and no input.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(inherited_variables()).stdin(Stdio::null());
    command
}

/// What a short command prints on stdout, if it succeeds within a minute.
pub fn stdout_of(command: &mut Command) -> io::Result<String> {
    const MOST: usize = 4 << 20;
    let mut streams = [Vec::new(), Vec::new()];
    let mut keep = |stream: usize, bytes: &[u8]| {
        if streams[stream].len() < MOST {
            streams[stream].extend_from_slice(bytes);
        }
    };
    let ending = Group::new()?.run(command, Duration::from_secs(60), &crate::interrupt::requested, &mut keep)?;
    let [stdout, stderr] = streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let lines = || stdout.lines().chain(stderr.lines()).filter(|line| !line.trim().is_empty());
    let complains = |line: &&str| ["error", "unable", "cannot"].iter().any(|word| line.to_lowercase().contains(word));
    let said = lines().find(complains).or_else(|| lines().next()).unwrap_or("no output");
    match ending {
        Ending::Exited(status) if status.success() => Ok(stdout),
        Ending::Exited(status) => Err(io::Error::other(format!("{status}: {}", crate::error::quoted_up_to(said, 400)))),
        Ending::TimedOut | Ending::Cancelled => Err(io::ErrorKind::TimedOut.into()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
}

/// A process group that cannot outlive us. Its leader waits on a pipe from this process and kills the group
/// when that closes, which happens even after `kill -9`.
pub struct Group {
    leader: Child,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).env_clear().process_group(0);
        let group = Self { leader: leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()? };
        // Under an emulator such as QEMU, `spawn` can return before the leader has made its group, which nobody could
        // then join. So both sides make it. This call fails, harmlessly, when the leader was first.
        // SAFETY: setpgid takes no pointers, and the process is our own child, not yet reaped.
        unsafe { libc::setpgid(group.id(), group.id()) };
        Ok(group)
    }

    /// Runs `command` in the group, handing `sink` its stdout (0) and stderr (1) as they come.
    pub fn run(
        &mut self,
        command: &mut Command,
        timeout: Duration,
        cancelled: &dyn Fn() -> bool,
        sink: &mut dyn FnMut(usize, &[u8]),
    ) -> io::Result<Ending> {
        if self.leader.try_wait()?.is_some() {
            *self = Self::new()?;
        }
        let deadline = Instant::now() + timeout;
        let mut child = command.process_group(self.id()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut pipes: [Option<io::PipeReader>; 2] = [
            child.stdout.take().map(|pipe| std::os::fd::OwnedFd::from(pipe).into()),
            child.stderr.take().map(|pipe| std::os::fd::OwnedFd::from(pipe).into()),
        ];
        let mut pause = Duration::from_micros(50);
        loop {
            let quiet = if pipes.iter().any(Option::is_some) { !drain(&mut pipes, sink)? } else { true };
            let open = pipes.iter().any(Option::is_some);
            if let Some(status) = if quiet || !open { child.try_wait()? } else { None } {
                // What it wrote just before it ended is still to be read. Then only its own children hold the pipes.
                if open {
                    self.kill();
                    let patience = Instant::now() + TICK * 40;
                    while pipes.iter().any(Option::is_some) && Instant::now() < patience && drain(&mut pipes, sink)? {}
                }
                return Ok(Ending::Exited(status));
            }
            if cancelled() || Instant::now() >= deadline {
                self.kill();
                reap(&mut child);
                return Ok(if cancelled() { Ending::Cancelled } else { Ending::TimedOut });
            }
            if !open {
                std::thread::sleep(pause);
                pause = TICK.min(pause * 2);
            }
        }
    }

    fn id(&self) -> i32 {
        self.leader.id().cast_signed()
    }

    fn kill(&mut self) {
        // Once the leader has been reaped, its number could be someone else's.
        if matches!(self.leader.try_wait(), Ok(None)) {
            // SAFETY: kill takes no pointers, and the group is the one that our own living child leads.
            unsafe { libc::kill(-self.id(), libc::SIGKILL) };
            let _ = self.leader.wait();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Waits for a killed child, but not for ever: a process stuck in the GPU's kernel driver ignores SIGKILL.
fn reap(child: &mut Child) {
    let _ = child.kill();
    let patience = Instant::now() + Duration::from_secs(10);
    while matches!(child.try_wait(), Ok(None)) && Instant::now() < patience {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Passes on what the pipes hold, waiting up to a tick for it, and closes those that have ended.
/// Returns whether anything happened.
fn drain(pipes: &mut [Option<io::PipeReader>; 2], sink: &mut dyn FnMut(usize, &[u8])) -> io::Result<bool> {
    let watch = |pipe: &Option<io::PipeReader>| libc::pollfd {
        fd: pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd),
        events: libc::POLLIN,
        revents: 0,
    };
    let mut watched = pipes.each_ref().map(watch);
    // SAFETY: the pointer and the length describe one live array, and poll skips negative descriptors.
    let ready = unsafe { libc::poll(watched.as_mut_ptr(), 2, TICK.as_millis() as i32) };
    let mut buffer = [0; 1 << 15];
    for (stream, (slot, _)) in pipes.iter_mut().zip(watched).enumerate().filter(|(_, (_, seen))| seen.revents != 0) {
        match slot.as_mut().map(|pipe| pipe.read(&mut buffer)).transpose()? {
            Some(0) | None => *slot = None,
            Some(read) => sink(stream, &buffer[..read]),
        }
    }
    Ok(ready > 0)
}
