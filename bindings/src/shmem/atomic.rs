//! Atomic operations and locks. `how` makes the operation from its operand: being a type of its
//! own, it gives each operation a body with no choice left in it.

use mpir::shmem::{Atomic, Completion, Word};

use super::library::shmem;
use super::{Handle, Name, check_given, context};

#[inline(never)]
pub extern "C" fn update<W: Word>(
    dest: *mut u8,
    how: impl Fn(W) -> Atomic<W>,
    value: W,
    pe: i32,
    ctx: Handle,
    call: Name,
) {
    call.run(|| context::find(ctx)?.update(dest.cast(), how(value), pe));
}

#[inline(never)]
pub extern "C" fn fetch<W: Word, O>(
    dest: *mut u8,
    how: impl Fn(O) -> Atomic<W>,
    operand: O,
    pe: i32,
    ctx: Handle,
    call: Name,
) -> W {
    call.run(|| context::find(ctx)?.fetch(dest.cast(), how(operand), pe))
}

#[inline(never)]
pub unsafe extern "C" fn fetch_later<W: Word, O>(
    fetch: *mut u8,
    dest: *mut u8,
    how: impl Fn(O) -> Atomic<W>,
    operand: O,
    pe: i32,
    ctx: Handle,
    call: Name,
) {
    call.run(|| {
        check_given("fetch", fetch, 1)?;
        let (context, old) = (context::find(ctx)?, Some(fetch.cast()));
        // SAFETY: the program keeps `fetch` until its next quiet.
        unsafe { context.atomic(old, dest.cast(), how(operand), pe, Completion::Deferred) }
    });
}

#[inline(always)]
pub fn read<W>(_: W) -> Atomic<W> {
    Atomic::Fetch
}

#[inline(always)]
pub fn compare<W>((expected, value): (W, W)) -> Atomic<W> {
    Atomic::CompareSwap { expected, value }
}

pub extern "C" fn signal_fetch(sig_addr: *mut u8, call: Name) -> u64 {
    call.run(|| shmem()?.signal(sig_addr.cast()))
}

pub extern "C" fn set_lock(lock: *mut u8, call: Name) {
    call.run_timed(|| shmem()?.set_lock(lock.cast()));
}

pub extern "C" fn test_lock(lock: *mut u8, call: Name) -> i32 {
    call.run(|| Ok((!shmem()?.test_lock(lock.cast())?).into()))
}

pub extern "C" fn clear_lock(lock: *mut u8, call: Name) {
    call.run_timed(|| shmem()?.clear_lock(lock.cast()));
}
