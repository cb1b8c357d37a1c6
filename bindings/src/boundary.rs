//! The boundary that every call crosses: no panic passes it, and errors go to their handlers.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use mpir::comm::Comm;
use mpir::datatype::Buffer;
use mpir::errhandler::Verdict;
use mpir::{Error, Result, error, watch};

use crate::abi::{self, Word};
use crate::handle::{self, Errhandler, Handled, RawHandle};
use crate::kinds::Called;
use crate::{codes, world};

/// Which of a declaration's C functions was called.
pub struct Call {
    pub name: &'static str,
    pub large: bool,
    pub form: Called,
}

/// The argument that names the object whose handler takes a call's errors.
#[derive(Clone, Copy)]
pub struct Owner {
    word: Word,
    /// `None` if the argument names no object.
    raise: fn(Word, i32) -> Option<Verdict>,
}

/// What a body can fail with.
pub trait Failure: From<Error> {
    /// Does what the standard says for such a failure, and gives the code to return.
    fn report(self, call: &Call, owner: Owner) -> i32;
}

/// An error for a handler that the arguments do not show, such as that of a request's communicator.
pub struct Blamed(Box<(Error, Option<Raise>)>);

/// Hands a code to a handler.
type Raise = Box<dyn FnOnce(i32) -> Verdict>;

/// Runs the checks and the body of a call, and gives the code to return.
#[inline(always)]
pub fn boundary<E: Failure>(
    call: &Call,
    owner: Owner,
    body: impl FnOnce() -> Result<(), E>,
) -> i32 {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => abi::SUCCESS,
        Ok(Err(failure)) => failure.report(call, owner),
        Err(panic) => E::from(panicked(panic)).report(call, owner),
    }
}

/// Hands a program's own code to the handler of `object`.
pub fn call_handler<O: Handled>(object: &O, code: i32) {
    if raise(object, code) == Verdict::Abort {
        end_job(code, "");
    }
}

/// Sends errors that belong to no object to the handler of `MPI_COMM_SELF`, as MPI-4 says. Until a
/// program sets that handler they go to `MPI_COMM_WORLD`'s, as programs for MPI-3 expect.
pub fn prefer_self() {
    SELF_HAS_HANDLER.store(true, Ordering::Relaxed);
}

/// A callback's return code as a result.
pub fn succeeded(code: i32) -> Result<()> {
    match code {
        abi::SUCCESS => Ok(()),
        _ => Err(Error::from_code(code)),
    }
}

/// Makes the call before it no tail call, and is no instruction.
#[inline(always)]
pub fn keep_frame() {
    // SAFETY: it is empty.
    unsafe { std::arch::asm!("", options(nomem, nostack, preserves_flags)) }
}

impl Call {
    /// Starts to time the call, unless this thread is timing one already.
    #[cold]
    pub fn time(&self) -> Option<watch::Call> {
        watch::Call::enter_outermost(self.name)
    }

    /// Counts its buffers, unless it only prepares a request for them.
    #[cold]
    pub fn count(&self, timed: &watch::Call, buffers: &[Result<Buffer<'static>>]) {
        if !matches!(self.form, Called::Persistent) {
            (buffers.iter().flatten()).for_each(|buffer| timed.count(buffer.packed_len()));
        }
    }
}

impl Owner {
    /// For a call on no object.
    pub const NONE: Self = Self {
        word: 0,
        raise: |_, _| None,
    };

    /// The object with this handle.
    #[inline(always)]
    pub fn of<O: Handled>(word: Word) -> Self {
        let raise = raise_on::<O>;
        Self { word, raise }
    }

    /// The error handler with this handle, which a call was given for the `O` that it makes.
    pub fn given<O: Handled>(word: Word) -> Self {
        let raise = |word, code| {
            // SAFETY: the handler is cloned before it can free itself.
            let handler = unsafe { handle::find::<Errhandler>(word) }?.clone();
            Some(handler.raise_on_null::<O>(code))
        };
        Self { word, raise }
    }

    /// The object whose handle is at this address.
    #[inline(always)]
    pub fn behind<O: Handled>(word: Word) -> Self {
        let raise = |address, code| {
            // SAFETY: the program passed the address of a handle, or null.
            let handle = unsafe { (address as *const RawHandle).as_ref() }?;
            raise_on::<O>(*handle as Word, code)
        };
        Self { word, raise }
    }
}

impl Blamed {
    /// `error`, for the handler of `object` if there is one.
    #[cold]
    pub fn on<O: Handled>(object: Option<O>, error: Error) -> Self {
        let raise = object.map(|object| Box::new(move |code| raise(&object, code)) as _);
        Self(Box::new((error, raise)))
    }
}

impl From<Error> for Blamed {
    #[cold]
    #[inline(never)]
    fn from(error: Error) -> Self {
        Self(Box::new((error, None)))
    }
}

impl Failure for Error {
    #[cold]
    #[inline(never)]
    fn report(self, call: &Call, owner: Owner) -> i32 {
        Blamed::from(self).report(call, owner)
    }
}

impl Failure for Blamed {
    #[cold]
    #[inline(never)]
    fn report(self, call: &Call, owner: Owner) -> i32 {
        let (error, blamed) = *self.0;
        let code = codes::record(call.name, &error);
        handle::CODE_LEFT.set(code);
        let verdict = (blamed.map(|raise| raise(code)))
            .or_else(|| (owner.raise)(owner.word, code))
            .or_else(|| raise_on::<Comm>(fallback(), code));
        if verdict != Some(Verdict::Return) {
            // A code with no message of its own still gets one.
            let is_bare = error.code().is_some() || codes::class_of(code) == Ok(code);
            let detail = is_bare.then(|| format!(": {}: {error}", call.name));
            end_job(code, &detail.unwrap_or_default());
        }
        handle::CODE_LEFT.get()
    }
}

static SELF_HAS_HANDLER: AtomicBool = AtomicBool::new(false);

fn fallback() -> Word {
    match SELF_HAS_HANDLER.load(Ordering::Relaxed) {
        true => abi::COMM_SELF,
        false => abi::COMM_WORLD,
    }
}

fn raise_on<O: Handled>(handle: Word, code: i32) -> Option<Verdict> {
    // `MPI_FILE_NULL` has a handler, which takes the errors of bad file handles.
    // SAFETY: the object is cloned before a handler can free it.
    let object = unsafe { handle::find::<O>(handle).or_else(|| handle::find(O::NULL.0)) }?.clone();
    Some(raise(&object, code))
}

fn raise<O: Handled>(object: &O, code: i32) -> Verdict {
    object.slot().raise(object, &Error::from_code(code))
}

fn end_job(code: i32, detail: &str) -> ! {
    let message = codes::message(code).unwrap_or_else(|_| format!("Error code {code}").into());
    let status = codes::class_of(code).ok().filter(|c| (1..128).contains(c));
    let message = format!("{}{detail}", String::from_utf8_lossy(&message));
    world::fail(status.unwrap_or(1), &message)
}

#[cold]
#[inline(never)]
pub fn panicked(panic: Box<dyn Any + Send>) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied());
    error!(Intern, "a bug in mpir: {}", text.unwrap_or("a panic"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the code where a program's handler would end the test.
    struct Unhandled(Error);

    impl From<Error> for Unhandled {
        fn from(error: Error) -> Self {
            Self(error)
        }
    }

    impl Failure for Unhandled {
        fn report(self, call: &Call, _: Owner) -> i32 {
            codes::record(call.name, &self.0)
        }
    }

    #[test]
    fn a_panic_becomes_an_internal_error_whose_code_outlasts_its_message() {
        let call = Call {
            name: "MPI_Send",
            large: false,
            form: Called::Blocking,
        };
        let fail = || boundary::<Unhandled>(&call, Owner::NONE, || panic!("broken"));
        let message = |code| String::from_utf8(codes::message(code).unwrap()).unwrap();
        let code = fail();
        assert!(message(code).ends_with("MPI_Send: a bug in mpir: broken"));
        for _ in 0..100 {
            assert_ne!(codes::record("MPI_Recv", &error!(Intern, "later")), code);
        }
        assert_eq!(codes::class_of(code), Ok(abi::ERR_INTERN));
        assert_eq!(message(code), "Internal error (MPI_ERR_INTERN)");
    }
}
