//! Attributes, whose values are integers in Fortran. `libmpi.so.12` keeps them as such.

use crate::contract::Width;
use crate::numbers::{int, set, to, wide};
use crate::{Reference, abi, c};

/// While it lives, the C call on a key or a copy callback is known to be Fortran's.
pub struct Mark;

/// A value that a call is about to find.
pub struct Wanted {
    found: isize,
    key: i32,
    width: Width,
    _mark: Mark,
}

/// A key as C has it. In MPICH's ABI a predefined one is greater by one in Fortran.
pub fn key(key: i32) -> i32 {
    key - i32::from(is_predefined(key.wrapping_sub(1)))
}

/// A value or an `extra_state`, to pass to C as a pointer.
pub unsafe fn integer(variable: Reference, width: Width) -> Reference {
    // SAFETY: the caller's promise.
    unsafe {
        match width {
            Width::Integer => int(variable) as isize as Reference,
            Width::Address => wide(variable) as Reference,
        }
    }
}

impl Mark {
    pub fn on(token: isize, width: Width) -> Self {
        c::MPIR_Fortran_mark(token, width);
        Self
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        c::MPIR_Fortran_unmark();
    }
}

impl Wanted {
    pub fn new(key: i32, width: Width) -> Self {
        Self {
            found: 0,
            key,
            width,
            _mark: Mark::on(key as isize, width),
        }
    }

    pub fn pointer(&mut self) -> Reference {
        to(&mut self.found)
    }

    /// Gives the program the value that was found. C finds the address of a predefined one.
    pub unsafe fn deliver(self, variable: Reference) {
        // SAFETY: the caller's promise, and C's of the address.
        unsafe {
            let value = match self.key {
                abi::WIN_SIZE => wide(self.found as Reference),
                key if is_predefined(key) && key != abi::WIN_BASE => {
                    int(self.found as Reference) as isize
                }
                _ => self.found,
            };
            match self.width {
                Width::Integer => set(variable, value as i32),
                Width::Address => set(variable, value),
            }
        }
    }
}

fn is_predefined(key: i32) -> bool {
    abi::KEYS.contains(&key)
}

/// `MPI_COMM_DUP_FN` and its like.
unsafe fn duplicate<T: Copy>(old: Reference, new: Reference, flag: Reference, ierror: Reference) {
    // SAFETY: the caller's promise.
    unsafe {
        set(new, *old.cast::<T>());
        set(flag, 1);
        set(ierror, abi::SUCCESS);
    }
}

macro_rules! predefined_callbacks {
    ($($value:ty: $dup:ident $null_copy:ident $null_delete:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $dup(
            _: Reference, _: Reference, _: Reference,
            old: Reference, new: Reference, flag: Reference, ierror: Reference,
        ) {
            // SAFETY: the caller's promise.
            unsafe { duplicate::<$value>(old, new, flag, ierror) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $null_copy(
            _: Reference, _: Reference, _: Reference, _: Reference, _: Reference,
            flag: &mut i32, ierror: &mut i32,
        ) {
            (*flag, *ierror) = (0, abi::SUCCESS);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $null_delete(
            _: Reference, _: Reference, _: Reference, _: Reference, ierror: &mut i32,
        ) {
            *ierror = abi::SUCCESS;
        }
    )*};
}

predefined_callbacks!(
    i32: mpi_dup_fn_ mpi_null_copy_fn_ mpi_null_delete_fn_,
    isize: mpi_comm_dup_fn_ mpi_comm_null_copy_fn_ mpi_comm_null_delete_fn_,
    isize: mpi_type_dup_fn_ mpi_type_null_copy_fn_ mpi_type_null_delete_fn_,
    isize: mpi_win_dup_fn_ mpi_win_null_copy_fn_ mpi_win_null_delete_fn_
);
