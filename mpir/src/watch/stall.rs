//! Waits that have been idle for a while, as their threads register them.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use mpid_api::Endpoint;
use mpir_devices::Table;
use mpir_watch::Role;

use super::stack::Stack;
use super::{Watch, threads};
use crate::p2p::{Context, Envelope, Operation, Port};
use crate::request::SlotRef;

/// What a waiter says that it waits for. This is for reports: a proof holds whatever it says,
/// except that a slot must be all that the wait is for.
#[derive(Clone, Copy)]
pub enum Awaited<'a> {
    Slot(SlotRef),
    /// A message from that process with that pattern.
    Probe(&'a (Endpoint, Envelope)),
    /// Something among the peers of a port.
    Port(&'a Port),
    /// Any of several requests.
    Any,
    Finalize,
}

/// Keeps a wait registered.
pub struct Stalled {
    watch: Arc<Watch>,
    key: usize,
    stall: Arc<Stall>,
}

/// One thread's wait.
pub(super) struct Stall {
    /// As `/proc` numbers it.
    pub thread: Option<u32>,
    pub stack: Stack,
    pub aim: Aim,
    /// How often the thread has looked at everything, and found nothing to do.
    pub looks: AtomicU64,
}

/// An [`Awaited`] that borrows nothing.
pub(super) enum Aim {
    Operation(Operation),
    Group(Context, Table),
    Any,
    Finalize,
}

impl Stalled {
    /// Registers the calling thread's wait. It holds no lock.
    #[cold]
    #[inline(never)]
    pub fn new(watch: &Arc<Watch>, awaited: Awaited<'_>) -> Self {
        let aim = match awaited {
            Awaited::Slot(slot) => (slot.channel()).map_or(Aim::Any, |channel| {
                Aim::Operation(channel.lock().operation(slot))
            }),
            Awaited::Probe(&(from, pattern)) => {
                Aim::Operation(Operation::new(Some(Role::Receive), from, pattern, 0))
            }
            Awaited::Port(port) => Aim::Group(port.context(), port.peers().clone()),
            Awaited::Any => Aim::Any,
            Awaited::Finalize => Aim::Finalize,
        };
        let stall = Arc::new(Stall {
            thread: (!matches!(aim, Aim::Finalize))
                .then(threads::own_id)
                .flatten(),
            stack: Stack::capture(),
            aim,
            looks: AtomicU64::new(0),
        });
        let mut stalls = watch.stalls.lock();
        watch.events.fetch_add(1, SeqCst);
        Self {
            watch: Arc::clone(watch),
            key: stalls.insert(Arc::clone(&stall)),
            stall,
        }
    }

    /// The thread has looked at everything once more.
    pub fn look(&self) {
        self.stall.looks.fetch_add(1, SeqCst);
    }
}

impl Drop for Stalled {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        let mut stalls = self.watch.stalls.lock();
        self.watch.events.fetch_add(1, SeqCst);
        stalls.remove(self.key);
    }
}

impl Stall {
    pub fn is_final(&self) -> bool {
        matches!(self.aim, Aim::Finalize)
    }
}

impl Watch {
    pub(super) fn stalls(&self) -> Vec<Arc<Stall>> {
        let stalls = self.stalls.lock();
        stalls.iter().map(|(_, stall)| Arc::clone(stall)).collect()
    }
}
