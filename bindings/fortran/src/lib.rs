//! MPI's Fortran interface: each procedure translates its arguments and calls the C function.
//!
//! # Safety
//! Each `unsafe` function here takes arguments of a program's running call, and trusts them to be
//! what the standard says.

#![allow(non_snake_case, reason = "names are the standard's")]

mod attribute;
mod callback;
#[path = "../../src/fortran/contract.rs"]
mod contract;
mod descriptor;
mod numbers;
mod sections;
mod sentinel;
mod support;
mod text;

use std::ffi::c_void;

/// How Fortran passes everything but the lengths of strings.
type Reference = *mut c_void;

#[allow(dead_code, reason = "the table is mpi.h's, and we use part of it")]
mod abi {
    type Word = isize;

    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// What `libmpi.so.12` exports.
#[allow(dead_code, reason = "generated")]
mod c {
    use std::ffi::c_char;

    use crate::Reference;
    use crate::contract::{Copies, Shape, Site, Width};

    type Word = isize;

    unsafe extern "C" {
        pub safe fn MPIR_Fortran_mark(token: Word, width: Width);
        pub safe fn MPIR_Fortran_unmark();
        pub fn MPIR_Fortran_section_type(
            site: Site,
            shape: &Shape,
            parts: usize,
            count: usize,
            datatype: &mut i32,
        ) -> i32;
        pub fn MPIR_Fortran_free_type(datatype: i32);
        pub fn MPIR_Fortran_has_rank(comm: i32, rank: i32) -> bool;
        pub fn MPIR_Fortran_use_copies(site: Site, copies: Copies, request: Reference) -> i32;
        pub fn MPIR_Fortran_refuse_section(site: Site, name: *const c_char) -> i32;
    }

    include!(concat!(env!("OUT_DIR"), "/imports.rs"));
}

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    unused,
    reason = "generated"
)]
mod exports {
    use std::ptr::null_mut;

    use crate::contract::Width;
    use crate::descriptor::{Interoperable, Native};
    use crate::numbers::*;
    use crate::sections::{Access, Sections};
    use crate::{Reference, attribute, c, callback, descriptor, sentinel, text};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
