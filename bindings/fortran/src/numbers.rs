//! Integers: reading and writing them, and those that differ between C and Fortran.

use crate::{Reference, abi};

/// An `INTEGER`, a `LOGICAL` or a handle.
#[inline]
pub unsafe fn int(variable: Reference) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { *variable.cast() }
}

/// An address, an offset or a large count.
#[inline]
pub unsafe fn wide(variable: Reference) -> isize {
    // SAFETY: the caller's promise.
    unsafe { *variable.cast() }
}

/// Sets a variable.
#[inline]
pub unsafe fn set<T>(variable: Reference, value: T) {
    // SAFETY: the caller's promise.
    unsafe { variable.cast::<T>().write(value) }
}

/// Sets `ierror`, which `mpi_f08` lets a program leave out.
#[inline]
pub unsafe fn report(ierror: Reference, code: i32) {
    if !ierror.is_null() {
        // SAFETY: the caller's promise.
        unsafe { set(ierror, code) }
    }
}

/// A variable of ours, for C to write.
#[inline]
pub fn to<T>(variable: &mut T) -> Reference {
    std::ptr::from_mut(variable).cast()
}

/// The first `len` of an array of `INTEGER`s, as addresses.
pub unsafe fn widened(array: Reference, len: i32) -> Vec<isize> {
    // SAFETY: the caller's promise.
    let at = |index| unsafe { *array.cast::<i32>().offset(index) as isize };
    (0..len as isize).map(at).collect()
}

/// Makes the first `len` indices of an array count from 1. `len` may be `MPI_UNDEFINED`.
#[inline]
pub unsafe fn count_from_one(indices: Reference, len: i32) {
    for place in 0..len.max(0) as usize {
        // SAFETY: the caller's promise.
        let index = unsafe { &mut *indices.cast::<i32>().add(place) };
        *index += i32::from(*index != abi::UNDEFINED);
    }
}

/// Readies an index or a count of indices, which a call that fails may not set.
#[inline]
pub unsafe fn undefine(variable: Reference) {
    // SAFETY: the caller's promise.
    unsafe { set(variable, abi::UNDEFINED) }
}
