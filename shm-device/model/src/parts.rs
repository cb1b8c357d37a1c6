//! The ring's parts as loom sees them, and so few slots that a handful of packets wraps.

pub use loom::sync::atomic::AtomicU64;

pub const SLOTS: usize = 2;
pub const SLOTS_PER_RELEASE: u32 = 2;

/// One side at a time owns a slot, so every access counts as a write.
pub struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(loom::cell::UnsafeCell::new(value))
    }

    pub fn get(&self) -> *mut T {
        self.0.with_mut(|value| value)
    }
}
