//! The types of the `MPIR_Fortran_` functions. Both libraries compile this file.

use std::ffi::{c_char, c_void};

/// A program's call, for its errors.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Site {
    /// The name of the C function, which lasts for ever.
    pub name: *const c_char,
    /// The handle of the call's communicator, window or file, or 0.
    pub owner: i32,
}

/// The kind of integer that an attribute's value is.
#[repr(C)]
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "only the Fortran library makes one")]
pub enum Width {
    /// `INTEGER`, in the calls of MPI-1.
    Integer,
    /// `INTEGER(KIND=MPI_ADDRESS_KIND)`.
    Address,
}

/// One dimension of an array section.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub stride: isize,
}

/// Fortran's limit.
pub const MAX_RANK: usize = 15;

/// Where the bytes of an array section are: a run of them at each point of a grid. MPI sees a
/// section as if its runs had been moved together.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub run: usize,
    pub rank: usize,
    /// The first varies fastest.
    pub axes: [Axis; MAX_RANK],
}

/// Contiguous copies of sections, which an operation works on in their place.
#[repr(C)]
pub struct Copies {
    pub state: *mut c_void,
    /// Fills the copies from the sections.
    pub fill: unsafe extern "C" fn(*mut c_void),
    /// Stores in the sections what the operation changed.
    pub store: unsafe extern "C" fn(*mut c_void),
    pub free: unsafe extern "C" fn(*mut c_void),
}

impl Shape {
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// The bytes in all runs.
    pub fn size(&self) -> usize {
        self.run * self.axes().iter().map(|axis| axis.len).product::<usize>()
    }
}
