//! Names a call, and its place in the program, from the stack of the thread that waits in it.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;

/// More than lie between a wait and the program in an unoptimised build.
const MOST_FRAMES: usize = 64;

/// Where a thread is.
pub struct Stack {
    /// An address within each call instruction, innermost first.
    frames: Vec<usize>,
    declared: Option<&'static str>,
}

impl Stack {
    /// The calling thread's. This takes microseconds: names are looked up later, if ever.
    pub fn capture() -> Self {
        let mut frames = Vec::new();
        // SAFETY: the callback gets the vector, which outlives the walk.
        unsafe { _Unwind_Backtrace(add_frame, (&raw mut frames).cast()) };
        let declared = super::call::name();
        Self { frames, declared }
    }

    /// The function that the program called, and from where.
    pub fn describe(&self) -> (Option<String>, Option<String>) {
        let mut frames = self.frames.iter().filter_map(|&it| Frame::at(it));
        let Some(call) = frames.find_map(|frame| frame.function()) else {
            return (self.declared.map(String::from), None);
        };
        let caller = frames.find(|frame| !frame.file.starts_with("libmpi"));
        let site = caller.map(|frame| format!("{}+{:#x}", frame.file, frame.address));
        (Some(call), site)
    }
}

struct Frame {
    /// The name of the executable or library, without its folder.
    file: String,
    /// As `addr2line` takes it.
    address: usize,
    symbol: Option<String>,
}

impl Frame {
    fn at(address: usize) -> Option<Self> {
        let mut found = MaybeUninit::uninit();
        // SAFETY: `dladdr` takes any address, and fills `found` when it succeeds. The file stays
        // loaded while a thread is in it, and its first page is its ELF header.
        unsafe {
            if libc::dladdr(address as *const _, found.as_mut_ptr()) == 0 {
                return None;
            }
            let found = found.assume_init();
            let text = |text: *const _| {
                (!<*const _>::is_null(text)).then(|| CStr::from_ptr(text).to_string_lossy())
            };
            let is_fixed = (*found.dli_fbase.cast::<libc::Elf64_Ehdr>()).e_type == libc::ET_EXEC;
            Some(Self {
                file: text(found.dli_fname)?.rsplit('/').next()?.into(),
                address: address - if is_fixed { 0 } else { found.dli_fbase.addr() },
                symbol: text(found.dli_sname).map(String::from),
            })
        }
    }

    /// The function of MPI or OpenSHMEM that it is in, under its usual name.
    fn function(&self) -> Option<String> {
        let symbol = self.symbol.as_deref()?;
        let name = symbol.strip_prefix(['P', 'p']).unwrap_or(symbol);
        let is_ours = |prefix: &&str| name.starts_with(prefix);
        ["MPI_", "MPIX_", "shmem_"]
            .iter()
            .any(is_ours)
            .then(|| name.into())
    }
}

type Step = extern "C" fn(*mut c_void, *mut c_void) -> c_int;

// The unwinder of the Itanium C++ ABI, which Rust's panics use too.
unsafe extern "C" {
    fn _Unwind_Backtrace(step: Step, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

extern "C" fn add_frame(context: *mut c_void, frames: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const END_OF_STACK: c_int = 5;
    // SAFETY: the unwinder passes its context, and what `capture` gave it.
    let (next, frames) = unsafe { (_Unwind_GetIP(context), &mut *frames.cast::<Vec<usize>>()) };
    frames.push(next.saturating_sub(1));
    if frames.len() < MOST_FRAMES {
        GO_ON
    } else {
        END_OF_STACK
    }
}
