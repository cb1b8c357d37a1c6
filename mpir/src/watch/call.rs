//! The call that a thread is in: its name for reports, and its time and bytes for the profile.

use std::cell::Cell;
use std::marker::PhantomData;
use std::time::Instant;

use super::{is_profiling, profile};

/// One call of the library by the program, which lasts until this is dropped.
///
/// The C bindings make one only for a profile: otherwise reports find their symbols on the stack.
#[must_use]
pub struct Call {
    outer: Option<&'static str>,
    /// Only the outermost call of a thread is timed, so that no time counts twice.
    is_timed: bool,
    same_thread: PhantomData<*const ()>,
}

thread_local! {
    static NAME: Cell<Option<&'static str>> = const { Cell::new(None) };
    static BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

impl Call {
    /// Begins a call of the function `name`.
    #[inline(always)]
    pub fn enter(name: &'static str) -> Self {
        let outer = NAME.replace(Some(name));
        Self {
            outer,
            is_timed: is_profiling() && outer.is_none() && begin(),
            same_thread: PhantomData,
        }
    }

    /// The same, unless this thread is in a call already.
    #[cold]
    #[inline(never)]
    pub fn enter_outermost(name: &'static str) -> Option<Self> {
        NAME.get().is_none().then(|| Self::enter(name))
    }

    /// Counts a buffer of the call's. Collectives count their own.
    #[inline(always)]
    pub fn count(&self, bytes: usize) {
        if self.is_timed {
            count_bytes(bytes);
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_timed {
            end();
        }
        NAME.set(self.outer);
    }
}

/// Counts a buffer of whichever call this thread is in.
pub fn count_bytes(bytes: usize) {
    BYTES.set(BYTES.get().saturating_add(bytes));
}

/// The name of the innermost [`Call`] of this thread.
pub fn name() -> Option<&'static str> {
    NAME.get()
}

#[cold]
#[inline(never)]
fn begin() -> bool {
    BYTES.set(0);
    BEGAN.set(Some(Instant::now()));
    true
}

#[cold]
#[inline(never)]
fn end() {
    if let Some((name, began)) = NAME.get().zip(BEGAN.take()) {
        profile::record(name, began, BYTES.get());
    }
}
