//! Receiving a message of unknown length: claim it, make room for it, take it in.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::address::address;
use super::life::enter;
use super::{Comm, Lends, Plain, Request, Source, Start, Status, TagPattern};
use crate::p2p::{Message, Port, Rank};
use crate::request::{Driver, Request as Raw, Status as RawStatus};
use crate::{Result, error};

impl<U> Comm<U> {
    /// Receives a message of any length into a new vector.
    ///
    /// ```
    /// # mpir_local::run(2, |world| {
    /// if world.rank() == 0 {
    ///     world.send(&vec![7_u32; 1000], 1, 0)?;
    /// } else {
    ///     let (numbers, _status) = world.recv_vec::<u32>(0, 0)?;
    ///     assert_eq!(numbers, [7; 1000]);
    /// }
    /// # Ok(()) });
    /// ```
    pub fn recv_vec<T: Plain>(
        &self,
        from: impl Source,
        tag: impl TagPattern,
    ) -> Result<(Vec<T>, Status)> {
        self.recv_vec_as("Comm::recv_vec", address(from, tag)?)
    }

    pub(super) fn recv_vec_as<T: Plain>(
        &self,
        name: &'static str,
        (from, tag): (Rank, i32),
    ) -> Result<(Vec<T>, Status)> {
        let call = enter(name)?;
        let mut room = Vec::new();
        let request = take_in(self.raw.port().mprobe(from, tag)?, &mut room)?;
        let status = request.wait().result()?;
        call.count(status.bytes);
        // SAFETY: the receive has ended.
        unsafe { filled(room, status) }
    }
}

impl<'env, U, K: Lends<'env>> Start<'_, Comm<U>, K> {
    /// Starts [`Comm::recv_vec`]. It takes a message once that has arrived, so a [`recv`](Self::recv)
    /// that could take the same one goes first, even if it is started later.
    pub fn recv_vec<T: Plain>(
        self,
        from: impl Source,
        tag: impl TagPattern,
    ) -> Result<Request<(Vec<T>, Status), K>> {
        self.recv_vec_as("Start::recv_vec", address(from, tag)?, Ok)
    }

    pub(super) fn recv_vec_as<T: Plain, R: Send>(
        self,
        name: &'static str,
        (from, tag): (Rank, i32),
        convert: impl FnOnce((Vec<T>, Status)) -> Result<R> + Send + 'static,
    ) -> Result<Request<R, K>> {
        let (_call, port) = (enter(name)?, self.object.raw.port());
        port.check_source(from, tag)?;
        let search = Arc::new(Search {
            port: port.clone(),
            pattern: (from, tag),
            is_cancelled: AtomicBool::new(false),
            found: Mutex::new(Vec::new()),
        });
        let request = port.driven(Searcher(Arc::clone(&search)))?;
        request.start()?;
        Ok(Request::of_receive(self.keeper, request, move |status| {
            let room = std::mem::take(&mut *search.found.lock());
            // SAFETY: a search that succeeds and is not cancelled leaves its message there.
            convert(unsafe { filled(room, status) }?)
        }))
    }
}

/// A nonblocking wait for a message to claim.
struct Search<T> {
    port: Port,
    pattern: (Rank, i32),
    is_cancelled: AtomicBool,
    found: Mutex<Vec<T>>,
}

/// Stands behind the request, so that it can be cancelled as a receive can.
struct Searcher<T>(Arc<Search<T>>);

impl<T: Plain> Driver for Searcher<T> {
    fn start(&self) -> Result<Raw> {
        self.0.port.spawn(Arc::clone(&self.0).run())
    }

    fn cancel(&self, _: &Raw) -> Result<()> {
        self.0.is_cancelled.store(true, Relaxed);
        self.0.port.rouse();
        Ok(())
    }
}

impl<T: Plain> Search<T> {
    async fn run(self: Arc<Self>) -> Result<RawStatus> {
        let ((from, tag), mut claimed) = (self.pattern, None);
        let is_over = || {
            self.is_cancelled.load(Relaxed) || {
                claimed = self.port.claim_arrived(from, tag).transpose();
                claimed.is_some()
            }
        };
        self.port.until(is_over).await?;
        let Some(message) = claimed.transpose()? else {
            return Ok(RawStatus {
                cancelled: true,
                ..RawStatus::EMPTY
            });
        };
        let mut room = Vec::new();
        let status = take_in(message, &mut room)?.await?;
        *self.found.lock() = room;
        Ok(status)
    }
}

/// Starts to receive `message` into the spare capacity of `room`, which must outlive the request.
fn take_in<T: Plain>(message: Message, room: &mut Vec<T>) -> Result<Raw> {
    let bytes = message.status().bytes;
    let len = bytes.div_ceil(T::PACKED.max(1));
    if room.try_reserve_exact(len).is_err() {
        // Its sender must not be left waiting. That it does not fit is no news.
        let _ = message.irecv(crate::datatype::Buffer::empty())?.wait();
        return Err(error!(NoMem, "no memory for a message of {bytes} bytes"));
    }
    // SAFETY: there is room for that many, which the caller leaves alone.
    message.irecv(unsafe { T::shape().buffer(room.as_mut_ptr(), len) })
}

/// # Safety
/// `status` is that of the receive that [`take_in`] started for `room`.
unsafe fn filled<T: Plain>(mut room: Vec<T>, status: RawStatus) -> Result<(Vec<T>, Status)> {
    let status = Status::of::<T>(status)?;
    // SAFETY: the receive has stored that many items.
    unsafe { room.set_len(status.count()) };
    Ok((room, status))
}
