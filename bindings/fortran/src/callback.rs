//! C callbacks that call a program's procedures for generalised requests and data representations.
//! Operators and error handlers need none: C passes them everything by reference too.

use std::mem::transmute_copy;
use std::ptr::null_mut;

use crate::numbers::{set, to, wide};
use crate::{Reference, abi};

/// A call's three procedures and their `extra_state`. C's `extra_state` points to it.
pub struct State {
    procedures: [Reference; 3],
    value: isize,
    variable: Reference,
}

impl State {
    /// It lasts until its request is freed. A data representation is never freed.
    pub unsafe fn lend(procedures: [Reference; 3], variable: Reference) -> Reference {
        let state = Self {
            procedures,
            // SAFETY: the caller's promise.
            value: unsafe { wide(variable) },
            variable,
        };
        Box::into_raw(Box::new(state)).cast()
    }

    /// Takes it back if the call failed with `code`.
    pub unsafe fn settle(state: Reference, code: i32) {
        if code != abi::SUCCESS {
            // SAFETY: it is from `lend`, and C has not kept it.
            drop(unsafe { Box::from_raw(state.cast::<Self>()) });
        }
    }

    /// Calls a procedure of type `F` through `call`, which gets `extra_state` and `ierror` too.
    unsafe fn call<F>(
        state: Reference,
        which: usize,
        call: impl FnOnce(F, Reference, Reference),
    ) -> i32 {
        // SAFETY: the state is from `lend`, and the program's procedure has this type.
        unsafe {
            let state = state.cast::<Self>();
            let (mut value, mut code) = ((*state).value, abi::SUCCESS);
            let procedure = transmute_copy(&(*state).procedures[which]);
            call(procedure, to(&mut value), to(&mut code));
            // The variable may be gone by now, so procedures get a copy. But programs written for
            // MPICH change it from a callback.
            if value != (*state).value {
                (*state).value = value;
                set((*state).variable, value);
            }
            code
        }
    }
}

type Takes2 = unsafe extern "C" fn(Reference, Reference);
type Takes3 = unsafe extern "C" fn(Reference, Reference, Reference);
type Takes4 = unsafe extern "C" fn(Reference, Reference, Reference, Reference);
type Takes7 = unsafe extern "C" fn(
    Reference,
    Reference,
    Reference,
    Reference,
    Reference,
    Reference,
    Reference,
);

pub unsafe extern "C" fn query_fn(state: Reference, status: Reference) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        State::call(state, 0, |f: Takes3, extra, ierror| {
            f(extra, status, ierror)
        })
    }
}

pub unsafe extern "C" fn free_fn(state: Reference) -> i32 {
    // SAFETY: the caller's promise. This is the request's last callback.
    unsafe {
        let code = State::call(state, 1, |f: Takes2, extra, ierror| f(extra, ierror));
        drop(Box::from_raw(state.cast::<State>()));
        code
    }
}

pub unsafe extern "C" fn cancel_fn(state: Reference, mut complete: i32) -> i32 {
    let complete = to(&mut complete);
    // SAFETY: the caller's promise.
    unsafe {
        State::call(state, 2, |f: Takes3, extra, ierror| {
            f(extra, complete, ierror)
        })
    }
}

pub unsafe extern "C" fn dtype_file_extent_fn(
    mut datatype: i32,
    extent: Reference,
    state: Reference,
) -> i32 {
    let datatype = to(&mut datatype);
    // SAFETY: the caller's promise.
    unsafe {
        State::call(state, 2, |f: Takes4, extra, ierror| {
            f(datatype, extent, extra, ierror)
        })
    }
}

/// The callback for the conversion at place `WHICH`, whose count is an `N`.
pub fn conversion<const WHICH: usize, N>(procedure: Reference) -> Reference {
    match procedure == mpi_conversion_fn_null_ as Reference {
        true => null_mut(),
        false => convert::<WHICH, N> as Reference,
    }
}

unsafe extern "C" fn convert<const WHICH: usize, N>(
    user: Reference,
    mut datatype: i32,
    mut count: N,
    file: Reference,
    mut position: i64,
    state: Reference,
) -> i32 {
    let (datatype, count, position) = (to(&mut datatype), to(&mut count), to(&mut position));
    // SAFETY: the caller's promise.
    unsafe {
        State::call(state, WHICH, |f: Takes7, extra, ierror| {
            f(user, datatype, count, file, position, extra, ierror)
        })
    }
}

/// Only its address matters. It is `MPI_CONVERSION_FN_NULL_C` too.
#[unsafe(no_mangle)]
extern "C" fn mpi_conversion_fn_null_() {}
