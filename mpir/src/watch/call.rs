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
    began: Option<Instant>,
    same_thread: PhantomData<*const ()>,
}

thread_local! {
    static NAME: Cell<Option<&'static str>> = const { Cell::new(None) };
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

impl Call {
    /// Begins a call of the function `name`.
    #[inline(always)]
    pub fn enter(name: &'static str) -> Self {
        let outer = NAME.replace(Some(name));
        Self {
            outer,
            began: (is_profiling() && outer.is_none()).then(begin),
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
        if self.began.is_some() {
            count_bytes(bytes);
        }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        let name = NAME.replace(self.outer);
        if let Some(began) = self.began {
            profile::record(name.unwrap_or_default(), began, BYTES.get());
        }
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
fn begin() -> Instant {
    BYTES.set(0);
    Instant::now()
}
