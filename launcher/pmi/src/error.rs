//! What can go wrong between a rank and its launcher.

use crate::PMIX_LIBRARY_VARIABLE;
use crate::wire::MAX_LINE;

/// The result of a PMI operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a PMI operation failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("cannot talk to the launcher: {0}")]
    Io(#[from] std::io::Error),
    #[error("the launcher closed its connection")]
    Closed,
    #[error("a PMI line is longer than {MAX_LINE} bytes")]
    LineTooLong,
    #[error("bad PMI line {line:?}: {reason}")]
    Malformed { line: String, reason: String },
    #[error("the launcher refused `{request}`: {reason}")]
    Refused { request: String, reason: String },
    #[error("the key {key:?} must be at most {limit} printable ASCII characters, with no `=`")]
    BadKey { key: String, limit: usize },
    #[error("the launcher's value for {0:?} is missing or damaged")]
    BadValue(String),
    #[error("this launcher cannot pass {0:?} to a program that it spawns; mpir's own mpiexec can")]
    BadSpawnText(std::ffi::OsString),
    #[error("the launcher set {name} to {value:?}, which is not {expected}")]
    BadVariable {
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    #[error(
        "PMI_FD names descriptor {0}, which is not an open socket: did a wrapper close it? \
         mpir's own mpiexec allows that; this launcher does not"
    )]
    DescriptorClosed(i32),
    #[error(
        "{0} shows that a launcher started this process, but it offers neither PMI-1 (PMI_FD) \
         nor PMIx: use mpir's mpiexec, Hydra, `srun --mpi=pmi2` or `srun --mpi=pmix`"
    )]
    UnknownLauncher(&'static str),
    #[error("cannot load the PMIx library: {0}; set {PMIX_LIBRARY_VARIABLE} to its path")]
    NoPmixLibrary(String),
    #[error("the name is too long for this launcher")]
    NameTooLong,
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}
