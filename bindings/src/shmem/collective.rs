//! Collectives, on a team or on an active set. Each gives 0, which is success.

use mpir::datatype::Predefined;
use mpir::op::Builtin;
use mpir::shmem::{Team, Triplet, bytes};
use mpir::{Result, ensure, error};

use super::library::shmem;
use super::{Handle, Name, access, check_given, team};

/// `PE_start`, `logPE_stride` and `PE_size`.
pub struct ActiveSet(pub i32, pub i32, pub i32);

/// Who takes part.
pub trait Members {
    /// Whether a broadcast writes to its root's `dest` too.
    const ROOT_RECEIVES: bool;

    fn run(self, collective: impl FnOnce(&Team) -> Result<()>) -> Result<i32>;
}

impl Members for Handle {
    const ROOT_RECEIVES: bool = true;

    #[inline(always)]
    fn run(self, collective: impl FnOnce(&Team) -> Result<()>) -> Result<i32> {
        let team = team::find(self)?.ok_or_else(|| error!(Comm, "team is SHMEM_TEAM_INVALID"))?;
        collective(team).map(|()| 0)
    }
}

impl Members for ActiveSet {
    const ROOT_RECEIVES: bool = false;

    fn run(self, collective: impl FnOnce(&Team) -> Result<()>) -> Result<i32> {
        let Self(start, log_stride, size) = self;
        ensure!(
            (0..31).contains(&log_stride),
            Arg,
            "logPE_stride is {log_stride}"
        );
        let stride = 1 << log_stride;
        collective(&shmem()?.active_set(Triplet {
            start,
            stride,
            size,
        })?)
        .map(|()| 0)
    }
}

#[inline(never)]
pub extern "C" fn barrier(members: impl Members, call: Name) -> i32 {
    call.run_timed(|| members.run(|team| shmem()?.barrier(team)))
}

#[inline(never)]
pub extern "C" fn sync(members: impl Members, call: Name) -> i32 {
    call.run_timed(|| members.run(Team::sync))
}

#[inline(never)]
pub unsafe extern "C" fn broadcast<M: Members>(
    members: M,
    dest: *mut u8,
    source: *mut u8,
    nelems: usize,
    size: usize,
    root: i32,
    call: Name,
) -> i32 {
    // SAFETY: the program's promise.
    on(members, dest, source, nelems, call, |team| unsafe {
        team.broadcast((dest, source), bytes(nelems, size)?, root, M::ROOT_RECEIVES)
    })
}

#[inline(never)]
pub unsafe extern "C" fn collect(
    members: impl Members,
    dest: *mut u8,
    source: *mut u8,
    nelems: usize,
    size: usize,
    is_even: bool,
    call: Name,
) -> i32 {
    // SAFETY: the program's promise.
    on(members, dest, source, nelems, call, |team| unsafe {
        team.collect((dest, source), bytes(nelems, size)?, is_even)
    })
}

#[inline(never)]
pub unsafe extern "C" fn alltoall(
    members: impl Members,
    dest: *mut u8,
    source: *mut u8,
    (dst, sst): (isize, isize),
    nelems: usize,
    size: usize,
    call: Name,
) -> i32 {
    let [to, from] = access::strided([(dest, dst), (source, sst)], size);
    // SAFETY: the program's promise.
    on(members, dest, source, nelems, call, |team| unsafe {
        team.alltoall(to, from, nelems)
    })
}

#[inline(never)]
pub unsafe extern "C" fn reduce(
    members: impl Members,
    dest: *mut u8,
    source: *mut u8,
    nreduce: usize,
    element: Predefined,
    op: Builtin,
    call: Name,
) -> i32 {
    // SAFETY: the program's promise.
    on(members, dest, source, nreduce, call, |team| unsafe {
        team.reduce((dest, source), nreduce, element, op)
    })
}

/// Runs the collective. Its arrays need not be symmetric, since only this PE touches them.
#[inline(always)]
fn on(
    members: impl Members,
    dest: *mut u8,
    source: *mut u8,
    count: usize,
    call: Name,
    collective: impl FnOnce(&Team) -> Result<()>,
) -> i32 {
    call.run_timed(|| {
        for (name, array) in [("dest", dest), ("source", source)] {
            check_given(name, array, count)?;
        }
        members.run(collective)
    })
}
