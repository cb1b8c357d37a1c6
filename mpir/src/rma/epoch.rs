//! Epochs, and those that their target takes part in: fences, and post, start, complete and wait.

use std::sync::atomic::Ordering::Relaxed;

use super::control::Counter;
use super::{Flavor, Window};
use crate::collective::{self, Collective};
use crate::datatype::Buffer;
use crate::group::Group;
use crate::request::Request;
use crate::{Result, ensure, error};

/// The states of an access epoch, to one target or to all.
pub(super) mod access {
    pub const CLOSED: u8 = 0;
    /// Opened by a fence or by start.
    pub const ACTIVE: u8 = 1;
    /// The rest are passive, and have this bit.
    pub const LOCKED: u8 = 2;
    /// The program has promised that no lock conflicts, so none is held.
    pub const UNCHECKED: u8 = LOCKED;
    pub const SHARED: u8 = LOCKED | 4;
    pub const EXCLUSIVE: u8 = LOCKED | 8;
}

const POSTED: i32 = 0;

/// The promises of a program that change what synchronisation does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// `MPI_MODE_NOCHECK`: no lock conflicts; or the post comes before the start.
    pub no_check: bool,
    /// `MPI_MODE_NOSUCCEED`: this fence opens no epoch.
    pub no_succeed: bool,
}

/// The epochs that a process has open, other than a fence's. No call waits while it holds these.
#[derive(Default)]
pub(super) struct Epochs {
    /// How many targets are locked one by one.
    pub locks: usize,
    pub is_all_locked: bool,
    /// The targets of the epoch that start opened.
    started: Option<Vec<usize>>,
    is_posted: bool,
    /// How many origins have been posted for, in all.
    expected: u64,
    fences: u64,
}

impl Window {
    /// Completes every process's operations, and opens an epoch for all of them.
    pub fn fence(&self, assertions: Assertions) -> Result<()> {
        let mut epochs = self.0.epochs.lock();
        epochs.check_all_closed()?;
        epochs.fences += 1;
        let fences = epochs.fences;
        drop(epochs);
        let met = match self.0.peers.len() == 2 && self.0.conduit.is_some() {
            true => self.meet_partner(fences),
            false => self.meet(),
        };
        let next = if assertions.no_succeed {
            access::CLOSED
        } else {
            access::ACTIVE
        };
        self.0.access.store(next, Relaxed);
        met
    }

    /// Completes this process's operations, and ends a fence's epoch. The request ends when every
    /// process has done so: no fence is taken for this.
    pub(crate) fn start_parting(&self) -> Result<Request> {
        self.0.access.store(access::CLOSED, Relaxed);
        (self.0.conduit.as_ref()).map_or(Ok(()), |conduit| conduit.flush(None))?;
        collective::barrier().start(&self.0.venue)
    }

    /// Lets the `origins` reach this process's memory.
    pub fn post(&self, origins: &Group, assertions: Assertions) -> Result<()> {
        let origins = self.ranks_of(origins)?;
        let mut epochs = self.0.epochs.lock();
        ensure!(
            !epochs.is_posted,
            RmaSync,
            "the last MPI_Win_post has not been waited for"
        );
        epochs.is_posted = true;
        epochs.expected += origins.len() as u64;
        drop(epochs);
        for origin in origins.into_iter().filter(|_| !assertions.no_check) {
            self.0
                .port
                .isend(Buffer::empty(), origin, POSTED)?
                .wait()
                .result()?;
        }
        Ok(())
    }

    /// Opens an epoch for access to the `targets`, once each has posted.
    pub fn start(&self, targets: &Group, assertions: Assertions) -> Result<()> {
        let targets = self.ranks_of(targets)?;
        let mut epochs = self.0.epochs.lock();
        epochs.check_no_access()?;
        epochs.started = Some(targets.clone());
        self.0.access.store(access::CLOSED, Relaxed);
        drop(epochs);
        for target in targets {
            if !assertions.no_check {
                self.0.port.recv(Buffer::empty(), target, POSTED)?;
            }
            self.0.peers[target].access.store(access::ACTIVE, Relaxed);
        }
        Ok(())
    }

    /// Ends the epoch that [`Window::start`] opened, and waits until its buffers are free.
    pub fn complete(&self) -> Result<()> {
        let targets = self.0.epochs.lock().started.take();
        let targets =
            targets.ok_or_else(|| error!(RmaSync, "MPI_Win_start has not been called"))?;
        for &target in &targets {
            self.0.peers[target].access.store(access::CLOSED, Relaxed);
        }
        self.count_at(&targets, Counter::Completions)
    }

    /// Ends the epoch that [`Window::post`] opened, once each origin has completed.
    pub fn wait(&self) -> Result<()> {
        let (port, is_over) = (&self.0.port, self.exposure_end()?);
        port.block_on(port.until(is_over))?;
        self.0.epochs.lock().is_posted = false;
        Ok(())
    }

    /// The same if that takes no waiting. Answers whether it did.
    pub fn test(&self) -> Result<bool> {
        let is_over = self.exposure_end()?;
        if !is_over() {
            self.0.port.progress();
        }
        let is_over = is_over();
        self.0.epochs.lock().is_posted = !is_over;
        Ok(is_over)
    }

    /// Two processes need no replies and no barrier, only one message each way: there is no third
    /// whose next operations could overtake these.
    fn meet_partner(&self, fences: u64) -> Result<()> {
        let (port, control) = (&self.0.port, self.0.space.exposure.updater.own);
        let counted = self.count_at(&[1 - port.rank()], Counter::Fences);
        let has_come = port.until(|| control.has_counted(Counter::Fences, fences));
        port.block_on(has_come).and(counted)
    }

    /// Counts one at each target when the operations on it are done, and waits for their buffers.
    fn count_at(&self, targets: &[usize], counter: Counter) -> Result<()> {
        // Only there can a target refuse an address.
        let is_checked = self.flavor() == Flavor::Dynamic;
        for &target in targets {
            match self.mapped_control(target) {
                Some(control) => control.count(counter),
                None => self.conduit().count(target, counter, is_checked)?,
            }
        }
        (self.0.conduit.as_ref()).map_or(Ok(()), |conduit| conduit.flush(None))
    }

    /// The test of whether the exposure epoch can end.
    fn exposure_end(&self) -> Result<impl Fn() -> bool> {
        let epochs = self.0.epochs.lock();
        ensure!(
            epochs.is_posted,
            RmaSync,
            "MPI_Win_post has not been called"
        );
        let (expected, control) = (epochs.expected, self.0.space.exposure.updater.own);
        Ok(move || control.has_counted(Counter::Completions, expected))
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<usize>> {
        let stranger = || error!(Group, "the group holds a process that is not in the window");
        let find = |lpid| self.0.group.find(lpid).ok_or_else(stranger);
        group.lpids().map(find).collect()
    }
}

impl Epochs {
    pub fn check_all_closed(&self) -> Result<()> {
        ensure!(
            !self.is_posted,
            RmaSync,
            "MPI_Win_post has not been waited for"
        );
        self.check_no_access()
    }

    pub fn check_no_access(&self) -> Result<()> {
        ensure!(
            self.locks == 0,
            RmaSync,
            "a rank of the window is still locked"
        );
        self.check_may_lock()
    }

    #[inline]
    pub fn check_may_lock(&self) -> Result<()> {
        ensure!(
            !self.is_all_locked,
            RmaSync,
            "MPI_Win_lock_all is still in force"
        );
        ensure!(
            self.started.is_none(),
            RmaSync,
            "MPI_Win_start has not been completed"
        );
        Ok(())
    }
}
