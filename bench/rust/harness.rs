//! What `bench.h` offers a case. The harness has one thread, and runs one case at a time.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

use mpir::{Comm, Plain, Result};

/// The sample being taken.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sample {
    pub size: usize,
    _variant: c_int,
    _as_reference: bool,
    pub seed: c_uint,
}

mod c {
    use super::*;

    pub type Work = unsafe extern "C" fn(usize, *mut c_void) -> usize;

    unsafe extern "C" {
        pub static mut sample: Sample;
        pub static mut rank: c_int;
        pub static mut ranks: c_int;
        pub static mut scratch_folder: *const c_char;
        pub fn measure(run: Work, context: *mut c_void);
        pub fn buffer(which: c_int, bytes: usize) -> *mut c_void;
        pub fn fill_pattern(data: *mut c_void, bytes: usize, sender: c_int);
        pub fn has_pattern(data: *const c_void, bytes: usize, sender: c_int) -> bool;
        pub fn write_fresh(data: *mut c_void, bytes: usize, turn: usize);
        pub fn read_fresh(data: *const c_void, bytes: usize, turn: usize);
    }
}

pub fn introduce(world: &Comm) {
    // SAFETY: there is one thread.
    unsafe { (c::rank, c::ranks) = (world.rank() as c_int, world.size() as c_int) };
}

pub fn sample() -> Sample {
    // SAFETY: there is one thread.
    unsafe { c::sample }
}

pub fn scratch_folder() -> &'static Path {
    // SAFETY: it is an argument of the program.
    OsStr::from_bytes(unsafe { CStr::from_ptr(c::scratch_folder) }.to_bytes()).as_ref()
}

/// Times `work`, which does so many `operations` each time, and is told how often it has been run.
pub fn measure<F: FnMut(usize) -> Result<()>>(operations: usize, work: F) -> Result<()> {
    unsafe extern "C" fn run<F>(repeats: usize, context: *mut c_void) -> usize
    where
        F: FnMut(usize) -> Result<()>,
    {
        // SAFETY: the context is the triple below.
        let (operations, turns, work) = unsafe { &mut *context.cast::<(usize, usize, F)>() };
        for turn in *turns..*turns + repeats {
            work(turn).unwrap();
        }
        *turns += repeats;
        repeats * *operations
    }
    // SAFETY: the context outlives the call.
    unsafe {
        c::measure(
            run::<F>,
            std::ptr::from_mut(&mut (operations, 0_usize, work)).cast(),
        )
    };
    Ok(())
}

/// Lends `case` the harness's buffers, for sending and for receiving, with these lengths.
pub fn with_buffers<T: Plain>(
    lens: [usize; 2],
    case: impl FnOnce(&mut [T], &mut [T]) -> Result<()>,
) -> Result<()> {
    // SAFETY: each is aligned to a page, initialised, and stays until the next case asks for it.
    let [out, into] = [0, 1].map(|which| unsafe {
        let start = c::buffer(which as c_int, lens[which] * size_of::<T>());
        slice::from_raw_parts_mut(start.cast(), lens[which])
    });
    case(out, into)
}

pub fn fill_pattern<T: Plain>(data: &mut [T], sender: usize) {
    // SAFETY: any bytes make plain data.
    unsafe { c::fill_pattern(data.as_mut_ptr().cast(), size_of_val(data), sender as c_int) }
}

#[track_caller]
pub fn assert_pattern<T: Plain>(data: &[T], sender: usize) {
    // SAFETY: it is the slice.
    assert!(unsafe { c::has_pattern(data.as_ptr().cast(), size_of_val(data), sender as c_int) });
}

pub fn write_fresh(data: &mut [u8], turn: usize) {
    // SAFETY: it is the slice.
    unsafe { c::write_fresh(data.as_mut_ptr().cast(), data.len(), turn) }
}

pub fn read_fresh(data: &[u8], turn: usize) {
    // SAFETY: it is the slice.
    unsafe { c::read_fresh(data.as_ptr().cast(), data.len(), turn) }
}
