//! Requests of collectives that work on contiguous copies of array sections.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;

use super::contract::Copies;
use crate::prelude::*;

/// Frees the copies when it is dropped.
pub struct Owned(pub Copies);

/// A request that stands for `inner`, and ends once the sections hold its results.
pub fn request(comm: &Comm, inner: Request, copies: Owned) -> Result<Request> {
    let (port, is_persistent) = (comm.port().clone(), !inner.is_active());
    let inner = Mutex::new(inner);
    let operation = Arc::new(Operation { inner, copies });
    if !is_persistent {
        return port.spawn(operation.finish());
    }
    comm.port().persistent(move || {
        let Owned(copies) = &operation.copies;
        // SAFETY: the program promises its sections from each start to its end.
        unsafe { (copies.fill)(copies.state) };
        operation.inner.lock().start()?;
        port.spawn(Arc::clone(&operation).finish())
    })
}

struct Operation {
    /// Dropped first, since it points into the copies.
    inner: Mutex<Request>,
    copies: Owned,
}

impl Operation {
    async fn finish(self: Arc<Self>) -> Result<mpir::request::Status> {
        let status = poll_fn(|context| Pin::new(&mut *self.inner.lock()).poll(context)).await;
        // SAFETY: the program promises its sections until this request ends.
        unsafe { (self.copies.0.store)(self.copies.0.state) };
        status
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the state's one owner.
        unsafe { (self.0.free)(self.0.state) }
    }
}

// SAFETY: the state is plain memory.
unsafe impl Send for Owned {}
// SAFETY: one run of an operation ends before the next starts, so the state has one user at a time.
unsafe impl Sync for Owned {}
