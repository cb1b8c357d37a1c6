//! Writing out what the program has printed, in whichever language, before the process ends.
//!
//! Exit handlers would do that, but they could also call MPI again or wait for a thread inside it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

unsafe extern "C" {
    pub static mut stdout: *mut libc::FILE;
}

/// How long a stream other than standard output may stay locked.
const PATIENCE: Duration = Duration::from_secs(2);

/// Flushes C's streams, and those of each other runtime that the process has.
pub fn flush_all() {
    flush_python();
    flush_cxx();
    // SAFETY: it is the C library's stream.
    unsafe { libc::fflush(stdout) };
    // These lock every stream, and a thread that waits for input holds its lock for as long.
    let (alive, all_ended) = mpsc::channel::<()>();
    for flush in [flush_c, flush_fortran] {
        let alive = alive.clone();
        if thread::Builder::new()
            .spawn(move || (flush(), alive).0)
            .is_err()
        {
            flush();
        }
    }
    drop(alive);
    let _ = all_ended.recv_timeout(PATIENCE);
}

fn flush_c() -> Option<()> {
    // SAFETY: a null stream means all of the program's.
    (unsafe { libc::fflush(ptr::null_mut()) } == 0).then_some(())
}

/// Only where this thread holds the interpreter's lock: waiting for that could take for ever.
fn flush_python() -> Option<c_int> {
    const SCRIPT: &CStr =
        c"for stream in map(__import__('sys').__dict__.get, ('stdout', 'stderr')):
    try: stream.flush()
    except Exception: pass";
    type Query = unsafe extern "C" fn() -> c_int;
    type Run = unsafe extern "C" fn(*const c_char) -> c_int;
    // SAFETY: these are their types in Python's C interface, and the queries need no lock.
    unsafe {
        let is_ours = find::<Query>(c"Py_IsInitialized")?() != 0
            && find::<Query>(c"PyGILState_Check")?() != 0;
        let run = find::<Run>(c"PyRun_SimpleString").filter(|_| is_ours)?;
        Some(run(SCRIPT.as_ptr()))
    }
}

/// `std::cout` and `std::clog` of GCC's library, which have their own buffers unless synchronised.
fn flush_cxx() -> Option<()> {
    type Stream = *mut *const c_void;
    // SAFETY: these are `std::ostream::flush` and its objects. One that is not constructed has no
    // table of virtual functions.
    unsafe {
        let flush = find::<unsafe extern "C" fn(Stream) -> Stream>(c"_ZNSo5flushEv")?;
        for name in [c"_ZSt4cout", c"_ZSt4clog"] {
            if let Some(stream) = find::<Stream>(name).filter(|stream| !stream.read().is_null()) {
                flush(stream);
            }
        }
    }
    Some(())
}

/// GNU Fortran's `FLUSH()`, which with no unit takes all.
fn flush_fortran() -> Option<()> {
    // SAFETY: this is its type, and a null unit is an absent argument.
    unsafe { find::<unsafe extern "C" fn(*const i32)>(c"_gfortran_flush_i4")?(ptr::null()) };
    Some(())
}

/// # Safety
/// `T` is the type of a pointer to the symbol.
unsafe fn find<T: Copy>(name: &CStr) -> Option<T> {
    // SAFETY: the name is a string, and the caller vouches for the type.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        (!address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}
