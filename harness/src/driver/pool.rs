//! One worker for each GPU. The caller decides what runs where; the pool only keeps the GPUs busy and leased.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Instant;

use super::launch::Bench;
use super::{Fault, Launch, Outcome};
use crate::error::{Error, Result};
use crate::gpu::{Gpu, Lease};
use crate::interrupt;

/// `Job` is whatever the caller needs back with the outcomes. GPUs are numbered as they were given.
/// A signal or the deadline ends every launch with [`Fault::Cancelled`], and so does dropping the pool.
pub struct Pool<Job> {
    workers: Vec<Worker<Job>>,
    finished: Receiver<(usize, Vec<Outcome>)>,
    /// Results that came while the caller waited for one particular GPU.
    early: VecDeque<(usize, Vec<Outcome>)>,
    closing: Arc<AtomicBool>,
    _scratch: tempfile::TempDir,
}

struct Worker<Job> {
    inbox: Sender<Vec<Launch>>,
    thread: JoinHandle<()>,
    job: Option<Job>,
}

impl<Job> Pool<Job> {
    pub fn start(gpus: &[Gpu], leases: &Path, deadline: Option<Instant>) -> Result<Self> {
        interrupt::catch();
        let no_scratch = |error| Error::machine(format!("cannot prepare for launches: {error}")).help("check TMPDIR");
        let scratch = tempfile::Builder::new().prefix("miogate-").tempdir().map_err(no_scratch)?;
        let (report, finished) = channel();
        let closing = Arc::new(AtomicBool::new(false));
        let mut workers = Vec::new();
        for (index, gpu) in gpus.iter().enumerate() {
            let lease = Lease::open(leases, &gpu.lease)?;
            let mut bench = Bench::new(gpu.clone(), scratch.path().join(index.to_string())).map_err(no_scratch)?;
            let (inbox, batches) = channel::<Vec<Launch>>();
            let (report, closing) = (report.clone(), Arc::clone(&closing));
            let cancelled = move || {
                interrupt::requested()
                    || closing.load(Ordering::Relaxed)
                    || deadline.is_some_and(|at| Instant::now() >= at)
            };
            let thread = std::thread::spawn(move || {
                for batch in batches {
                    let _ = report.send((index, run_batch(&lease, &mut bench, &batch, &cancelled)));
                }
            });
            workers.push(Worker { inbox, thread, job: None });
        }
        Ok(Self { workers, finished, early: VecDeque::new(), closing, _scratch: scratch })
    }

    pub fn idle(&self) -> impl Iterator<Item = usize> {
        (0..self.workers.len()).filter(|&gpu| self.workers[gpu].job.is_none())
    }

    /// The jobs in flight.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.workers.iter().filter_map(|worker| worker.job.as_ref())
    }

    /// Starts launches on an idle GPU. They run back to back, under one lease.
    pub fn submit(&mut self, gpu: usize, job: Job, launches: Vec<Launch>) {
        let worker = &mut self.workers[gpu];
        worker.job = worker.inbox.send(launches).ok().map(|()| job);
    }

    /// The next job to finish, with its GPU and an outcome for each launch; `None` if none is in flight.
    pub fn next(&mut self) -> Option<(usize, Job, Vec<Outcome>)> {
        self.jobs().next()?;
        let (gpu, outcomes) = self.early.pop_front().or_else(|| self.finished.recv().ok())?;
        Some((gpu, self.workers[gpu].job.take()?, outcomes))
    }

    /// Runs one launch on an idle GPU and waits for it.
    pub fn run(&mut self, gpu: usize, launch: Launch) -> Outcome {
        if self.workers[gpu].inbox.send(vec![launch]).is_ok() {
            while let Ok((from, mut outcomes)) = self.finished.recv() {
                if from == gpu {
                    return outcomes.remove(0);
                }
                self.early.push_back((from, outcomes));
            }
        }
        failed(Fault::Machine("a GPU's worker has died".to_owned()))
    }
}

impl<Job> Drop for Pool<Job> {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        for Worker { inbox, thread, .. } in self.workers.drain(..) {
            drop(inbox);
            let _ = thread.join();
        }
    }
}

fn run_batch(lease: &Lease, bench: &mut Bench, batch: &[Launch], cancelled: &dyn Fn() -> bool) -> Vec<Outcome> {
    let one = |launch| if cancelled() { failed(Fault::Cancelled) } else { bench.launch(launch, cancelled) };
    match lease.hold(cancelled, || batch.iter().map(one).collect()) {
        Ok(Some(outcomes)) => outcomes,
        Ok(None) => vec![failed(Fault::Cancelled); batch.len()],
        Err(error) => vec![failed(Fault::Machine(format!("cannot lease the GPU: {error}"))); batch.len()],
    }
}

fn failed(fault: Fault) -> Outcome {
    Outcome { fault: Some(fault), ..Outcome::default() }
}
