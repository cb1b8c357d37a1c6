//! The symmetric heap, and pointers into other PEs.

use std::ptr::null_mut;

use super::library::shmem;
use super::{Handle, Name, team};

pub extern "C" fn allocate(size: usize, alignment: usize, call: Name) -> *mut u8 {
    call.run_timed(|| shmem()?.allocate(size, alignment, false))
        .unwrap_or_default()
}

pub extern "C" fn allocate_zeroed(count: usize, size: usize, call: Name) -> *mut u8 {
    call.run_timed(|| shmem()?.allocate(count.saturating_mul(size), 1, true))
        .unwrap_or_default()
}

pub extern "C" fn reallocate(ptr: *mut u8, size: usize, call: Name) -> *mut u8 {
    if ptr.is_null() {
        allocate(size, 1, call)
    } else if size == 0 {
        free(ptr, call);
        null_mut()
    } else {
        call.run_timed(|| shmem()?.reallocate(ptr, size))
            .unwrap_or_default()
    }
}

pub extern "C" fn free(ptr: *mut u8, call: Name) {
    if !ptr.is_null() {
        call.run_timed(|| shmem()?.free(ptr));
    }
}

pub extern "C" fn pointer(team: Handle, dest: *mut u8, pe: i32, call: Name) -> *mut u8 {
    let pointer = call.run(|| match team::find(team)? {
        Some(team) => shmem()?.pointer(team, dest, pe),
        None => Ok(None),
    });
    pointer.unwrap_or_default()
}
