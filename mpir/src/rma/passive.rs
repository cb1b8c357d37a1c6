//! Epochs that their target takes no part in: locks and flushes.

use std::hint::cold_path;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

use super::control::LockMode;
use super::epoch::{Assertions, access};
use super::wire::{Action, buffer_of};
use super::{Conduit, Inner, Window};
use crate::datatype::Buffer;
use crate::p2p::Rank;
use crate::sync::thread_mark;
use crate::{Result, ensure};

/// A loop of flushes may be a wait for a peer, so one in this many makes progress.
const FLUSHES_PER_PROGRESS: u32 = 4096;
/// What a flush counts for where peers depend on the server, and what a sync always does.
const HEAVY: u32 = 64;

type Flush = fn(&Conduit, Option<usize>) -> Result<()>;

/// What spares the window's maker a fence in each flush, and has it make progress now and then.
/// Other threads leave this alone, so as not to fight over its cache line, and always fence.
#[repr(align(64))]
pub(super) struct Pace {
    thread: usize,
    has_stored: AtomicBool,
    flushes: AtomicU32,
    weight: u32,
}

impl Window {
    /// Opens an epoch for access to `rank`, whose operations wait until its lock is free.
    pub fn lock(&self, mode: LockMode, rank: Rank, assertions: Assertions) -> Result<()> {
        let Some(peer) = self.peer(rank)? else {
            return Ok(());
        };
        let mut epochs = self.0.epochs.lock();
        epochs.check_may_lock()?;
        let is_closed = peer.access.load(Relaxed) == access::CLOSED;
        ensure!(is_closed, RmaSync, "rank {rank:?} is locked already");
        epochs.locks += 1;
        let holds_others = epochs.locks > 1;
        self.0.access.store(access::CLOSED, Relaxed);
        let state = state_of(mode, assertions);
        peer.access.store(state, Relaxed);
        drop(epochs);
        let Some(mode) = mode_of(state) else {
            return Ok(());
        };
        if holds_others {
            // A program that takes locks in a safe order must get them in that order.
            self.complete_at(None)?;
        }
        self.take_lock(rank.0 as usize, mode)
    }

    /// Completes the operations on `rank`, and ends its epoch.
    pub fn unlock(&self, rank: Rank) -> Result<()> {
        let Some(peer) = self.peer(rank)? else {
            return Ok(());
        };
        let mut epochs = self.0.epochs.lock();
        let state = peer.access.load(Relaxed);
        ensure!(
            state & access::LOCKED != 0,
            RmaSync,
            "rank {rank:?} is not locked"
        );
        epochs.locks -= 1;
        peer.access.store(access::CLOSED, Relaxed);
        drop(epochs);
        mode_of(state).map_or(Ok(()), |mode| self.release_lock(rank.0 as usize, mode))?;
        self.complete_at(rank.index())
    }

    /// Opens an epoch for access to every rank, with a shared lock on each.
    pub fn lock_all(&self, assertions: Assertions) -> Result<()> {
        let mut epochs = self.0.epochs.lock();
        epochs.check_no_access()?;
        epochs.is_all_locked = true;
        let state = state_of(LockMode::Shared, assertions);
        self.0.access.store(state, Relaxed);
        drop(epochs);
        mode_of(state).map_or(Ok(()), |_| self.share_all_locks())
    }

    /// Completes all operations, and ends the epoch that [`Window::lock_all`] opened.
    pub fn unlock_all(&self) -> Result<()> {
        let mut epochs = self.0.epochs.lock();
        ensure!(
            epochs.is_all_locked,
            RmaSync,
            "MPI_Win_lock_all has not been called"
        );
        epochs.is_all_locked = false;
        let state = self.0.access.load(Relaxed);
        self.0.access.store(access::CLOSED, Relaxed);
        drop(epochs);
        if let Some(mode) = mode_of(state) {
            (0..self.0.peers.len()).try_for_each(|rank| self.release_lock(rank, mode))?;
        }
        self.complete_at(None)
    }

    /// Completes the operations so far at `rank`, or with `None` at every target.
    #[inline(always)]
    pub fn flush(&self, rank: Option<Rank>) -> Result<()> {
        let inner = &*self.0;
        if !inner.is_locked_and_mapped(rank) {
            cold_path();
            return self.flush_any(rank, Conduit::flush);
        }
        inner.pace.finish_stores();
        inner.keep_pace(inner.pace.weight);
        Ok(())
    }

    /// Waits only until their buffers are free.
    #[inline(always)]
    pub fn flush_local(&self, rank: Option<Rank>) -> Result<()> {
        let inner = &*self.0;
        if !inner.is_locked_and_mapped(rank) {
            cold_path();
            return self.flush_any(rank, Conduit::flush_local);
        }
        fence(AcqRel);
        inner.keep_pace(inner.pace.weight);
        Ok(())
    }

    /// Orders this process's loads and stores with the operations on its memory.
    pub fn sync(&self) {
        fence(SeqCst);
        // A program that polls its memory may be waiting for the answer to what it has not flushed.
        if let Some(conduit) = &self.0.conduit {
            conduit.hurry();
        }
        self.0.keep_pace(HEAVY);
    }

    #[inline(never)]
    fn flush_any(&self, rank: Option<Rank>, flush: Flush) -> Result<()> {
        let mut state = self.0.access.load(Relaxed);
        if let Some(rank) = rank {
            let Some(peer) = self.peer(rank)? else {
                return Ok(());
            };
            state |= peer.access.load(Relaxed);
            ensure!(
                state & access::LOCKED != 0,
                RmaSync,
                "rank {rank:?} is not locked"
            );
        } else if state & access::LOCKED == 0 {
            let is_any_locked = self.0.epochs.lock().locks > 0;
            ensure!(is_any_locked, RmaSync, "no rank of the window is locked");
        }
        self.settle(rank.and_then(Rank::index), flush)
    }

    fn complete_at(&self, rank: Option<usize>) -> Result<()> {
        self.settle(rank, Conduit::flush)
    }

    #[inline]
    fn settle(&self, rank: Option<usize>, flush: Flush) -> Result<()> {
        self.0.pace.finish_stores();
        match &self.0.conduit {
            Some(conduit) if rank.is_none_or(|rank| !self.0.peers[rank].is_mapped) => {
                flush(conduit, rank)
            }
            _ => {
                self.0.keep_pace(self.0.pace.weight);
                Ok(())
            }
        }
    }

    /// The lock of a process on another host is only asked for with the next flush.
    #[inline]
    fn take_lock(&self, rank: usize, mode: LockMode) -> Result<()> {
        let Some(control) = self.0.peers[rank].control else {
            return self
                .conduit()
                .signal(rank, Action::Lock(mode), Buffer::empty());
        };
        let (port, ticket) = (&self.0.port, control.lock.ask(mode));
        match control.lock.admits(ticket) {
            true => Ok(()),
            false => port.block_on(port.until(|| control.lock.admits(ticket))),
        }
    }

    #[inline]
    fn release_lock(&self, rank: usize, mode: LockMode) -> Result<()> {
        match self.mapped_control(rank) {
            Some(control) => control.lock.release(mode),
            None => self
                .conduit()
                .signal(rank, Action::Unlock(mode), Buffer::empty())?,
        }
        Ok(())
    }

    /// Tries all locks at once. Where one is busy, it goes on in the order of the ranks, holding no
    /// later lock: two processes that waited in different orders could block each other for ever.
    fn share_all_locks(&self) -> Result<()> {
        let mut granted = vec![[0]; self.0.peers.len()];
        let mut peers = self.0.peers.iter().zip(&mut granted).enumerate();
        let asked = peers.try_for_each(|(rank, (peer, granted))| {
            let Some(control) = peer.control else {
                // SAFETY: the flush below ends its use.
                let answer = unsafe { buffer_of(std::ptr::from_mut(granted)) };
                return self.conduit().signal(rank, Action::TryShare, answer);
            };
            *granted = [control.lock.try_share().into()];
            Ok(())
        });
        self.complete_at(None).and(asked)?;
        let rest = granted.iter().take_while(|&&it| it != [0]).count()..granted.len();
        for rank in rest.clone().filter(|&rank| granted[rank] != [0]) {
            self.release_lock(rank, LockMode::Shared)?;
        }
        for rank in rest {
            self.complete_at(None)?;
            self.take_lock(rank, LockMode::Shared)?;
        }
        self.complete_at(None)
    }
}

impl Inner {
    #[inline(always)]
    fn is_locked_and_mapped(&self, rank: Option<Rank>) -> bool {
        let all = self.access.load(Relaxed);
        let Some(rank) = rank else {
            return all & access::LOCKED != 0 && self.conduit.is_none();
        };
        match self.peers.get(rank.0 as usize) {
            Some(peer) => (all | peer.access.load(Relaxed)) & access::LOCKED != 0 && peer.is_mapped,
            None => false,
        }
    }

    #[inline(always)]
    fn keep_pace(&self, weight: u32) {
        if self.pace.is_due(weight) {
            self.port.progress();
        }
    }
}

impl Pace {
    pub fn new(has_server: bool) -> Self {
        Self {
            thread: thread_mark(),
            has_stored: AtomicBool::new(false),
            flushes: AtomicU32::new(0),
            weight: if has_server { HEAVY } else { 1 },
        }
    }

    /// The calling thread has made plain stores to a target.
    #[inline(always)]
    pub fn note_stores(&self) {
        if self.thread == thread_mark() {
            self.has_stored.store(true, Relaxed);
        }
    }

    /// Makes them visible before any later load.
    #[inline(always)]
    fn finish_stores(&self) {
        if self.thread != thread_mark() {
            fence(SeqCst);
        } else if self.has_stored.load(Relaxed) {
            self.has_stored.store(false, Relaxed);
            fence(SeqCst);
        } else {
            fence(AcqRel);
        }
    }

    #[inline(always)]
    fn is_due(&self, weight: u32) -> bool {
        if self.thread != thread_mark() {
            return false;
        }
        let flushes = (self.flushes.load(Relaxed) + weight) % FLUSHES_PER_PROGRESS;
        self.flushes.store(flushes, Relaxed);
        flushes < weight
    }
}

fn state_of(mode: LockMode, assertions: Assertions) -> u8 {
    match mode {
        _ if assertions.no_check => access::UNCHECKED,
        LockMode::Shared => access::SHARED,
        LockMode::Exclusive => access::EXCLUSIVE,
    }
}

/// The lock that is held in a state.
fn mode_of(state: u8) -> Option<LockMode> {
    match state {
        access::SHARED => Some(LockMode::Shared),
        access::EXCLUSIVE => Some(LockMode::Exclusive),
        _ => None,
    }
}
