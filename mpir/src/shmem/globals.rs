//! The executable's global variables: finding them, moving them to shared memory without changing
//! their addresses, and giving a forked child its own again.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ops::Range;

use mpid_api::extension::Region;
use parking_lot::Mutex;
use rustix::mm::{MremapFlags, mremap_fixed};
use rustix::param::page_size;

use crate::memory::chunk::Chunk;
use crate::{Result, error};

/// The pages that have been moved.
static SHARED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// Where their mappings were. Dropping one would unmap whatever has come there since.
static VACATED: Mutex<Vec<Region>> = Mutex::new(Vec::new());

thread_local! {
    /// Private copies of those, while this thread forks.
    static SNAPSHOTS: RefCell<Vec<(Range<usize>, Result<Chunk>)>> = const { RefCell::new(Vec::new()) };
}

/// Keeps forked children off the globals that other PEs map. Call it once, before the program
/// registers fork handlers: then those see the child's own variables.
pub fn watch_forks() {
    // SAFETY: the handlers last as long as the process.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

/// The writable pages of the executable.
pub fn ranges() -> Vec<Range<usize>> {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> i32 {
        // SAFETY: the loader describes an object, whose headers stay; `out` is the list below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            *out.cast() = writable((*info).dlpi_addr as usize, headers);
        }
        1
    }
    let mut ranges: Vec<Range<usize>> = Vec::new();
    // SAFETY: the callback takes this list. The first object is the executable.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut ranges).cast()) };
    ranges
}

/// Moves `range` to `shared`, a spare mapping of shared memory, and moves that in its place.
///
/// # Safety
/// The range is one of [`ranges`], which no thread writes to meanwhile. The shared memory is as
/// long, starts a page, and holds zeros.
pub unsafe fn share(range: Range<usize>, shared: Region) -> Result<()> {
    let start = shared.base() as usize;
    VACATED.lock().push(shared);
    // SAFETY: the caller's promise.
    unsafe {
        copy_used_pages(&range, start);
        replace(&range, start)?;
    }
    let mut moved = SHARED.lock();
    if !moved.contains(&range) {
        moved.push(range);
    }
    Ok(())
}

fn writable(bias: usize, headers: &[libc::Elf64_Phdr]) -> Vec<Range<usize>> {
    let span = |header: &libc::Elf64_Phdr| {
        let start = bias + header.p_vaddr as usize;
        start..start + header.p_memsz as usize
    };
    // The loader has made this part of a writable segment read-only.
    let sealed = headers.iter().find(|it| it.p_type == libc::PT_GNU_RELRO);
    let sealed = sealed.map_or(0..0, span);
    let is_data =
        |it: &&libc::Elf64_Phdr| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W != 0;
    let unsealed = |range: Range<usize>| match sealed.contains(&range.start) {
        true => sealed.end..range.end,
        false => range,
    };
    let page = page_size();
    (headers.iter().filter(is_data).map(span).map(unsealed))
        .filter(|range| !range.is_empty())
        .map(|range| range.start / page * page..range.end.next_multiple_of(page))
        .collect()
}

/// Pages of zeros are left out, so that a large array costs nothing until it is used.
///
/// # Safety
/// The range can be read, and `to` has as many bytes, all zero.
unsafe fn copy_used_pages(range: &Range<usize>, to: usize) {
    let words = page_size() / size_of::<u64>();
    for offset in (0..range.len()).step_by(page_size()) {
        let (from, to) = (
            (range.start + offset) as *const u64,
            (to + offset) as *mut u64,
        );
        for word in 0..words {
            // SAFETY: the caller's promise. A sanitiser's `memcpy` would object to the padding
            // between variables, so this is a loop that cannot become one.
            unsafe {
                let value = from.add(word).read_volatile();
                if value != 0 {
                    to.add(word).write(value);
                }
            }
        }
    }
}

/// # Safety
/// The mapping at `from` holds what the range does.
unsafe fn replace(range: &Range<usize>, from: usize) -> Result<()> {
    let (to, flags) = (range.start as *mut c_void, MremapFlags::MAYMOVE);
    // SAFETY: the caller's promise.
    unsafe { mremap_fixed(from as *mut c_void, range.len(), range.len(), flags, to) }
        .map(drop)
        .map_err(|why| error!(NoMem, "cannot remap the global variables: {why}"))
}

/// The copy is made now, since the parent runs on while the child starts.
extern "C" fn before_fork() {
    let snapshot = |range: &Range<usize>| {
        let copy = Chunk::new(None, range.len());
        // SAFETY: the chunk is new, and as long.
        let copy = copy.inspect(|copy| unsafe { copy_used_pages(range, copy.start()) });
        (range.clone(), copy)
    };
    let ranges = SHARED.lock().clone();
    // A thread that is past its destructors has nowhere to keep a copy.
    let _ = SNAPSHOTS.try_with(|it| it.replace(ranges.iter().map(snapshot).collect()));
}

extern "C" fn in_parent() {
    let _ = SNAPSHOTS.try_with(RefCell::take);
}

extern "C" fn in_child() {
    for (range, copy) in SNAPSHOTS.try_with(RefCell::take).unwrap_or_default() {
        let moved = copy.and_then(|copy| {
            let copy = std::mem::ManuallyDrop::new(copy);
            // SAFETY: it is a copy of the range, and its mapping moves there.
            unsafe { replace(&range, copy.start()) }
        });
        if let Err(error) = moved {
            eprintln!("mpir: a forked child cannot have its own global variables: {error}");
            std::process::abort();
        }
    }
    if let Some(mut moved) = SHARED.try_lock() {
        moved.clear();
    }
}
