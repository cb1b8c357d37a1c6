//! Constants that are addresses. In Fortran they are variables in common blocks, laid out as
//! MPICH's are; all three interfaces use the same ones.

use std::cell::UnsafeCell;
use std::ptr::null_mut;

use crate::{Reference, abi};

/// A buffer as C has it.
#[inline]
pub fn buffer(address: Reference) -> Reference {
    match address {
        _ if address == mpipriv1_.at(0) => abi::BOTTOM as Reference,
        _ if address == mpipriv1_.at(4) => abi::IN_PLACE as Reference,
        _ if address == mpifcmba_.at(0) => abi::BUFFER_AUTOMATIC as Reference,
        _ => address,
    }
}

/// The address of a buffer that has been detached, as Fortran has it.
pub fn detached(address: isize) -> Reference {
    match address {
        abi::BUFFER_AUTOMATIC => mpifcmba_.at(0),
        _ => address as Reference,
    }
}

/// A status, or an array of them, as C has it. The layouts are the same.
#[inline]
pub fn status(address: Reference) -> Reference {
    match address == status_ignore() || address == statuses_ignore() {
        true => abi::STATUS_IGNORE as Reference,
        false => address,
    }
}

/// A spawn's error codes as C has them.
pub fn error_codes(address: Reference) -> Reference {
    match address == mpipriv2_.at(20) {
        true => null_mut(),
        false => address,
    }
}

/// A graph's weights as C has them.
pub fn weights(address: Reference) -> Reference {
    // SAFETY: both are constants.
    unsafe {
        match address {
            _ if address == mpifcmb5_.at(0) => MPI_UNWEIGHTED,
            _ if address == mpifcmb9_.at(0) => MPI_WEIGHTS_EMPTY,
            _ => address,
        }
    }
}

/// Whether this is `MPI_ARGVS_NULL` or `MPI_ARGV_NULL`.
pub fn is_no_arguments(address: Reference) -> bool {
    address == mpiprivc_.at(0) || address == mpiprivc_.at(1)
}

/// A common block. A program's own copy takes its place when the two are loaded.
#[repr(C)]
struct Common<const BYTES: usize>(UnsafeCell<[u8; BYTES]>);

// SAFETY: only its address is used.
unsafe impl<const BYTES: usize> Sync for Common<BYTES> {}

impl<const BYTES: usize> Common<BYTES> {
    #[inline]
    fn at(&self, offset: usize) -> Reference {
        self.0.get().wrapping_byte_add(offset).cast()
    }
}

macro_rules! common_blocks {
    ($($name:ident: $bytes:literal),*) => {
        // In assembly, since a Rust static would be padded to its alignment, and linkers warn of
        // a block with two sizes.
        std::arch::global_asm!($(concat!(".comm ", stringify!($name), ",", $bytes, ",64")),*);
        unsafe extern "C" {
            $(safe static $name: Common<$bytes>;)*
        }
    };
}

common_blocks!(mpipriv1_: 28, mpipriv2_: 24, mpiprivc_: 2, mpifcmb5_: 4, mpifcmb9_: 4, mpifcmba_: 4);

unsafe extern "C" {
    static MPI_UNWEIGHTED: Reference;
    static MPI_WEIGHTS_EMPTY: Reference;
    static mut MPI_F_STATUS_IGNORE: Reference;
    static mut MPI_F_STATUSES_IGNORE: Reference;
    static mut MPI_F08_STATUS_IGNORE: Reference;
    static mut MPI_F08_STATUSES_IGNORE: Reference;
}

#[inline]
fn status_ignore() -> Reference {
    mpipriv1_.at(8)
}

#[inline]
fn statuses_ignore() -> Reference {
    mpipriv2_.at(0)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = tell_c;

extern "C" fn tell_c() {
    // SAFETY: nothing else writes them, and until now C had no Fortran status to compare with them.
    unsafe {
        (MPI_F_STATUS_IGNORE, MPI_F_STATUSES_IGNORE) = (status_ignore(), statuses_ignore());
        (MPI_F08_STATUS_IGNORE, MPI_F08_STATUSES_IGNORE) = (status_ignore(), statuses_ignore());
    }
}
