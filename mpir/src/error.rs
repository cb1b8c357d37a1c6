//! Errors: one of the standard's classes, and a message that names the cause.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed: a [class](Self::class), and a message that names the cause.
// One pointer wide, so that results travel in registers.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Cause>);

/// The standard's error classes: `Rank` is `MPI_ERR_RANK`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorClass {
    /// A buffer is unfit for the call.
    Buffer,
    /// A count or a length is wrong.
    Count,
    /// A datatype is invalid, or does not suit the message.
    Type,
    /// A tag is out of range.
    Tag,
    /// The communicator does not suit the call.
    Comm,
    /// A rank is out of range.
    Rank,
    /// A request is invalid.
    Request,
    /// A root is out of range.
    Root,
    /// A group is invalid.
    Group,
    /// An operator does not suit the call or the type.
    Op,
    /// The topology is missing, or of another kind.
    Topology,
    /// A grid's dimensions are invalid.
    Dims,
    /// Some other argument is invalid.
    Arg,
    /// The cause is not known.
    Unknown,
    /// A message is longer than its buffer.
    Truncate,
    /// No other class fits.
    Other,
    /// A fault in the library.
    Intern,
    /// A request has neither failed nor ended.
    Pending,
    /// The statuses have the errors.
    InStatus,
    /// Permission is denied.
    Access,
    /// A file's access mode is invalid.
    Amode,
    /// An assertion is invalid.
    Assert,
    /// A file's name is invalid.
    BadFile,
    /// An address is not that of an allocation.
    Base,
    /// Data cannot be encoded or decoded.
    Conversion,
    /// A displacement is invalid.
    Disp,
    /// A data representation is registered already.
    DupDatarep,
    /// The file exists.
    FileExists,
    /// The file is in use.
    FileInUse,
    /// A file's handle is invalid.
    File,
    /// A hint's key is invalid.
    InfoKey,
    /// A hint is not set.
    InfoNokey,
    /// A hint's value is invalid.
    InfoValue,
    /// A set of hints is invalid.
    Info,
    /// Some other failure of input or output.
    Io,
    /// An attribute's key is invalid.
    Keyval,
    /// A lock's type is invalid.
    Locktype,
    /// No service has the name.
    Name,
    /// Memory has run out.
    NoMem,
    /// The ranks disagree on an argument.
    NotSame,
    /// The storage device is full.
    NoSpace,
    /// The file does not exist.
    NoSuchFile,
    /// A port's name is invalid.
    Port,
    /// A quota is used up.
    Quota,
    /// The file cannot be written.
    ReadOnly,
    /// Memory cannot be attached to the window.
    RmaAttach,
    /// Accesses to a window conflict.
    RmaConflict,
    /// An access lies outside the window.
    RmaRange,
    /// Memory cannot be shared.
    RmaShared,
    /// An access or a call does not suit the window's epoch.
    RmaSync,
    /// The service is not published.
    Service,
    /// A size is invalid.
    Size,
    /// Processes cannot be started.
    Spawn,
    /// The data representation is not known.
    UnsupportedDatarep,
    /// The file does not allow the operation.
    UnsupportedOperation,
    /// A window's handle is invalid.
    Win,
    /// The window is of another kind.
    RmaFlavor,
    /// A process is lost.
    ProcAborted,
    /// A result does not fit its type.
    ValueTooLarge,
    /// A session's handle is invalid.
    Session,
    /// An error handler is invalid.
    Errhandler,
    /// A call does not suit the ABI.
    Abi,
}

/// Builds an [`Error`] out of line: `error!(Rank, "dest is {dest}")`.
#[macro_export]
#[doc(hidden)]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorClass::$class, format_args!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds: `ensure!(tag >= 0, Tag, "tag is {tag}")`.
#[macro_export]
#[doc(hidden)]
macro_rules! ensure {
    ($condition:expr, $class:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error!($class, $($message)+).into());
        }
    };
}

impl Error {
    /// An error of `class`. The message names the argument at fault and its value.
    #[cold]
    #[inline(never)]
    pub fn new(class: ErrorClass, message: impl std::fmt::Display) -> Self {
        ANY_PEER_LOST.fetch_or(class == ErrorClass::ProcAborted, Relaxed);
        let message = message.to_string();
        Self(Box::new(Cause {
            class,
            message,
            code: None,
        }))
    }

    /// The failure of a program's own callback, whose `code` the failed call must return as it is.
    #[doc(hidden)]
    pub fn from_code(code: i32) -> Self {
        let mut error = error!(
            Other,
            "a callback of the program returned error code {code}"
        );
        error.0.code = Some(code);
        error
    }

    /// The code given to [`Error::from_code`], if the error came from there.
    #[doc(hidden)]
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// Whether this process has learnt of another's death, from which any error may then follow.
    #[doc(hidden)]
    #[doc(hidden)]
    pub fn may_follow_a_death() -> bool {
        ANY_PEER_LOST.load(Relaxed)
    }

    /// The standard's class for this error.
    pub fn class(&self) -> ErrorClass {
        self.0.class
    }
}

/// What a `main` that returns the error prints.
impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self} ({:?})", self.class())
    }
}

impl From<mpid_api::Error> for Error {
    #[cold]
    fn from(cause: mpid_api::Error) -> Self {
        match cause.lost_peer() {
            Some(_) => Self::new(ErrorClass::ProcAborted, cause),
            None => Self::new(ErrorClass::Other, cause),
        }
    }
}

static ANY_PEER_LOST: AtomicBool = AtomicBool::new(false);

#[derive(Clone, PartialEq, Eq)]
struct Cause {
    class: ErrorClass,
    message: String,
    code: Option<i32>,
}
