//! The mappings that a heap is cut from.

use std::ptr;
use std::sync::{LazyLock, OnceLock};

use mpid_api::extension::{Region, SharedMemory, SharedMemoryBox};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous, munmap};

use super::Place;
use crate::{Result, error};

pub enum Chunk {
    Shared(Region),
    Private { start: usize, size: usize },
}

impl Chunk {
    pub fn new(shared: Option<&SharedMemoryBox>, size: usize) -> Result<Self> {
        if let Some(shared) = shared {
            let region = shared.create(size);
            return region
                .map(Self::Shared)
                .map_err(|why| error!(NoMem, "{why}"));
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an unused address.
        let start = unsafe { mmap_anonymous(ptr::null_mut(), size, access, flags) }
            .map_err(|why| error!(NoMem, "cannot map {size} bytes of memory: {why}"))?;
        let start = start as usize;
        Ok(Self::Private { start, size })
    }

    pub fn start(&self) -> usize {
        match self {
            Self::Shared(region) => region.base() as usize,
            Self::Private { start, .. } => *start,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Shared(region) => region.size(),
            Self::Private { size, .. } => *size,
        }
    }

    #[inline]
    pub fn locate(&self, address: usize, len: usize) -> Option<Place> {
        let Self::Shared(region) = self else {
            return None;
        };
        let offset = address.wrapping_sub(region.base().addr());
        (offset < region.size() && len <= region.size() - offset).then(|| Place {
            region: region.name(),
            offset: offset as u64,
        })
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Self::Private { start, size } = *self {
            // SAFETY: the range is ours, and its users are gone. A valid range cannot fail.
            let _ = unsafe { munmap(start as *mut _, size) };
        }
    }
}

/// Gives the whole pages of a range back to the system.
///
/// # Safety
/// The range is within a chunk, and nobody needs its contents.
pub unsafe fn discard(address: usize, len: usize, is_shared: bool) {
    let page = rustix::param::page_size();
    let (start, end) = (
        address.next_multiple_of(page),
        (address + len) / page * page,
    );
    let advice = match is_shared {
        true => Advice::LinuxRemove,
        false => Advice::LinuxDontNeed,
    };
    // Under strict overcommit, a shared page that was given back may be SIGBUS at its next use.
    let is_strict = || std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|it| it == b"2\n");
    static KEEPS_SHARED: OnceLock<bool> = OnceLock::new();
    if start < end && !(is_shared && *KEEPS_SHARED.get_or_init(is_strict)) {
        // SAFETY: the caller's promise. A refusal only leaves the pages where they are.
        let _ = unsafe { madvise(start as *mut _, end - start, advice) };
    }
}

/// The bytes of memory and swap that this host has.
pub fn host_memory() -> usize {
    static TOTAL: LazyLock<usize> = LazyLock::new(|| {
        let system = rustix::system::sysinfo();
        (system.totalram + system.totalswap) as usize * system.mem_unit as usize
    });
    *TOTAL
}
