//! A collective's messages from their start to their end, where each one's length is checked.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use smallvec::SmallVec;

use super::team::mismatch;
use crate::p2p::Port;
use crate::request::{Request, Status};
use crate::{Error, Result};

pub(super) struct Flight {
    request: Request,
    /// For a receive, the bytes that must arrive.
    expected: Option<usize>,
}

/// As a future, it ends when all have landed, with the first thing that went wrong.
#[derive(Default)]
pub(super) struct Flights {
    all: SmallVec<[Flight; 2]>,
    failure: Option<Error>,
}

impl Flight {
    #[inline(always)]
    pub fn new(request: Request, expected: Option<usize>) -> Self {
        Self { request, expected }
    }
}

impl Future for Flight {
    type Output = Result<()>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let arrived = ready!(Pin::new(&mut self.request).poll(context));
        Poll::Ready(judge(arrived, self.expected))
    }
}

impl Flights {
    #[inline(always)]
    pub fn add(&mut self, flight: Flight) {
        if !flight.request.is_trivial() {
            self.all.push(flight);
        }
    }

    #[inline(always)]
    pub fn note(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.failure.get_or_insert(error);
        }
    }

    #[inline(always)]
    pub fn have_succeeded(&self) -> bool {
        self.all.is_empty() && self.failure.is_none()
    }

    /// What awaiting them gives.
    #[inline(always)]
    pub fn wait(&mut self, port: &Port) -> Result<()> {
        while let Some(Flight { request, expected }) = self.all.pop() {
            if !request.is_done() {
                port.wait_for(&request);
            }
            let arrived = match request.finish_plain(0) {
                Ok(status) => Ok(status),
                Err(request) => request.finish().0.result(),
            };
            self.note(judge(arrived, expected));
        }
        self.failure.take().map_or(Ok(()), Err)
    }
}

impl Future for Flights {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        while let Some(last) = self.all.last_mut() {
            let landed = ready!(Pin::new(last).poll(context));
            self.all.pop();
            self.note(landed);
        }
        Poll::Ready(self.failure.take().map_or(Ok(()), Err))
    }
}

#[inline(always)]
fn judge(arrived: Result<Status>, expected: Option<usize>) -> Result<()> {
    match (arrived?.bytes, expected) {
        (bytes, Some(expected)) if bytes != expected => Err(mismatch(bytes, expected)),
        _ => Ok(()),
    }
}
