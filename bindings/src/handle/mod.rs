//! Handles: the integers by which a C program names objects.

mod errhandler;
mod objects;
mod pool;
mod request;

use std::ops::Deref;

use mpir::{Error, ErrorClass, Result, error};

pub use self::errhandler::{CODE_LEFT, Errhandler, Handled, HandlerFunction};
pub(crate) use self::objects::facts;
pub use self::objects::{Hints, Info};
pub use self::pool::Pool;
pub use self::request::Lent;
#[cfg(not(standard_abi))]
pub use self::request::handle_of;
use crate::abi::Word;
use crate::kinds::{Argument, FromC, InOut, ToC};

/// A handle as a callback takes it.
#[cfg(not(standard_abi))]
pub type RawHandle = i32;
/// A handle as a callback takes it.
#[cfg(standard_abi)]
pub type RawHandle = Word;

/// A kind of object that has handles.
pub trait Object: Sized + Send + Sync + 'static {
    /// What messages call it.
    const NOUN: &str;
    /// The class of the error for a bad handle.
    const CLASS: ErrorClass;
    /// The null handle, and its name.
    const NULL: (Word, &str);

    /// Where the objects of this kind are.
    fn pool() -> &'static Pool<Self>;

    /// A number that all clones of this object share, and no other living object has.
    fn id(&self) -> usize;

    /// Makes sure that the pool holds the predefined objects.
    fn predefine() {}

    /// Why a predefined handle may name nothing now.
    fn excuse() -> Option<&'static str> {
        None
    }
}

/// An object together with the handle that named it.
pub struct Handle<T: 'static> {
    word: Word,
    object: &'static T,
}

/// Runs `visit` with a handle for `object`, even if the program has freed its own.
pub fn lend<T: Object + Clone, R>(object: &T, visit: impl FnOnce(RawHandle) -> R) -> Result<R> {
    let result = visit(object.clone().to_c()? as RawHandle);
    T::pool().release(object.id());
    Ok(result)
}

/// Gives a predefined handle its object.
pub fn define<T: Object>(handle: Word, object: T) {
    T::pool().define(handle as i32, object.id(), object);
}

/// The object that a handle names, if any.
///
/// # Safety
/// The program must not free the handle until the object's last use.
pub unsafe fn find<T: Object>(word: Word) -> Option<&'static T> {
    let handle = i32::try_from(word).ok()?;
    // SAFETY: the caller's promise.
    unsafe {
        T::pool().get(handle).or_else(|| {
            T::predefine();
            T::pool().get(handle)
        })
    }
}

impl<T: Object> Handle<T> {
    /// The handle as C has it.
    pub fn word(&self) -> Word {
        self.word
    }

    /// Whether freeing this handle leaves the program no other for the object.
    pub fn is_last(&self) -> bool {
        T::pool().is_last_use(self.id())
    }
}

impl<T: Object> InOut<Handle<T>> {
    /// The handle, which must not be predefined, for a call that frees it.
    pub fn freeable(&self) -> Result<Handle<T>> {
        let handle = self.get()?;
        if !pool::is_dynamic(handle.word as i32) {
            let (name, noun, word) = (self.name(), T::NOUN, handle.word as u32);
            let message = format!("{name} is {word:#x}, a predefined {noun}, and cannot be freed");
            return Err(Error::new(T::CLASS, message));
        }
        Ok(handle)
    }

    /// Frees the handle, which must not be predefined, and sets the program's variable to null.
    pub fn free(self) -> Result<()> {
        self.freeable()?;
        self.release()
    }

    /// As `free`, for a kind whose predefined handles calls hand out as they do any other.
    pub fn release(self) -> Result<()> {
        T::pool().release(self.get()?.id());
        self.set_word(T::NULL.0);
        Ok(())
    }
}

impl<T> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.object
    }
}

impl<T: Object> FromC for &T {
    #[inline(always)]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::quickly(word, argument).map_or_else(|| find_far(word, argument), Ok) }
    }

    #[inline(always)]
    unsafe fn quickly(word: Word, _: &'static Argument) -> Option<Self> {
        // SAFETY: MPI forbids freeing a handle that another call is using.
        unsafe { T::pool().get_near(i32::try_from(word).ok()?) }
    }
}

/// The null handle is `None`.
impl<T: Object> FromC for Option<&T> {
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        let object = (word != T::NULL.0).then(|| unsafe { FromC::from_c(word, argument) });
        object.transpose()
    }
}

impl<T: Object> FromC for Handle<T> {
    #[inline]
    unsafe fn from_c(word: Word, argument: &'static Argument) -> Result<Self> {
        // SAFETY: the caller's promise.
        let object = unsafe { FromC::from_c(word, argument) }?;
        Ok(Self { word, object })
    }
}

impl<T: Object> ToC for T {
    fn to_c(self) -> Result<Word> {
        T::predefine();
        let (most, noun) = (pool::CAPACITY, T::NOUN);
        let handle = T::pool().acquire(self.id(), self);
        let handle = handle.ok_or_else(|| error!(Other, "all {most} {noun} handles are in use"))?;
        Ok(handle as Word)
    }
}

/// `None` is the null handle.
impl<T: Object> ToC for Option<T> {
    fn to_c(self) -> Result<Word> {
        self.map_or(Ok(T::NULL.0), T::to_c)
    }
}

#[cold]
#[inline(never)]
unsafe fn find_far<T: Object>(word: Word, argument: &Argument) -> Result<&'static T> {
    // SAFETY: the caller's promise.
    let object = unsafe { find(word) };
    object.ok_or_else(|| {
        let (name, noun) = (argument.name, T::NOUN);
        let message = match T::excuse().filter(|_| !pool::is_dynamic(word as i32)) {
            _ if word == T::NULL.0 => format!("{name} is {}", T::NULL.1),
            Some(excuse) => format!("{name} is {:#x}, but {excuse}", word as u32),
            None => format!("{name} is {:#x}: no such {noun}, or freed", word as u32),
        };
        Error::new(T::CLASS, message)
    })
}
