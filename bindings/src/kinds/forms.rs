//! Kinds that tell a body which form of its call the program used. Each is a declaration's last
//! parameter, and stands for whatever parameters that form adds.

use mpir::comm::Comm;
use mpir::request::Request;
use mpir::{ErrorClass, Result, collective};

use super::{Argument, FromC, Out, OutStatus};
use crate::abi::Word;
use crate::handle::{Info, RawHandle};

/// A form, named for the parameters that it adds.
#[derive(Clone, Copy)]
pub enum Called {
    Blocking,
    /// Blocking, with a status.
    WithStatus,
    Nonblocking,
    Persistent,
    /// Persistent, with an info object.
    WithInfo,
}

/// One of three forms.
pub enum Form {
    Blocking(OutStatus),
    Nonblocking(Out<Request>),
    Persistent(Out<Request>),
}

/// One of two forms.
pub enum Timing {
    Blocking(OutStatus),
    Nonblocking(Out<Request>),
}

/// As `MPI_Bcast`, `MPI_Ibcast` and `MPI_Bcast_init`.
pub type Collective = Form;
/// As `MPI_Send`, `MPI_Isend` and `MPI_Send_init`.
pub type Sending = Form;
/// As `MPI_Recv`, `MPI_Irecv` and `MPI_Recv_init`.
pub type Receiving = Form;
/// As `MPI_Buffer_flush` and `MPI_Buffer_iflush`.
pub type Waiting = Timing;
/// As `MPI_Sendrecv`, which has a status, and `MPI_Isendrecv`.
pub type Reporting = Timing;

/// A kind that chooses among forms.
pub trait FromForm: Sized {
    /// Checks the arguments that the form adds, of which there are at most two.
    ///
    /// # Safety
    /// As for [`FromC::from_c`].
    unsafe fn from_form(called: Called, first: Word, second: Word) -> Result<Self>;
}

impl Form {
    /// Runs, starts or prepares a collective.
    #[inline(always)]
    pub fn perform(self, comm: &Comm, operation: impl collective::Collective) -> Result<()> {
        match self {
            Self::Blocking(_) => operation.run(comm),
            Self::Nonblocking(request) => request.give(operation.start(comm)),
            Self::Persistent(request) => request.give(operation.persistent(comm)),
        }
    }
}

impl Timing {
    /// Waits for an operation that has begun, or hands the program its request.
    #[inline]
    pub fn finish(self, begun: Request) -> Result<()> {
        match self {
            Self::Blocking(status) => status.wait_for(begun),
            Self::Nonblocking(request) => request.give(Ok(begun)),
        }
    }
}

const fn added(name: &'static str) -> Argument {
    let (width, class) = (size_of::<RawHandle>() as u8, ErrorClass::Arg);
    Argument { name, width, class }
}

const STATUS: Argument = added("status");
const REQUEST: Argument = added("request");
const INFO: Argument = added("info");

impl FromForm for Form {
    #[inline(always)]
    unsafe fn from_form(called: Called, first: Word, second: Word) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match called {
                Called::Blocking => Self::Blocking(OutStatus::IGNORED),
                Called::WithStatus => Self::Blocking(FromC::from_c(first, &STATUS)?),
                Called::Nonblocking => Self::Nonblocking(FromC::from_c(first, &REQUEST)?),
                Called::Persistent => Self::Persistent(FromC::from_c(first, &REQUEST)?),
                Called::WithInfo => {
                    Option::<&Info>::from_c(first, &INFO)?;
                    Self::Persistent(FromC::from_c(second, &REQUEST)?)
                }
            }
        })
    }
}

impl FromForm for Timing {
    #[inline(always)]
    unsafe fn from_form(called: Called, first: Word, second: Word) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(match unsafe { Form::from_form(called, first, second) }? {
            Form::Blocking(status) => Self::Blocking(status),
            Form::Nonblocking(request) | Form::Persistent(request) => Self::Nonblocking(request),
        })
    }
}

impl From<Timing> for Form {
    fn from(timing: Timing) -> Self {
        match timing {
            Timing::Blocking(status) => Self::Blocking(status),
            Timing::Nonblocking(request) => Self::Nonblocking(request),
        }
    }
}
