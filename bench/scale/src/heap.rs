//! An allocator that counts what each thread holds.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static IS_COUNTING: Cell<bool> = const { Cell::new(true) };
}

/// The most bytes that this thread has held since it last asked, above what it held then.
pub fn take_peak() -> usize {
    HELD.set(0);
    PEAK.take() as usize
}

/// For memory that stands for a network's, which one thread allocates and another frees.
pub fn uncounted<R>(work: impl FnOnce() -> R) -> R {
    let was_counting = IS_COUNTING.replace(false);
    let result = work();
    IS_COUNTING.set(was_counting);
    result
}

struct Counting;

fn count(change: isize) {
    if IS_COUNTING.get() {
        HELD.set(HELD.get() + change);
        PEAK.set(PEAK.get().max(HELD.get()));
    }
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
