//! Kinds that are the caller's buffers.

use std::slice;

use mpir::collective::Blocks;
use mpir::datatype::{Buffer, Datatype};
use mpir::{Result, ensure, error};

use super::{Argument, Array, Count, Deferred, FromC, Later};
use crate::abi::{self, Word};

/// Three parameters in C: a `const void *`, a count and a committed datatype.
pub type SendData = Buffer<'static>;
/// Three parameters in C: a `void *`, a count and a committed datatype.
pub type RecvData = Buffer<'static>;

/// A `const void *` whose count and type are elsewhere among the parameters.
pub type Input = Address;
/// A `void *` whose count and type are elsewhere among the parameters.
pub type Output = Address;

/// The start of a buffer.
#[derive(Clone, Copy)]
pub struct Address {
    word: Word,
    argument: &'static Argument,
}

/// A kind that is three parameters in C.
pub trait FromTriple: Sized {
    /// Checks an address, a count and a datatype.
    ///
    /// # Safety
    /// As for [`FromC::from_c`].
    unsafe fn from_triple(words: [Word; 3], arguments: &'static [Argument; 3]) -> Result<Self>;

    /// See [`FromC::quickly`].
    ///
    /// # Safety
    /// As for [`FromC::from_c`].
    #[inline(always)]
    unsafe fn quickly(words: [Word; 3], arguments: &'static [Argument; 3]) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_triple(words, arguments) }.ok()
    }
}

/// No data lies below this address, so `MPI_BOTTOM` needs displacements above it.
const FIRST_PAGE: isize = 4096;

/// Keeps an error in `outcome`, so that blocks need not be gathered twice.
#[inline(always)]
fn noting<T>(result: Result<T>, outcome: &mut Result<()>) -> Option<T> {
    result.map_err(|error| *outcome = Err(error)).ok()
}

impl Address {
    /// Whether it is `MPI_IN_PLACE`.
    #[inline]
    pub fn is_in_place(self) -> bool {
        self.word == abi::IN_PLACE
    }

    /// The address itself, unchecked.
    #[inline]
    pub fn pointer(self) -> *mut u8 {
        self.word as *mut u8
    }

    /// `count` items of `datatype` from here.
    #[inline(always)]
    pub fn items(self, count: usize, datatype: &Datatype) -> Result<Buffer<'_>> {
        if !self.is_usual(count, datatype) {
            self.check_unusual(count, datatype)?;
        }
        // SAFETY: the program promises the memory until the operation completes.
        Ok(unsafe { Buffer::new(self.pointer(), count, datatype) })
    }

    /// As [`Address::items`], but `MPI_IN_PLACE` is `None`.
    #[inline(always)]
    pub fn items_or_in_place(
        self,
        count: usize,
        datatype: &Datatype,
    ) -> Result<Option<Buffer<'_>>> {
        let items = (!self.is_in_place()).then(|| self.items(count, datatype));
        items.transpose()
    }

    /// `len` blocks of one type, at displacements that count its extents.
    #[inline(always)]
    pub fn varying(
        self,
        len: usize,
        counts: &Array<Count>,
        displacements: &Array<isize>,
        datatype: &Datatype,
    ) -> Result<Blocks> {
        // SAFETY: the program promises each block until the operation completes.
        unsafe {
            Blocks::try_varying(
                self.pointer(),
                datatype,
                len,
                #[inline(always)]
                |index| {
                    let (count, displacement) = (counts.at(index)?, displacements.at(index)?);
                    let offset = displacement.wrapping_mul(datatype.extent());
                    self.block(offset, count, datatype)?;
                    Ok((count, displacement))
                },
            )
        }
    }

    /// `len` blocks, each of its own type, at displacements in bytes. An empty one needs no type.
    #[inline(always)]
    pub fn typed(
        self,
        len: usize,
        counts: &Array<Count>,
        displacements: &Array<isize>,
        datatypes: &Array<&Datatype>,
    ) -> Result<Blocks> {
        let block = |index| match counts.at(index)? {
            0 => Ok(Buffer::empty()),
            count => self.block(displacements.at(index)?, count, datatypes.at(index)?),
        };
        let mut outcome = Ok(());
        let blocks = Blocks::typed((0..len).map_while(|index| noting(block(index), &mut outcome)));
        outcome.map(|()| blocks)
    }

    /// `len` bytes from here, to read.
    pub fn bytes(self, len: usize) -> Result<&'static [u8]> {
        // SAFETY: the program promises that many.
        Ok(unsafe { slice::from_raw_parts(self.start_of(len)?, len) })
    }

    /// `len` bytes from here, to write.
    pub fn bytes_mut(self, len: usize) -> Result<&'static mut [u8]> {
        // SAFETY: the program promises that many, and that no other argument overlaps them.
        Ok(unsafe { slice::from_raw_parts_mut(self.start_of(len)?, len) })
    }

    #[inline(always)]
    fn is_usual(self, count: usize, datatype: &Datatype) -> bool {
        let is_sentinel = self.word == abi::BOTTOM || self.word == abi::IN_PLACE;
        // With both below 2^31 their product fits, and for an `int` that is one comparison.
        let is_small = |number| number <= i32::MAX as usize;
        !is_sentinel && datatype.is_committed() && is_small(count) && is_small(datatype.size())
    }

    #[inline(always)]
    fn block(self, offset: isize, count: usize, datatype: &Datatype) -> Result<Buffer<'_>> {
        let word = self.word.wrapping_add(offset);
        // From a sentinel, only an offset that is itself an address leads anywhere.
        let is_lost = self.is_in_place() || (self.word == 0 && word < FIRST_PAGE);
        if is_lost {
            self.items(count, datatype)?;
        }
        Self { word, ..self }.items(count, datatype)
    }

    fn start_of(self, len: usize) -> Result<*mut u8> {
        let name = self.argument.name;
        match self.word {
            _ if len == 0 => Ok(std::ptr::dangling_mut()),
            0 => Err(error!(Arg, "{name} is a null pointer")),
            abi::IN_PLACE => Err(error!(Buffer, "{name} cannot be MPI_IN_PLACE here")),
            _ => Ok(self.pointer()),
        }
    }

    #[cold]
    #[inline(never)]
    fn check_unusual(self, count: usize, datatype: &Datatype) -> Result<()> {
        let (name, size) = (self.argument.name, datatype.size());
        ensure!(
            datatype.is_committed(),
            Type,
            "the datatype of {name} is not committed"
        );
        let bytes = (count as isize).checked_mul(size as isize);
        let too_large = || error!(Count, "{name} is too large: {count} items of {size} bytes");
        if bytes.ok_or_else(too_large)? > 0 {
            ensure!(
                !self.is_in_place(),
                Buffer,
                "{name} cannot be MPI_IN_PLACE here"
            );
            ensure!(
                self.word != 0 || datatype.true_lb() >= FIRST_PAGE,
                Buffer,
                "{name} is a null pointer, with a count of {count}"
            );
        }
        Ok(())
    }
}

impl Later<Buffer<'static>> {
    /// The buffer, checked.
    #[inline(always)]
    pub fn get(&self) -> Result<Buffer<'static>> {
        // SAFETY: the words are arguments of the running call.
        unsafe { Buffer::from_triple(self.0.0, self.0.1) }
    }

    /// The buffer, or `None` for `MPI_IN_PLACE`, whose count and type are ignored.
    #[inline(always)]
    pub fn or_in_place(&self) -> Result<Option<Buffer<'static>>> {
        let buffer = (self.0.0[0] != abi::IN_PLACE).then(|| self.get());
        buffer.transpose()
    }
}

impl FromC for Address {
    #[inline(always)]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        Ok(Self { word, argument })
    }
}

impl FromTriple for Buffer<'static> {
    #[inline(always)]
    unsafe fn from_triple(words: [Word; 3], arguments: &'static [Argument; 3]) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let count = FromC::from_c(words[1], &arguments[1])?;
            // Programs written for MPICH give an empty message no datatype.
            if count == 0 && words[2] == abi::DATATYPE_NULL {
                return Ok(Buffer::empty());
            }
            let datatype = FromC::from_c(words[2], &arguments[2])?;
            Address::from_c(words[0], &arguments[0])?.items(count, datatype)
        }
    }

    #[inline(always)]
    unsafe fn quickly(words: [Word; 3], arguments: &'static [Argument; 3]) -> Option<Self> {
        // SAFETY: the caller's promise, and the program's of the memory.
        unsafe {
            let address = <Address as FromC>::quickly(words[0], &arguments[0])?;
            let count = FromC::quickly(words[1], &arguments[1])?;
            let datatype = FromC::quickly(words[2], &arguments[2])?;
            match address.is_usual(count, datatype) {
                true => Some(Buffer::new(address.pointer(), count, datatype)),
                false => None,
            }
        }
    }
}

impl Deferred for Buffer<'static> {
    type Unchecked = ([Word; 3], &'static [Argument; 3]);
}

impl FromTriple for Later<Buffer<'static>> {
    #[inline(always)]
    unsafe fn from_triple(words: [Word; 3], arguments: &'static [Argument; 3]) -> Result<Self> {
        Ok(Self((words, arguments)))
    }
}
