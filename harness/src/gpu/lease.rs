//! One launch on a GPU at a time, across all the processes and users of a machine.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

/// Two file locks, which the kernel releases when their holder dies. Whoever waits holds `queue`,
/// so a process that launches without a pause cannot starve another.
pub struct Lease {
    queue: File,
    gpu: File,
}

impl Lease {
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        let open = |kind: &str| -> io::Result<File> {
            if !folder.is_dir() {
                fs::create_dir_all(folder)?;
                // Every user of the node must be able to add a lease, as in /tmp itself.
                let _ = fs::set_permissions(folder, Permissions::from_mode(0o1777));
            }
            let path = folder.join(format!("{}.{kind}", name.replace('/', "_")));
            if let Ok(created) = File::create_new(&path) {
                created.set_permissions(Permissions::from_mode(0o666))?;
            }
            File::options().read(true).custom_flags(libc::O_NOFOLLOW).open(path)
        };
        open("queue").and_then(|queue| Ok(Self { queue, gpu: open("lease")? })).map_err(|error| {
            Error::machine(format!("cannot open a GPU lease: {error}"))
                .in_file(folder)
                .help("name a local folder that all users of this machine can write to with --leases")
        })
    }

    /// Does `work` while holding the GPU, or returns `None` if it is cancelled while waiting.
    pub fn hold<T>(&self, cancelled: &dyn Fn() -> bool, work: impl FnOnce() -> T) -> io::Result<Option<T>> {
        let held = wait(&self.queue, cancelled)? && wait(&self.gpu, cancelled)?;
        self.queue.unlock()?;
        let done = held.then(work);
        self.gpu.unlock().map(|()| done)
    }
}

fn wait(file: &File, cancelled: &dyn Fn() -> bool) -> io::Result<bool> {
    let mut pause = Duration::from_micros(200);
    while !cancelled() {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        pause = Duration::from_millis(10).min(pause * 2);
    }
    Ok(false)
}
