//! Attributes as Fortran has them: integers, with callbacks that take everything by reference.

use std::cell::Cell;
use std::sync::Arc;

use mpir::attribute::Value;

use super::contract::Width;
use crate::abi::Word;
use crate::calls::attribute::{Attributed, CopyFunction, DeleteFunction};
use crate::prelude::*;

thread_local! {
    /// See [`super::MPIR_Fortran_mark`].
    pub(super) static MARK: Cell<Option<(Word, Width)>> = const { Cell::new(None) };
}

/// The kind of integer, if the running call on `token` is Fortran's. Only the first to ask is told,
/// since a callback may call again from C.
pub fn caller(token: Word) -> Option<Width> {
    let (_, width) = MARK.get().filter(|mark| mark.0 == token)?;
    MARK.set(None);
    Some(width)
}

impl Width {
    /// An integer of this kind, as an attribute keeps it.
    pub fn value(self, integer: isize) -> Value {
        match self {
            Self::Integer => Value::Int(Arc::new(integer as i32)),
            Self::Address => Value::Wide(Arc::new(integer)),
        }
    }
}

/// Makes a key whose callbacks are Fortran's procedures, though they came with C's types.
/// On a little-endian machine the address of an `isize` serves for either kind of integer.
pub fn create_keyval<O: Attributed>(
    width: Width,
    copy: CopyFunction,
    delete: DeleteFunction,
    state: isize,
) -> Result<i32> {
    type Int = *mut i32;
    type Wide = *mut isize;
    type Copy = unsafe extern "C" fn(Int, Int, Wide, Wide, Wide, Int, Int);
    type Delete = unsafe extern "C" fn(Int, Int, Wide, Wide, Int);
    // SAFETY: a marked call passes procedures with these signatures.
    let (copy, delete) = unsafe {
        (
            std::mem::transmute::<CopyFunction, Copy>(copy),
            std::mem::transmute::<DeleteFunction, Delete>(delete),
        )
    };
    O::keyvals().create(
        move |object, mut key, value| {
            let (mut state, mut old) = (state, value.integer());
            let (mut new, mut flag, mut code) = (0, 0, abi::SUCCESS);
            // SAFETY: as above.
            handle::lend(object, |mut it| unsafe {
                copy(
                    &mut it, &mut key, &mut state, &mut old, &mut new, &mut flag, &mut code,
                )
            })?;
            succeeded(code)?;
            let new = width.value(new);
            // A plain copy stays what it was, also in C's eyes.
            let is_same = new == width.value(value.integer());
            Ok((flag != 0).then(|| if is_same { value.clone() } else { new }))
        },
        move |object, mut key, value| {
            let (mut state, mut old, mut code) = (state, value.integer(), abi::SUCCESS);
            // SAFETY: as above.
            handle::lend(object, |mut it| unsafe {
                delete(&mut it, &mut key, &mut old, &mut state, &mut code)
            })?;
            succeeded(code)
        },
    )
}
