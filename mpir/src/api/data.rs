//! What can be sent and received into, and what can hold it while an operation is under way.

use std::slice;
use std::sync::Arc;

use super::Plain;
use super::plain::Single;
use crate::datatype;

/// Plain items that can be sent: one item, an array, a slice, a vector or a [`View`](crate::View).
/// It gives a call both the count and the type.
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of plain data",
    note = "derive `mpir::Plain` for a struct of numbers; send anything else with `send_value`"
)]
pub unsafe trait Data: Send + Sync {
    /// The type of each item.
    type Item: Plain;

    #[doc(hidden)]
    fn region(&self) -> Region<'_>;
}

/// [`Data`] that can be received into. A vector keeps its length.
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be received into",
    note = "derive `mpir::Plain` for a struct of numbers; receive anything else with `recv_value`"
)]
pub unsafe trait DataMut: Data {
    #[doc(hidden)]
    fn region_mut(&mut self) -> Region<'_>;
}

/// [`Data`] whose items lie end to end, so that a collective can cut or combine them: all but a view.
///
/// # Safety
/// Only this crate implements it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not plain items that lie end to end")]
pub unsafe trait Items: DataMut {
    #[doc(hidden)]
    fn items(&self) -> &[Self::Item];

    #[doc(hidden)]
    fn items_mut(&mut self) -> &mut [Self::Item];
}

/// What a nonblocking operation can take to read: a `Vec`, a `Box` or an `Arc`, and within a scope
/// also a reference or a view. The operation's [`Request`](crate::Request) gives it back.
///
/// # Safety
/// Only this crate implements it. The items stay in place when the value moves.
#[diagnostic::on_unimplemented(
    message = "a nonblocking operation cannot hold a `{Self}`",
    note = "give it a `Vec` or a `Box` of plain data, or within a scope a reference"
)]
pub unsafe trait Buffer: Send {
    /// What it holds.
    type Data: Data + ?Sized;

    #[doc(hidden)]
    fn data(&self) -> &Self::Data;
}

/// A [`Buffer`] that can be received into: a `Vec`, a `Box`, a `&mut` or a [`ViewMut`](crate::ViewMut).
///
/// # Safety
/// Only this crate implements it.
pub unsafe trait BufferMut: Buffer<Data: DataMut> {
    #[doc(hidden)]
    fn data_mut(&mut self) -> &mut Self::Data;
}

/// The engine's description of some data. Whoever passes it on keeps the data borrowed meanwhile.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(super) buffer: datatype::Buffer<'a>,
    /// The number of items.
    pub(super) len: usize,
}

impl Region<'_> {
    #[inline(always)]
    fn of<T: Plain>(start: *const T, len: usize) -> Self {
        // SAFETY: the callers have a slice of these items.
        let buffer = unsafe { T::shape().buffer(start, len) };
        Self { buffer, len }
    }
}

macro_rules! items {
    ($([$($generics:tt)*] $data:ty, |$this:ident| $items:expr, $items_mut:expr;)*) => {$(
        // SAFETY: the region is the slice.
        unsafe impl<$($generics)*> Data for $data {
            type Item = T;

            #[inline(always)]
            fn region(&self) -> Region<'_> {
                Region::of(self.items().as_ptr(), self.items().len())
            }
        }

        // SAFETY: as above, and any bytes make a plain item.
        unsafe impl<$($generics)*> DataMut for $data {
            #[inline(always)]
            fn region_mut(&mut self) -> Region<'_> {
                let items = self.items_mut();
                Region::of(items.as_mut_ptr(), items.len())
            }
        }

        // SAFETY: as above.
        unsafe impl<$($generics)*> Items for $data {
            #[inline(always)]
            fn items(&self) -> &[T] {
                let $this = self;
                $items
            }

            #[inline(always)]
            fn items_mut(&mut self) -> &mut [T] {
                let $this = self;
                $items_mut
            }
        }
    )*};
}

items! {
    [T: Single] T, |item| slice::from_ref(item), slice::from_mut(item);
    [T: Plain] [T], |items| items, items;
    [T: Plain, const N: usize] [T; N], |items| items, items;
    [T: Plain] Vec<T>, |items| items, items;
    [T: Plain] Box<[T]>, |items| items, items;
}

/// Pointers of the standard library, whose targets stay in place.
macro_rules! pointers {
    ($([$($generics:tt)*] $pointer:ty => $data:ty $(, $writable:ident)?;)*) => {$(
        // SAFETY: the items lie behind the pointer.
        unsafe impl<$($generics)*> Buffer for $pointer {
            type Data = $data;

            #[inline(always)]
            fn data(&self) -> &$data {
                self
            }
        }

        pointers!(@ [$($generics)*] $pointer => $data $(, $writable)?);
    )*};
    (@ [$($generics:tt)*] $pointer:ty => $data:ty) => {};
    (@ [$($generics:tt)*] $pointer:ty => $data:ty, writable) => {
        // SAFETY: as for `Buffer`, and the pointer is the only way to them.
        unsafe impl<$($generics)*> BufferMut for $pointer where $data: DataMut {
            #[inline(always)]
            fn data_mut(&mut self) -> &mut $data {
                self
            }
        }
    };
}

pointers! {
    [D: Data + ?Sized] &D => D;
    [D: Data + ?Sized] Arc<D> => D;
    [D: Data + ?Sized] &mut D => D, writable;
    [D: Data + ?Sized] Box<D> => D, writable;
    [T: Plain] Vec<T> => [T], writable;
}
