//! Anonymous shared memory: it has no name in any file system, and goes with its last user.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::LazyLock;
use std::{fs, io, ptr};

use rustix::fs::{
    FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, fstat, ftruncate,
    memfd_create,
};
use rustix::io::{Errno, retry_on_intr};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};
use rustix::process::{Resource, getrlimit};

/// The kernel accounts for such memory a page at a time, as it is touched. Only under this policy
/// does it ever refuse one, and then by SIGBUS.
static OVERCOMMIT_IS_STRICT: LazyLock<bool> =
    LazyLock::new(|| fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|mode| mode == b"2\n"));

/// Makes `len` zeroed bytes. Nobody can shrink them under a peer's mapping.
pub fn create(len: usize) -> io::Result<OwnedFd> {
    check_allowed(len)?;
    let file = memfd_create(c"mpir", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    ftruncate(&file, len as u64)?;
    if *OVERCOMMIT_IS_STRICT {
        retry_on_intr(|| fallocate(&file, FallocateFlags::empty(), 0, len as u64)).map_err(
            |cause| match cause {
                Errno::NOSPC | Errno::NOMEM => io::Error::other(
                    "the host is out of memory that it may commit (vm.overcommit_memory is 2)",
                ),
                cause => cause.into(),
            },
        )?;
    }
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    Ok(file)
}

/// Such memory counts as a file, and the kernel would refuse one that is too large by SIGXFSZ.
pub fn check_allowed(len: usize) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if limit < len as u64 => Err(io::Error::other(format!(
            "shared memory counts as a file, and `ulimit -f` allows only {limit} bytes"
        ))),
        _ => Ok(()),
    }
}

/// The whole of such memory, mapped.
pub struct Mapping {
    base: *mut u8,
    len: usize,
}

// SAFETY: it only hands out its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        let len = fstat(&file)?.st_size as usize;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an unused address.
        let base = unsafe { mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, 0) };
        let base = base.map_err(|cause| match cause {
            Errno::NOMEM => io::Error::other(
                "the process is out of address space (see `ulimit -v` and vm.max_map_count)",
            ),
            cause => cause.into(),
        })?;
        Ok(Self {
            base: base.cast(),
            len,
        })
    }

    pub fn base(&self) -> *mut u8 {
        self.base
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Takes the page faults of everything from `offset` on in one call, which is far cheaper.
    /// Read faults map many pages each, and shared memory's pages come writable.
    pub fn prefault(&self, offset: usize) {
        // SAFETY: the range is ours, and its contents stay. Failing only leaves the faults for later.
        let _ = unsafe {
            madvise(
                self.base.add(offset).cast(),
                self.len - offset,
                Advice::LinuxPopulateRead,
            )
        };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and its users are gone. A valid range cannot fail.
        let _ = unsafe { munmap(self.base.cast(), self.len) };
    }
}
