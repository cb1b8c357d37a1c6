//! Runs a Rust program or test on several ranks of this machine, with nothing installed.
//!
//! This links `mpiexec` and the shared-memory device into the program, which then launches itself.
//!
//! ```
//! mpir_local::run(4, |world| {
//!     assert_eq!(world.combine(world.rank(), mpir::Sum)?, 6);
//!     Ok(())
//! });
//! ```
//!
//! Call that in `main` or in a test, or use the [`test`](macro@test) attribute.

mod launch;

use std::cell::Cell;
use std::error::Error;
use std::ffi::{OsStr, OsString};

use mpid_api::Plugin;
use mpir::{Comm, Setup};
/// Makes a test of a function of the world, which returns nothing or a `Result`.
///
/// `ranks` is a number, or a list of numbers to run it on in turn. The test fails, with the job's
/// output, if any rank panics or returns an error, or if the ranks are deadlocked.
///
/// ```
/// #[mpir_local::test(ranks = [1, 4])]
/// fn ranks_add_up(world: &mpir::Comm) -> mpir::Result<()> {
///     assert_eq!(world.combine(1, mpir::Sum)?, world.size());
///     Ok(())
/// }
/// ```
pub use mpir_macros::test;

/// How a rank's work ends.
pub type Outcome = Result<(), Box<dyn Error>>;

/// A [`Setup`] with the device that this crate links in, for a program that joins its job itself.
pub fn setup() -> Setup {
    Setup::new().device::<shm_device::ShmDevice>()
}

/// Runs `body` on so many ranks: short for [`Job::new`] and [`Job::run`].
#[track_caller]
pub fn run(ranks: usize, body: impl FnOnce(&'static Comm) -> Outcome) {
    Job::new(ranks).run(body);
}

/// A job on this machine.
///
/// ```
/// let job = mpir_local::Job::new(2).env("COLOR", "red");
/// job.run(|_world| {
///     assert_eq!(std::env::var("COLOR")?, "red");
///     Ok(())
/// });
/// ```
#[derive(Clone)]
#[must_use]
pub struct Job {
    ranks: usize,
    setup: Setup,
    options: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

/// What a test's function can return.
#[doc(hidden)]
pub trait Verdict {
    fn into_result(self) -> Outcome;
}

impl Job {
    /// A job of so many ranks.
    pub fn new(ranks: usize) -> Self {
        Self {
            ranks,
            setup: setup(),
            options: Vec::new(),
            variables: Vec::new(),
        }
    }

    /// Hands over a further device, which `MPIR_DEVICE` can choose.
    pub fn device<D: Plugin>(mut self) -> Self {
        self.setup = self.setup.device::<D>();
        self
    }

    /// Gives `mpiexec` further options, such as `--check`.
    pub fn options(mut self, options: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let options = options.into_iter().map(|it| it.as_ref().to_owned());
        self.options.extend(options);
        self
    }

    /// Sets a variable for `mpiexec` and the ranks.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        let (name, value) = (name.as_ref().to_owned(), value.as_ref().to_owned());
        self.variables.push((name, value));
        self
    }

    /// Runs `body` on each rank, and returns when the job has succeeded. Call it on the main thread,
    /// or on a test's own.
    ///
    /// The ranks are new processes of this program, or of this one test. So each repeats what comes
    /// before this call, except other jobs, and exits when `body` ends.
    ///
    /// If a launcher started the program already, this joins that job, whatever its size, and returns
    /// when `body` has.
    ///
    /// If the job fails, a program exits with the job's status, and a test panics with its output.
    /// A test's job fails after five minutes, unless `MPIEXEC_TIMEOUT` says otherwise.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&'static Comm) -> Outcome) {
        thread_local!(static JOBS: Cell<usize> = const { Cell::new(0) });
        let number = JOBS.replace(JOBS.get() + 1).to_string();
        if !mpir::is_launched() {
            return launch::launch(&self, &number);
        }
        match std::env::var(launch::NUMBER_VARIABLE) {
            Ok(wanted) if wanted != number => {}
            Ok(_) => {
                self.take_part(body);
                launch::report_success();
                std::process::exit(0)
            }
            Err(_) => self.take_part(body),
        }
    }

    fn take_part(self, body: impl FnOnce(&'static Comm) -> Outcome) {
        if let Err(error) = self.setup.init().map_err(Into::into).and_then(body) {
            // In one piece, and past a test harness's capture.
            let report = format!("Error: {error}\n");
            let _ = std::io::Write::write_all(&mut std::io::stderr(), report.as_bytes());
            std::process::exit(1)
        }
    }
}

impl Verdict for () {
    fn into_result(self) -> Outcome {
        Ok(())
    }
}

impl<E: Into<Box<dyn Error>>> Verdict for Result<(), E> {
    fn into_result(self) -> Outcome {
        self.map_err(Into::into)
    }
}
