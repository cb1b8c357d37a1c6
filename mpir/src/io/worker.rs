//! A thread that carries out a file's long nonblocking accesses while the program goes on.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::{Result, error};

/// It starts with the first job, and ends when this is dropped.
#[derive(Default)]
pub(super) struct Worker(Mutex<Option<Sender<Job>>>);

type Job = Box<dyn FnOnce() + Send>;

impl Worker {
    /// Runs `job` after those given before.
    pub fn give(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut queue = self.0.lock();
        let sender = match &mut *queue {
            Some(sender) => sender,
            None => queue.insert(start()?),
        };
        let given = sender.send(Box::new(job));
        given.map_err(|_| error!(Intern, "the file's thread has ended"))
    }

    /// Returns when all jobs given so far have run.
    pub fn wait(&self) {
        // Waiting on a channel would allocate what valgrind reports as possibly lost.
        let done = Arc::new(OnceLock::new());
        let (is_started, signal) = (self.0.lock().is_some(), SetOnDrop(Arc::clone(&done)));
        // Whether the job runs or is refused, the signal is dropped.
        let _ = is_started.then(move || self.give(move || drop(signal)));
        done.wait();
    }
}

struct SetOnDrop(Arc<OnceLock<()>>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.get_or_init(|| ());
    }
}

fn start() -> Result<Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    mpid_api::spawn_without_signals("mpir-file", move || jobs.iter().for_each(|job| job()))
        .map_err(|cause| error!(Other, "cannot start a thread for the file: {cause}"))?;
    Ok(sender)
}
