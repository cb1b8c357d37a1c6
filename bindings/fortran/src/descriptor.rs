//! The descriptors by which `mpi_f08` passes buffers, and the sections that they describe.
//!
//! Blocking calls have the standard's specific names, which are not `BIND(C)`, and so get
//! gfortran's own descriptor. For such a call gfortran replaces some sections, such as `a(:)%x`, by
//! a temporary. A call that keeps the address is therefore `BIND(C)`, and gets the section itself.

use std::ptr::copy_nonoverlapping;

use crate::Reference;
use crate::contract::{Axis, MAX_RANK, Shape};

/// The fixed part of a descriptor, which `rank` dimensions follow.
pub trait Descriptor: Sized {
    /// The first element, its length in bytes, and the rank.
    fn head(&self) -> (Reference, usize, usize);

    /// The length of a dimension, and its stride in bytes. That of an assumed size is negative.
    fn dimension(&self, numbers: [isize; 3]) -> (isize, isize);
}

/// gfortran's, since version 8.
#[repr(C)]
pub struct Native {
    base: Reference,
    offset: isize,
    pub element_len: usize,
    version: i32,
    rank: u8,
    kind: i8,
    attribute: i16,
    span: isize,
}

/// `CFI_cdesc_t`, as gfortran's `ISO_Fortran_binding.h` lays it out.
#[repr(C)]
pub struct Interoperable {
    base: Reference,
    element_len: usize,
    version: i32,
    rank: u8,
    attribute: i8,
    kind: i16,
}

/// An array whose elements are not all side by side.
pub struct Section {
    pub base: Reference,
    pub element_len: usize,
    pub shape: Shape,
}

impl Descriptor for Native {
    #[inline]
    fn head(&self) -> (Reference, usize, usize) {
        (self.base, self.element_len, self.rank.into())
    }

    #[inline]
    fn dimension(&self, [stride, lower, upper]: [isize; 3]) -> (isize, isize) {
        // The span counts only for a dummy that is a pointer.
        (upper - lower + 1, stride * self.element_len as isize)
    }
}

impl Descriptor for Interoperable {
    #[inline]
    fn head(&self) -> (Reference, usize, usize) {
        (self.base, self.element_len, self.rank.into())
    }

    #[inline]
    fn dimension(&self, [_, len, stride]: [isize; 3]) -> (isize, isize) {
        (len, stride)
    }
}

/// The address of the first element.
#[inline]
pub unsafe fn base<D: Descriptor>(descriptor: *const D) -> Reference {
    // SAFETY: the caller's promise.
    unsafe { (*descriptor).head().0 }
}

/// A quick test that passes nearly all contiguous arrays, and no others.
#[inline]
pub unsafe fn is_plain<D: Descriptor>(descriptor: *const D) -> bool {
    // SAFETY: the caller's promise.
    let mut run = unsafe { (*descriptor).head().1 } as isize;
    // SAFETY: the caller's promise.
    unsafe { dimensions(descriptor) }.all(|(len, stride)| {
        let follows = stride == run;
        run = run.wrapping_mul(len);
        follows
    })
}

impl Section {
    /// `None` if the array is contiguous.
    pub unsafe fn of<D: Descriptor>(descriptor: *const D) -> Option<Self> {
        // SAFETY: the caller's promise.
        let ((base, element_len, _), dimensions) =
            unsafe { ((*descriptor).head(), dimensions(descriptor)) };
        let mut shape = Shape {
            run: element_len,
            rank: 0,
            axes: [Axis { len: 0, stride: 0 }; MAX_RANK],
        };
        for (len, stride) in dimensions.filter(|&(len, _)| len != 1) {
            // An empty array is contiguous, and so is one of assumed size.
            let len = usize::try_from(len).ok().filter(|&len| len > 0)?;
            match shape.axes[..shape.rank].last_mut() {
                None if stride == shape.run as isize => shape.run *= len,
                Some(last) if stride == last.stride * last.len as isize => last.len *= len,
                _ => {
                    shape.axes[shape.rank] = Axis { len, stride };
                    shape.rank += 1;
                }
            }
        }
        (shape.rank > 0 && element_len > 0).then_some(Self {
            base,
            element_len,
            shape,
        })
    }

    /// Copies the section to `packed`, which has room for it.
    pub unsafe fn gather(&self, packed: *mut u8) {
        // SAFETY: the caller's promise.
        self.each_run(|run, at, len| unsafe { copy_nonoverlapping(run, packed.add(at), len) });
    }

    /// The reverse of [`Section::gather`].
    pub unsafe fn scatter(&self, packed: *const u8) {
        // SAFETY: the caller's promise.
        self.each_run(|run, at, len| unsafe { copy_nonoverlapping(packed.add(at), run, len) });
    }

    /// Calls `visit` with each run's address, its place among the packed bytes, and its length.
    #[inline(always)]
    pub fn each_run(&self, mut visit: impl FnMut(*mut u8, usize, usize)) {
        let (inner, outer) = (self.shape.axes[0], &self.shape.axes()[1..]);
        let (mut row, mut indices) = (self.base.cast::<u8>(), [0; MAX_RANK]);
        let run = self.shape.run;
        for start in (0..self.shape.size()).step_by(run * inner.len) {
            // With a constant length a copy is one move.
            match run {
                4 => along(row, inner, start, 4, &mut visit),
                8 => along(row, inner, start, 8, &mut visit),
                _ => along(row, inner, start, run, &mut visit),
            }
            for (index, axis) in indices.iter_mut().zip(outer) {
                *index = (*index + 1) % axis.len;
                if *index > 0 {
                    row = row.wrapping_offset(axis.stride);
                    break;
                }
                row = row.wrapping_offset(axis.stride * (1 - axis.len as isize));
            }
        }
    }
}

#[inline(always)]
fn along(
    row: *mut u8,
    axis: Axis,
    start: usize,
    run: usize,
    visit: &mut impl FnMut(*mut u8, usize, usize),
) {
    for step in 0..axis.len {
        visit(
            row.wrapping_offset(step as isize * axis.stride),
            start + step * run,
            run,
        );
    }
}

#[inline]
unsafe fn dimensions<D: Descriptor>(descriptor: *const D) -> impl Iterator<Item = (isize, isize)> {
    // SAFETY: the caller's promise.
    unsafe {
        let (rank, numbers) = (
            (*descriptor).head().2,
            descriptor.add(1).cast::<[isize; 3]>(),
        );
        (0..rank).map(move |index| (*descriptor).dimension(*numbers.add(index)))
    }
}
