//! Strings, which in Fortran have a length and are padded with blanks.

use std::ptr::null_mut;
use std::slice;

use crate::numbers::{int, set, to};
use crate::{Reference, abi, c, sentinel};

/// A string for C to read.
pub struct Input(Vec<u8>);

/// Room for a string that C writes.
pub struct Output(Vec<u8>);

/// The length of the room for a string, then of the string. C's counts the final NUL.
pub struct Length(i32);

/// Strings for C to read through an array that ends in a null pointer, or no array at all.
#[derive(Default)]
pub struct List {
    pointers: Vec<Reference>,
    _strings: Vec<Input>,
    _lists: Vec<List>,
}

/// An array of strings as Fortran passes it.
#[derive(Clone, Copy)]
pub struct Array {
    pub start: Reference,
    /// The length of each.
    pub len: usize,
}

impl Input {
    /// Without blanks at either end.
    pub unsafe fn trimmed(start: Reference, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let mut text = unsafe { Self::verbatim(start, len) };
        let blanks = text.0.iter().take_while(|&&byte| byte == b' ').count();
        text.0.drain(..blanks);
        text
    }

    /// Without its padding, for a name in which leading blanks count.
    pub unsafe fn verbatim(start: Reference, len: usize) -> Self {
        // SAFETY: the caller's promise.
        let text = unsafe { bytes(start, len) };
        let last = text.iter().rposition(|&byte| byte != b' ');
        Self([&text[..last.map_or(0, |last| last + 1)], b"\0"].concat())
    }

    pub fn pointer(&self) -> Reference {
        self.0.as_ptr() as Reference
    }
}

impl Output {
    /// Room for the longest string that any call gives. It holds no NUL until C writes.
    pub fn new() -> Self {
        Self(vec![b' '; abi::MAX_LIBRARY_VERSION_STRING as usize])
    }

    pub fn pointer(&mut self) -> Reference {
        self.0.as_mut_ptr().cast()
    }

    /// Gives the program as much of the string as fits, if there is one.
    pub unsafe fn deliver(self, start: Reference, len: usize) {
        let found = self.0.iter().position(|&byte| byte == 0);
        if let Some(found) = found.filter(|_| len > 0) {
            // SAFETY: the caller's promise.
            let room = unsafe { slice::from_raw_parts_mut(start.cast::<u8>(), len) };
            let (text, padding) = room.split_at_mut(found.min(len));
            text.copy_from_slice(&self.0[..text.len()]);
            padding.fill(b' ');
        }
    }
}

impl Length {
    pub unsafe fn new(variable: Reference) -> Self {
        // SAFETY: the caller's promise.
        let len = unsafe { int(variable) };
        Self(len.saturating_add((len > 0).into()))
    }

    pub fn pointer(&mut self) -> Reference {
        to(&mut self.0)
    }

    pub unsafe fn deliver(self, variable: Reference) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.0 != Self::new(variable).0 {
                set(variable, self.0 - 1);
            }
        }
    }
}

impl List {
    /// `count` commands.
    pub unsafe fn commands(array: Array, count: usize) -> Self {
        // SAFETY: the caller's promise.
        Self::of((0..count).map(|index| unsafe { array.at(index) }))
    }

    /// One program's arguments.
    pub unsafe fn arguments(array: Array) -> Self {
        match sentinel::is_no_arguments(array.start) {
            true => Self::default(),
            // SAFETY: the caller's promise.
            false => unsafe { Self::row(array, 0, 1) },
        }
    }

    /// The arguments of `count` programs, each a row of the array.
    pub unsafe fn argument_rows(array: Array, count: usize) -> Self {
        if sentinel::is_no_arguments(array.start) {
            return Self::default();
        }
        // SAFETY: the caller's promise.
        let rows = (0..count).map(|row| unsafe { Self::row(array, row, count) });
        let rows: Vec<_> = rows.collect();
        Self {
            pointers: rows.iter().map(Self::pointer).collect(),
            _strings: Vec::new(),
            _lists: rows,
        }
    }

    pub fn pointer(&self) -> Reference {
        match self.pointers.is_empty() {
            true => null_mut(),
            false => self.pointers.as_ptr() as Reference,
        }
    }

    /// A row ends at its first blank string.
    unsafe fn row(array: Array, row: usize, rows: usize) -> Self {
        // SAFETY: the caller's promise.
        let strings = (row..).step_by(rows).map(|at| unsafe { array.at(at) });
        Self::of(strings.take_while(|string| string.0 != b"\0"))
    }

    fn of(strings: impl Iterator<Item = Input>) -> Self {
        let strings: Vec<_> = strings.collect();
        let pointers = strings.iter().map(Input::pointer).chain([null_mut()]);
        Self {
            pointers: pointers.collect(),
            _strings: strings,
            _lists: Vec::new(),
        }
    }
}

impl Array {
    unsafe fn at(self, index: usize) -> Input {
        // SAFETY: the caller's promise.
        unsafe { Input::trimmed(self.start.byte_add(index * self.len), self.len) }
    }
}

/// `read()` at the root of a spawn. Elsewhere the arrays may hold anything, and need not end.
pub unsafe fn at_root(root: i32, comm: i32, read: impl FnOnce() -> List) -> List {
    // SAFETY: the caller's promise.
    match unsafe { c::MPIR_Fortran_has_rank(comm, root) } {
        true => read(),
        false => List::default(),
    }
}

unsafe fn bytes<'call>(start: Reference, len: usize) -> &'call [u8] {
    match len {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { slice::from_raw_parts(start.cast(), len) },
    }
}
