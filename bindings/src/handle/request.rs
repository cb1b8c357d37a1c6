//! Requests' handles. mpir numbers its requests itself, so they need no pool.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use mpir::request::Request;
use mpir::{Error, Result, error};

use crate::abi::{self, Word};
use crate::kinds::{Argument, Elements, FromC, Out};

/// A request that the program holds. It stays the program's unless taken.
pub struct Lent<T>(ManuallyDrop<T>);

/// The bits above a request's id. No other handle has them.
const MARK: u32 = 0b10101 << Request::ID_BITS;

impl Lent<Request> {
    /// The request that a handle names, if any.
    #[inline(always)]
    pub fn find(word: Word) -> Option<Self> {
        let id = i32::try_from(word).ok()? as u32 ^ MARK;
        // SAFETY: only `take` takes it back, and MPI forbids two calls to end one request at once.
        unsafe { Request::from_id(id) }.map(Self)
    }

    /// The request itself. The caller nulls the program's handle, or gives the request back.
    #[inline(always)]
    pub fn take(self) -> Request {
        ManuallyDrop::into_inner(self.0)
    }
}

impl Out<Request> {
    /// Hands the program a new request, or `MPI_REQUEST_NULL` if there is none.
    #[inline(always)]
    pub fn give(&self, request: Result<Request>) -> Result<()> {
        let handle = request.map(handle_of);
        self.set_word(*handle.as_ref().unwrap_or(&abi::REQUEST_NULL));
        handle.map(drop)
    }
}

impl Elements<Option<Lent<Request>>> {
    /// Puts back what is left of a finished request: itself if persistent, else nothing.
    #[inline(always)]
    pub fn put_back(&self, index: usize, request: Option<Request>) {
        self.set_word(index, request.map_or(abi::REQUEST_NULL, handle_of));
    }
}

impl<T> Deref for Lent<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl FromC for Lent<Request> {
    #[inline(always)]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        Self::find(word).ok_or_else(|| invalid(word, argument))
    }
}

/// `MPI_REQUEST_NULL` is `None`.
impl FromC for Option<Lent<Request>> {
    #[inline(always)]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        match Lent::find(word) {
            None if word != abi::REQUEST_NULL => Err(invalid(word, argument)),
            found => Ok(found),
        }
    }
}

/// Makes a request the program's.
#[inline(always)]
pub fn handle_of(request: Request) -> Word {
    (request.into_id() | MARK) as i32 as Word
}

#[cold]
#[inline(never)]
fn invalid(word: Word, argument: &Argument) -> Error {
    let (name, handle) = (argument.name, word as u32);
    match word {
        abi::REQUEST_NULL => error!(Request, "{name} is MPI_REQUEST_NULL"),
        _ => error!(Request, "{name} is {handle:#x}: no such request, or freed"),
    }
}
