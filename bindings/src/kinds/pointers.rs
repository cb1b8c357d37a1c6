//! Kinds that point to the caller's variables and arrays.

use std::marker::PhantomData;

use mpir::{Result, ensure};

use super::{Argument, FromC, ToC};
use crate::abi::{self, Word};

/// A variable that the call sets.
pub struct Out<T>(Elements<T>);

/// A variable that the call reads, and may set.
pub type InOut<T> = Out<T>;

/// An array that the call reads. Its length is the body's to know.
pub type Array<T> = Elements<T>;
/// An array that the call fills.
pub type OutArray<T> = Elements<T>;
/// An array that the call reads, and may change.
pub type InOutArray<T> = Elements<T>;

/// The caller's integers or handles, whichever width they have in the form that was called.
pub struct Elements<T> {
    address: Word,
    argument: &'static Argument,
    kind: PhantomData<T>,
}

/// An argument that matters only at some ranks or in some cases, and is checked on use.
pub struct Later<T: Deferred>(pub(super) T::Unchecked);

/// What a [`Later`] keeps of a kind.
pub trait Deferred {
    type Unchecked;
}

impl<T> Out<T> {
    /// The parameter's name.
    pub fn name(&self) -> &'static str {
        self.0.argument.name
    }

    /// The variable, as an array of one.
    #[inline(always)]
    pub fn as_array(&self) -> &Elements<T> {
        &self.0
    }

    /// Stores a word that fits.
    #[inline(always)]
    pub fn set_word(&self, word: Word) {
        self.0.set_word(0, word);
    }
}

impl<T: FromC> Out<T> {
    /// The variable's value, checked.
    #[inline(always)]
    pub fn get(&self) -> Result<T> {
        self.0.get(0)
    }
}

impl<T: ToC> Out<T> {
    /// Stores the value, or fails if the variable is too narrow for it.
    #[inline]
    pub fn set(&self, value: T) -> Result<()> {
        self.0.set(0, value)
    }
}

impl Out<usize> {
    /// Stores the number, or `MPI_UNDEFINED` if there is none or the variable is too narrow.
    #[inline]
    pub fn set_or_undefined(&self, number: Option<usize>) -> Result<()> {
        let word = number.and_then(|number| Word::try_from(number).ok());
        let word = word.filter(|&word| self.0.fits(word));
        self.set_word(word.unwrap_or(abi::UNDEFINED as Word));
        Ok(())
    }
}

impl<T> Elements<T> {
    /// Fails if `len` elements are needed and the address is null.
    #[inline(always)]
    pub fn require(&self, len: usize) -> Result<()> {
        if self.address == 0 && len > 0 {
            return Err(self.argument.null());
        }
        Ok(())
    }

    /// Whether the caller gave no array.
    pub fn is_null(&self) -> bool {
        self.address == 0
    }

    /// Whether its elements are 64 bits wide.
    pub fn is_wide(&self) -> bool {
        self.argument.width == 8
    }

    /// An element as C has it. The body has called [`Elements::require`].
    #[inline(always)]
    pub fn word(&self, index: usize) -> Word {
        // SAFETY: the program promises an array as long as the standard says, of this width.
        unsafe {
            match self.argument.width {
                4 => (self.address as *const i32).add(index).read() as Word,
                _ => (self.address as *const Word).add(index).read(),
            }
        }
    }

    /// Stores a word that fits. The body has called [`Elements::require`].
    #[inline(always)]
    pub fn set_word(&self, index: usize, word: Word) {
        // SAFETY: as in `word`.
        unsafe {
            match self.argument.width {
                4 => (self.address as *mut i32).add(index).write(word as i32),
                _ => (self.address as *mut Word).add(index).write(word),
            }
        }
    }

    #[inline]
    fn fits(&self, word: Word) -> bool {
        self.is_wide() || i32::try_from(word).is_ok()
    }
}

impl<T: FromC> Elements<T> {
    /// The first `len` elements, checked.
    pub fn read<C: FromIterator<T>>(&self, len: usize) -> Result<C> {
        (0..len).map(|index| self.at(index)).collect()
    }

    /// One element, checked.
    #[inline(always)]
    pub fn at(&self, index: usize) -> Result<T> {
        self.require(1)?;
        let element = self.get(index);
        element.map_err(|error| self.argument.at(index, &error))
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Result<T> {
        // SAFETY: the element is part of an argument of the running call.
        unsafe { T::from_c(self.word(index), self.argument) }
    }
}

impl<T: ToC> Elements<T> {
    /// Stores the values from the start of the array.
    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        values.into_iter().enumerate().try_for_each(|(i, value)| {
            self.require(1)?;
            self.set(i, value)
        })
    }

    /// As `write`, but fails if there are more values than `room`.
    pub fn write_all(&self, values: &[T], room: usize) -> Result<()>
    where
        T: Clone,
    {
        let (name, len) = (self.argument.name, values.len());
        ensure!(len <= room, Arg, "{name} has room for {room}, not {len}");
        self.write(values.iter().cloned())
    }

    #[inline]
    fn set(&self, index: usize, value: T) -> Result<()> {
        let (word, name) = (value.to_c()?, self.argument.name);
        ensure!(
            self.fits(word),
            ValueTooLarge,
            "{name} would be {word}, which no int holds"
        );
        self.set_word(index, word);
        Ok(())
    }
}

impl<T> FromC for Elements<T> {
    #[inline(always)]
    unsafe fn from_c(address: Word, argument: &'static Argument) -> Result<Self> {
        Ok(Self {
            address,
            argument,
            kind: PhantomData,
        })
    }
}

impl<T> FromC for Out<T> {
    #[inline(always)]
    unsafe fn from_c(address: Word, argument: &'static Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        let variable = unsafe { Elements::from_c(address, argument) }?;
        variable.require(1)?;
        Ok(Self(variable))
    }

    #[inline(always)]
    unsafe fn quickly(address: Word, argument: &'static Argument) -> Option<Self> {
        // SAFETY: the caller's promise.
        let variable = unsafe { Elements::quickly(address, argument) };
        variable.filter(|_| address != 0).map(Self)
    }
}

/// A null pointer is `None`.
impl<T> FromC for Option<Out<T>> {
    unsafe fn from_c(address: Word, argument: &'static Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        let variable = (address != 0).then(|| unsafe { Out::from_c(address, argument) });
        variable.transpose()
    }
}

impl<T: FromC> Deferred for T {
    type Unchecked = (Word, &'static Argument);
}

impl<T: FromC> FromC for Later<T> {
    #[inline(always)]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        Ok(Self((word, argument)))
    }
}

impl<T: FromC> Later<T> {
    /// The value, checked.
    pub fn get(&self) -> Result<T> {
        // SAFETY: the word is an argument of the running call.
        unsafe { T::from_c(self.0.0, self.0.1) }
    }
}

/// The caller's function, of the pointer type `F`.
pub struct Callback<F>(Word, &'static Argument, PhantomData<F>);

impl<F: Copy> Callback<F> {
    /// The function, or `None` for a null pointer.
    pub fn optional(&self) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<Word>()) };
        // SAFETY: `F` is the function pointer type that `mpi.h` gives this parameter.
        (self.0 != 0).then(|| unsafe { std::mem::transmute_copy(&self.0) })
    }

    /// The function, which must not be null.
    pub fn required(&self) -> Result<F> {
        self.optional().ok_or_else(|| self.1.null())
    }

    /// Its address, to compare with the ABI's sentinels.
    pub fn address(&self) -> Word {
        self.0
    }
}

impl<F> FromC for Callback<F> {
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        Ok(Self(word, argument, PhantomData))
    }
}
