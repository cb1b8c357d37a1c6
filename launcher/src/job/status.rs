//! `mpiexec --status`: one `mpiexec` asks another of the same user what its ranks are doing.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::net::sockopt::socket_peercred;
use rustix::process::geteuid;

use crate::sys::poll::{Poller, write_some};

/// Far longer than a job takes to answer, unless it is stopped.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where a job can be asked. Connecting is the question.
pub(super) struct Desk(UnixListener);

/// What the job of the `mpiexec` with this process id answers.
pub fn ask(pid: u32) -> Result<String> {
    let job = UnixStream::connect_addr(&address(pid)?);
    let mut job =
        job.with_context(|| format!("process {pid} is no mpiexec that runs a job here"))?;
    ensure!(
        is_own_user(&job),
        "the job of process {pid} is another user's"
    );
    job.set_read_timeout(Some(PATIENCE))?;
    let mut answer = String::new();
    (job.read_to_string(&mut answer)).with_context(|| format!("process {pid} does not answer"))?;
    ensure!(!answer.is_empty(), "the job of process {pid} has ended");
    Ok(answer)
}

/// A report is shorter than what a socket holds, so this never waits.
pub(super) fn answer(enquirer: UnixStream, text: &str) {
    write_some(enquirer, &mut text.into());
}

impl Desk {
    pub fn open() -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&address(std::process::id())?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    pub fn register<'d, E>(&'d self, poller: &mut Poller<'d, E>, event: E) {
        poller.on_readable(self.0.as_fd(), event);
    }

    pub fn next_enquirer(&self) -> io::Result<Option<UnixStream>> {
        match self.0.accept() {
            Ok((enquirer, _)) => {
                enquirer.set_nonblocking(true)?;
                Ok(Some(enquirer).filter(is_own_user))
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn address(pid: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("mpir-job-{pid}"))
}

fn is_own_user(peer: &UnixStream) -> bool {
    socket_peercred(peer).is_ok_and(|peer| peer.uid == geteuid())
}
