//! What `libmpifort.so.12` needs and the C interface cannot give it. No header names these symbols.

pub mod attribute;
mod contract;
mod copied;
mod section;

use std::ffi::{CStr, c_char};

use self::contract::{Copies, Shape, Site, Width};
use crate::abi::Word;
use crate::boundary::{Call, Owner, boundary};
use crate::prelude::*;

/// Says that this thread's next attribute call on `token`, a key or a copy callback, is Fortran's.
/// The call itself then goes through its C name, where a profiler sees it.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Fortran_mark(token: Word, width: Width) {
    attribute::MARK.set(Some((token, width)));
}

/// Takes back a mark that a failed call left unused.
#[unsafe(no_mangle)]
extern "C" fn MPIR_Fortran_unmark() {
    attribute::MARK.set(None);
}

/// Replaces `datatype` by a new one, of which item `n` is where the `n`th `count` items of the old
/// one are in the section. A handle that the call itself will refuse or ignore stays as it is.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Fortran_section_type(
    site: Site,
    shape: &Shape,
    parts: usize,
    count: usize,
    datatype: &mut i32,
) -> i32 {
    let body = &mut || {
        // SAFETY: it is an argument of the program's running call.
        let old = unsafe { handle::find::<Datatype>(*datatype as Word) };
        if let Some(old) = old.filter(|old| old.is_committed() && old.size() > 0) {
            *datatype = section::datatype(shape, parts, count, old)?.to_c()? as i32;
        }
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe { at(site, body) }
}

/// Frees what that gave. Neither this nor the next is a call for a profile to count.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Fortran_free_type(datatype: i32) {
    // SAFETY: the handle is the caller's until now.
    if let Some(id) = unsafe { handle::find(datatype as Word) }.map(Datatype::id) {
        Datatype::pool().release(id);
    }
}

/// Whether `comm` is a communicator, in which this process has that rank.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Fortran_has_rank(comm: i32, rank: i32) -> bool {
    // SAFETY: it is an argument of the program's running call.
    unsafe { handle::find::<Comm>(comm as Word) }.is_some_and(|comm| comm.rank() == rank as usize)
}

/// Replaces the request of a collective on `copies` by one that keeps them and the sections alike.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Fortran_use_copies(site: Site, copies: Copies, request: &mut i32) -> i32 {
    let mut copies = Some(copied::Owned(copies));
    let body = &mut || {
        // SAFETY: it is an argument of the program's running call.
        let comm = unsafe { handle::find::<Comm>(site.owner as Word) };
        let begun = Lent::find(*request as Word).zip(comm).zip(copies.take());
        let ((begun, comm), copies) = begun.expect("the call made a request on its communicator");
        *request = abi::REQUEST_NULL as i32;
        *request = handle_of(copied::request(comm, begun.take(), copies)?) as i32;
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe { at(site, body) }
}

/// Fails a call whose argument `name` is a section, and must not be.
#[unsafe(no_mangle)]
unsafe extern "C" fn MPIR_Fortran_refuse_section(site: Site, name: *const c_char) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        let name = CStr::from_ptr(name).to_string_lossy();
        at(site, &mut || {
            Err(error!(Buffer, "{name} is not contiguous"))
        })
    }
}

/// Runs `body` as a part of the program's call.
unsafe fn at(site: Site, body: &mut dyn FnMut() -> Result) -> i32 {
    let word = site.owner as Word;
    // SAFETY: the caller's promise of the name. The objects are not used.
    let (name, owner) = unsafe {
        let owner = match (handle::find::<Win>(word), handle::find::<File>(word)) {
            (Some(_), _) => Owner::of::<Win>(word),
            (_, Some(_)) if word != abi::FILE_NULL => Owner::of::<File>(word),
            _ => Owner::of::<Comm>(word),
        };
        (CStr::from_ptr(site.name), owner)
    };
    let call = Call {
        name: name.to_str().unwrap_or("MPI"),
        large: false,
        form: Called::Blocking,
    };
    boundary(&call, owner, body)
}
