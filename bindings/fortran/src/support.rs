//! Procedures that only Fortran has. The build script gives them their other names.

use crate::descriptor::Native;
use crate::numbers::report;
use crate::{Reference, abi};

#[unsafe(no_mangle)]
unsafe extern "C" fn mpi_sizeof_fts_(x: &Native, size: &mut i32, ierror: Reference) {
    *size = x.element_len as i32;
    // SAFETY: the caller's promise.
    unsafe { report(ierror, abi::SUCCESS) }
}

/// Its work is to be a call that the compiler cannot see into.
#[unsafe(no_mangle)]
extern "C" fn mpi_f_sync_reg_(_buf: Reference) {}

// MPICH's `mpi` module leaves calls to the rest in the programs that use it.

#[unsafe(no_mangle)]
extern "C" fn mpir_same_handle(one: &i32, other: &i32) -> i32 {
    (one == other).into()
}

#[unsafe(no_mangle)]
extern "C" fn mpir_other_handle(one: &i32, other: &i32) -> i32 {
    (one != other).into()
}

macro_rules! sizes {
    ($($name:ident: $bytes:literal),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_x: Reference, size: &mut i32, ierror: &mut i32) {
            (*size, *ierror) = ($bytes, abi::SUCCESS);
        }
    )*};
}

sizes!(mpir_size_1: 1, mpir_size_2: 2, mpir_size_4: 4, mpir_size_8: 8);
