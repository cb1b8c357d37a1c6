//! How ranks find each other before there is a device: through their launcher.

use std::sync::{Arc, OnceLock};

use mpir_pmi::{Client, HostLayout, JobSecret};

use super::local_job::LocalJob;
use crate::{Error, Result, error};

/// What a launcher does for a rank. Only `leave_barrier`, and what implies it, waits for others.
pub trait Bootstrap: Send + Sync {
    /// This process's rank.
    fn rank(&self) -> usize;
    /// How many ranks the job has.
    fn size(&self) -> usize;
    /// Which ranks share a host, if the launcher says.
    fn host_layout(&self) -> Option<HostLayout>;
    /// The job's id and key. May imply `leave_barrier`.
    fn secret(&self) -> Result<JobSecret>;
    /// Stores a value for all ranks to see after the next barrier.
    fn put(&self, key: &str, value: &[u8]) -> Result<()>;
    /// What rank `owner` has stored. Implies `leave_barrier`.
    fn get(&self, owner: usize, key: &str) -> Result<Option<Vec<u8>>>;
    /// Enters a barrier of all ranks, having left the one before.
    fn enter_barrier(&self) -> Result<()>;
    /// Waits for the barrier that this rank is in, if it is in one.
    fn leave_barrier(&self) -> Result<()>;
    /// Waits for all ranks, after which nothing is stored. Other threads can `get` meanwhile.
    fn last_barrier(&self) -> Result<()> {
        self.enter_barrier().and_then(|()| self.leave_barrier())
    }
    /// This rank may now exit without harm to the others.
    fn finalize(&self) -> Result<()>;
    /// Ends the job with this status.
    fn abort(&self, status: i32) -> !;
}

/// The launcher that started this process, greeted on first use. `None` in a job of one.
pub fn launcher() -> Result<Option<&'static Client>> {
    static CLIENT: OnceLock<Result<Option<Client>>> = OnceLock::new();
    let client = CLIENT.get_or_init(greet_launcher);
    client.as_ref().map(Option::as_ref).map_err(Error::clone)
}

/// The threads of a PMIx library inherit their maker's name and signal mask, and so count as ours.
fn greet_launcher() -> Result<Option<Client>> {
    if !mpir_pmi::discovery::is_pmix_rank() {
        return Ok(Client::from_env()?);
    }
    let greeter = mpid_api::spawn_without_signals("mpir-pmix", Client::from_env)
        .map_err(|cause| error!(Other, "cannot start a thread for PMIx: {cause}"))?;
    Ok((greeter.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
}

pub fn of_process() -> Result<Arc<dyn Bootstrap>> {
    Ok(match launcher()? {
        Some(client) => Arc::new(client),
        None => LocalJob::new(HostLayout::one_node(1))?.rank(0),
    })
}

impl Bootstrap for &'static Client {
    fn rank(&self) -> usize {
        Client::rank(self)
    }

    fn size(&self) -> usize {
        Client::size(self)
    }

    fn host_layout(&self) -> Option<HostLayout> {
        Client::host_layout(self)
    }

    fn secret(&self) -> Result<JobSecret> {
        Ok(self.job_secret()?)
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<()> {
        Ok(Client::put(self, key, value)?)
    }

    fn get(&self, owner: usize, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(Client::get(self, owner, key)?)
    }

    fn enter_barrier(&self) -> Result<()> {
        Ok(self.barrier_in()?)
    }

    fn leave_barrier(&self) -> Result<()> {
        Ok(self.barrier_out()?)
    }

    fn last_barrier(&self) -> Result<()> {
        Ok(Client::last_barrier(self)?)
    }

    fn finalize(&self) -> Result<()> {
        Ok(Client::finalize(self)?)
    }

    fn abort(&self, status: i32) -> ! {
        Client::abort(self, status);
        exit_at_once(status)
    }
}

/// Exit handlers could call MPI again, or wait for threads that are inside it.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

impl From<mpir_pmi::Error> for Error {
    fn from(error: mpir_pmi::Error) -> Self {
        error!(Other, "{error}")
    }
}
