//! Updates of one aligned word, by the CPU's own atomic instructions.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::update::{Change, Update};

/// Whether [`update`] can work on `len` bytes at `address`.
#[inline(always)]
pub fn is_word(address: *mut u8, len: usize) -> bool {
    matches!(len, 1 | 2 | 4 | 8) && address.addr() & (len - 1) == 0
}

/// Updates the word at `target`, and stores what it held at `old`, unless that is null.
///
/// # Safety
/// [`is_word`] holds for the target and the update's unit. `operand` holds what the update needs.
#[inline(always)]
pub unsafe fn update(update: Update, target: *mut u8, operand: *const u8, old: *mut u8) {
    macro_rules! on {
        ($atomic:ty, $word:ty) => {{
            let word = <$atomic>::from_ptr(target.cast());
            let operand = |index| operand.cast::<$word>().add(index).read_unaligned();
            let held = match update.change() {
                Change::Read => word.load(SeqCst),
                Change::Write => word.swap(operand(0), SeqCst),
                Change::Add => word.fetch_add(operand(0), SeqCst),
                Change::CompareAndSwap => {
                    let (Ok(held) | Err(held)) =
                        word.compare_exchange(operand(1), operand(0), SeqCst, SeqCst);
                    held
                }
                Change::Combine(kernel) => {
                    // A load and then a swap would fetch a contended line twice.
                    mpid_api::prefetch::for_writing(target, 1);
                    let operand = operand(0);
                    let combine = |mut value: $word| {
                        let (left, right) = (&raw const operand, &raw mut value);
                        kernel.combine(left.cast(), right.cast(), right.cast(), size_of::<$word>());
                        Some(value)
                    };
                    let (Ok(held) | Err(held)) = word.fetch_update(SeqCst, Relaxed, combine);
                    held
                }
            };
            if !old.is_null() {
                old.cast::<$word>().write_unaligned(held);
            }
        }};
    }
    // SAFETY: the caller's promise.
    unsafe {
        match update.unit() {
            8 => on!(AtomicU64, u64),
            4 => on!(AtomicU32, u32),
            2 => on!(AtomicU16, u16),
            _ => on!(AtomicU8, u8),
        }
    }
}
