//! The engine counts an object's collectives with plain stores, so threads must take turns at them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::life::enter;
use crate::sync::BiasedLock;
use crate::watch::Call;
use crate::{Result, ensure};

/// Admits one collective call at a time, and costs a lone thread no atomic instruction.
#[derive(Default)]
pub(super) struct Turns {
    door: BiasedLock<()>,
    is_taken: AtomicBool,
}

pub(super) struct Turn<'a> {
    is_taken: &'a AtomicBool,
    pub call: Call,
}

impl Turns {
    /// Refuses rather than waits: the ranks could not agree on which thread came first.
    #[inline(always)]
    pub fn take(&self, name: &'static str) -> Result<Turn<'_>> {
        let (call, is_taken) = (enter(name)?, &self.is_taken);
        let _door = self.door.lock();
        ensure!(
            !is_taken.load(Acquire),
            Other,
            "{name} was called during another collective call on the same object"
        );
        is_taken.store(true, Relaxed);
        Ok(Turn { is_taken, call })
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.is_taken.store(false, Release);
    }
}
