//! The types and functions of `libpmix.so.2` that we use. They are the same from version 2 on.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::marker::PhantomData;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const NOT_FOUND: Status = -46;
/// From a call that takes a callback: it is done, and will not call back.
pub const DONE_AT_ONCE: Status = -157;

/// The rank under which facts about the whole job are kept.
pub const WILDCARD: u32 = u32::MAX - 1;
/// The scope of a value that every process may read.
pub const GLOBAL: u8 = 3;
pub const MAX_KEY: usize = 511;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Process {
    pub job: [u8; 256],
    pub rank: u32,
}

/// A value of ours, whose text lives for `'t`, or one of the library's.
#[repr(C)]
pub struct Value<'t> {
    kind: u16,
    data: Data,
    text: PhantomData<&'t CStr>,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    text: *const c_char,
    whole: [usize; 3],
}

/// A value that has been copied out of the library.
pub enum Owned {
    Number(u32),
    Text(String),
    Other,
}

#[repr(C)]
pub struct Info<'t> {
    key: [u8; MAX_KEY + 1],
    flags: u32,
    value: Value<'t>,
}

/// A name to look up, and the place for the answer.
#[repr(C)]
pub struct Published {
    owner: Process,
    key: [u8; MAX_KEY + 1],
    pub value: Value<'static>,
}

/// One program to spawn.
#[repr(C)]
pub struct Application<'t> {
    pub program: *const c_char,
    pub arguments: *const *const c_char,
    pub variables: *const *const c_char,
    pub folder: *const c_char,
    pub count: c_int,
    pub info: *const Info<'t>,
    pub info_count: usize,
}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Functions {
            /// Loads the library for good: its thread outlives any use of ours.
            pub fn load(file: &OsStr) -> Result<Self, libloading::Error> {
                // SAFETY: the user vouches for the file, and these are the signatures in `pmix.h`.
                unsafe {
                    // Global, since the components of older versions are not linked to it.
                    let library = Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL)?;
                    let library = std::mem::ManuallyDrop::new(library);
                    Ok(Self { $($field: *library.get($symbol)?,)* })
                }
            }
        }
    };
}

functions! {
    init = b"PMIx_Init" (*mut Process, *const Info, usize) -> Status;
    finalize = b"PMIx_Finalize" (*const Info, usize) -> Status;
    abort = b"PMIx_Abort" (c_int, *const c_char, *const Process, usize) -> Status;
    put = b"PMIx_Put" (u8, *const c_char, *const Value) -> Status;
    commit = b"PMIx_Commit" () -> Status;
    start_fence = b"PMIx_Fence_nb" (
        *const Process, usize, *const Info, usize, unsafe extern "C" fn(Status, *mut c_void), *mut c_void
    ) -> Status;
    get = b"PMIx_Get" (*const Process, *const c_char, *const Info, usize, *mut *mut Value) -> Status;
    publish = b"PMIx_Publish" (*const Info, usize) -> Status;
    lookup = b"PMIx_Lookup" (*mut Published, usize, *const Info, usize) -> Status;
    unpublish = b"PMIx_Unpublish" (*const *const c_char, *const Info, usize) -> Status;
    spawn = b"PMIx_Spawn" (*const Info, usize, *const Application, usize, *mut u8) -> Status;
    error_string = b"PMIx_Error_string" (Status) -> *const c_char;
    version = b"PMIx_Get_version" () -> *const c_char;
}

impl Process {
    pub const UNKNOWN: Self = Self {
        job: [0; _],
        rank: 0,
    };
}

impl<'t> Value<'t> {
    pub fn text(text: &'t CStr) -> Self {
        let mut value = Self::empty(STRING);
        value.data.text = text.as_ptr();
        value
    }

    pub fn yes() -> Self {
        let mut value = Self::empty(BOOL);
        value.data.flag = true;
        value
    }

    /// Copies the value, and frees its text. Older versions have no function for that.
    ///
    /// # Safety
    /// The library has filled it in and handed it over, and it is not used again.
    pub unsafe fn take(&mut self) -> Owned {
        // SAFETY: the kind says which field is set, and the library's text comes from `malloc`.
        unsafe {
            match self.kind {
                UINT32 => Owned::Number(self.data.number),
                STRING if !self.data.text.is_null() => {
                    let text = CStr::from_ptr(self.data.text).to_string_lossy().into();
                    libc::free(self.data.text.cast_mut().cast());
                    Owned::Text(text)
                }
                _ => Owned::Other,
            }
        }
    }

    fn empty(kind: u16) -> Self {
        Self {
            kind,
            data: Data { whole: [0; _] },
            text: PhantomData,
        }
    }
}

impl<'t> Info<'t> {
    pub fn new(key: &CStr, value: Value<'t>) -> Self {
        Self {
            key: padded(key),
            flags: 0,
            value,
        }
    }
}

impl Published {
    pub fn new(key: &CStr) -> Self {
        Self {
            owner: Process::UNKNOWN,
            key: padded(key),
            value: Value::empty(0),
        }
    }
}

/// `key`, which has at most `MAX_KEY` bytes, in a field of its own.
fn padded(key: &CStr) -> [u8; MAX_KEY + 1] {
    let mut field = [0; _];
    field[..=key.count_bytes()].copy_from_slice(key.to_bytes_with_nul());
    field
}
