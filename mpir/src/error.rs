//! Errors: one of the standard's classes, and a message that names the cause.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. One pointer wide, so that results travel in registers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.message)]
pub struct Error(Box<Cause>);

/// The standard's error classes: `Rank` is `MPI_ERR_RANK`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorClass {
    Buffer,
    Count,
    Type,
    Tag,
    Comm,
    Rank,
    Request,
    Root,
    Group,
    Op,
    Topology,
    Dims,
    Arg,
    Unknown,
    Truncate,
    Other,
    Intern,
    Pending,
    InStatus,
    Access,
    Amode,
    Assert,
    BadFile,
    Base,
    Conversion,
    Disp,
    DupDatarep,
    FileExists,
    FileInUse,
    File,
    InfoKey,
    InfoNokey,
    InfoValue,
    Info,
    Io,
    Keyval,
    Locktype,
    Name,
    NoMem,
    NotSame,
    NoSpace,
    NoSuchFile,
    Port,
    Quota,
    ReadOnly,
    RmaAttach,
    RmaConflict,
    RmaRange,
    RmaShared,
    RmaSync,
    Service,
    Size,
    Spawn,
    UnsupportedDatarep,
    UnsupportedOperation,
    Win,
    RmaFlavor,
    ProcAborted,
    ValueTooLarge,
    Session,
    Errhandler,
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
    pub fn from_code(code: i32) -> Self {
        let mut error = error!(
            Other,
            "a callback of the program returned error code {code}"
        );
        error.0.code = Some(code);
        error
    }

    /// The code given to [`Error::from_code`], if the error came from there.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// Whether this process has learnt of another's death, from which any error may then follow.
    #[doc(hidden)]
    pub fn may_follow_a_death() -> bool {
        ANY_PEER_LOST.load(Relaxed)
    }

    /// The standard's class for this error.
    pub fn class(&self) -> ErrorClass {
        self.0.class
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

#[derive(Clone, Debug, PartialEq, Eq)]
struct Cause {
    class: ErrorClass,
    message: String,
    code: Option<i32>,
}
