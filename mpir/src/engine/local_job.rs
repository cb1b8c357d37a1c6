//! A job whose ranks are all in this process: a job of one, or the threads of a test.

use std::collections::HashMap;
use std::sync::Arc;

use mpir_pmi::{HostLayout, JobSecret};
use parking_lot::{Condvar, Mutex};

use super::bootstrap::{Bootstrap, exit_at_once};
use crate::{Result, error};

pub struct LocalJob {
    layout: HostLayout,
    secret: JobSecret,
    state: Mutex<State>,
    barrier_passed: Condvar,
}

struct State {
    values: HashMap<String, Vec<u8>>,
    /// How many barriers each rank has entered.
    entered: Vec<usize>,
    entries: usize,
}

struct Member {
    job: Arc<LocalJob>,
    rank: usize,
}

impl LocalJob {
    pub fn new(layout: HostLayout) -> Result<Arc<Self>> {
        let secret = JobSecret::random()
            .map_err(|cause| error!(Other, "cannot make the job's key: {cause}"))?;
        let state = State {
            values: HashMap::new(),
            entered: vec![0; layout.size()],
            entries: 0,
        };
        Ok(Arc::new(Self {
            layout,
            secret,
            state: Mutex::new(state),
            barrier_passed: Condvar::new(),
        }))
    }

    pub fn rank(self: &Arc<Self>, rank: usize) -> Arc<dyn Bootstrap> {
        Arc::new(Member {
            job: Arc::clone(self),
            rank,
        })
    }
}

impl Bootstrap for Member {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.job.layout.size()
    }

    fn host_layout(&self) -> Option<HostLayout> {
        Some(self.job.layout.clone())
    }

    fn secret(&self) -> Result<JobSecret> {
        Ok(self.job.secret)
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        self.job
            .state
            .lock()
            .values
            .insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    fn get(&self, _owner: usize, key: &str) -> Result<Option<Vec<u8>>> {
        let value = || self.job.state.lock().values.get(key).cloned();
        match value() {
            None => self.leave_barrier().map(|()| value()),
            known => Ok(known),
        }
    }

    fn enter_barrier(&self) -> Result<()> {
        self.leave_barrier()?;
        let mut state = self.job.state.lock();
        state.entered[self.rank] += 1;
        state.entries += 1;
        if state.entries.is_multiple_of(self.size()) {
            self.job.barrier_passed.notify_all();
        }
        Ok(())
    }

    fn leave_barrier(&self) -> Result<()> {
        let waits = |state: &mut State| state.entries < state.entered[self.rank] * self.size();
        self.job
            .barrier_passed
            .wait_while(&mut self.job.state.lock(), waits);
        Ok(())
    }

    fn finalize(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, status: i32) -> ! {
        exit_at_once(status)
    }
}
