//! A rank's side of PMIx, through the launcher's own library, which is loaded only when needed.

mod abi;
mod dynamic;

use std::env;
use std::ffi::{CStr, CString, OsStr, OsString, c_void};
use std::ptr::{null, null_mut};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, HostLayout, Result};
use abi::{Functions, Info, Owned, Process, Status, Value, WILDCARD};

/// Names the PMIx library, where the loader would not find the right one.
pub const PMIX_LIBRARY_VARIABLE: &str = "MPIR_PMIX_LIBRARY";

/// Loads the PMIx library as a rank would, and returns its name and its account of its version.
pub fn pmix_version() -> Result<(OsString, String)> {
    let functions = load()?;
    // SAFETY: it needs no `PMIx_Init`, and returns static text.
    let version = unsafe { CStr::from_ptr((functions.version)()) };
    Ok((library_name(), version.to_string_lossy().into()))
}

/// This process's membership of a job under a PMIx launcher.
pub(crate) struct Pmix {
    functions: Functions,
    own: Process,
    /// Where the result of the barrier that this rank is in will arrive.
    barrier: Mutex<Option<Receiver<Status>>>,
}

impl Pmix {
    /// Greets the launcher. This waits for no other rank.
    pub fn join() -> Result<Self> {
        let mut pmix = Self {
            functions: load()?,
            own: Process::UNKNOWN,
            barrier: Mutex::default(),
        };
        // SAFETY: it fills in `own`, and is given no info.
        let status = unsafe { (pmix.functions.init)(&mut pmix.own, null(), 0) };
        pmix.check("PMIx_Init", status).map(|()| pmix)
    }

    pub fn rank(&self) -> usize {
        self.own.rank as usize
    }

    pub fn size(&self) -> Result<usize> {
        let size = self.number(WILDCARD, c"pmix.job.size");
        size.filter(|&size| size > self.rank())
            .ok_or_else(|| Error::BadValue("pmix.job.size".into()))
    }

    pub fn job_name(&self) -> String {
        let name = CStr::from_bytes_until_nul(&self.own.job).unwrap_or_default();
        name.to_string_lossy().into()
    }

    pub fn appnum(&self) -> usize {
        self.number(self.own.rank, c"pmix.appnum").unwrap_or(0)
    }

    pub fn universe_size(&self) -> Option<usize> {
        self.number(WILDCARD, c"pmix.univ.size")
    }

    /// Reads only what came with the greeting, and as little of that as will do.
    pub fn host_layout(&self, size: usize) -> Option<HostLayout> {
        if self.number(WILDCARD, c"pmix.local.size") == Some(size) {
            return Some(HostLayout::one_node(size));
        }
        if let Some(Owned::Text(map)) = self.fact(WILDCARD, c"pmix.anlmap")
            && let Some(layout) = HostLayout::parse(&map, size)
        {
            return Some(layout);
        }
        let node_of = |rank| self.number(rank, c"pmix.nodeid");
        let nodes: Option<Vec<_>> = (0..size as u32).map(node_of).collect();
        HostLayout::from_labels(nodes?)
    }

    pub fn put(&self, key: &str, word: &str) -> Result<()> {
        let (key, word) = (c_text(key)?, c_text(word)?);
        // SAFETY: the library copies both.
        let status =
            unsafe { (self.functions.put)(abi::GLOBAL, key.as_ptr(), &Value::text(&word)) };
        self.check("PMIx_Put", status)
    }

    /// Asks the launcher for what `owner` put. It may wait for ever for a key that was not put.
    pub fn get(&self, owner: usize, key: &str) -> Result<Option<String>> {
        match self.fetch(owner as u32, &c_text(key)?, &[])? {
            Some(Owned::Text(word)) => Ok(Some(word)),
            Some(_) => Err(Error::BadValue(key.into())),
            None => Ok(None),
        }
    }

    /// The barrier gathers no values: each travels when a rank asks for it.
    pub fn enter_barrier(&self) -> Result<()> {
        unsafe extern "C" fn passed(status: Status, sender: *mut c_void) {
            // SAFETY: this is the box made below, and the library calls back once.
            let sender = unsafe { Box::from_raw(sender.cast::<Sender<Status>>()) };
            // Nobody listens if the process is on its way out.
            let _ = sender.send(status);
        }
        let mut barrier = self.pass_barrier()?;
        // SAFETY: it has no arguments.
        self.check("PMIx_Commit", unsafe { (self.functions.commit)() })?;
        let (sender, receiver) = channel::<Status>();
        let sender = Box::into_raw(Box::new(sender)).cast();
        // SAFETY: no processes means the whole job. The library calls back only after `SUCCESS`.
        unsafe {
            match (self.functions.start_fence)(null(), 0, null(), 0, passed, sender) {
                abi::SUCCESS => {}
                abi::DONE_AT_ONCE => passed(abi::SUCCESS, sender),
                failure => passed(failure, sender),
            }
        }
        *barrier = Some(receiver);
        Ok(())
    }

    pub fn leave_barrier(&self) -> Result<()> {
        self.pass_barrier().map(drop)
    }

    pub fn abort(&self, status: i32) {
        // SAFETY: no processes means the whole job.
        unsafe { (self.functions.abort)(status, c"a rank ended the job".as_ptr(), null(), 0) };
    }

    pub fn finalize(&self) -> Result<()> {
        // SAFETY: it is given no info.
        let status = unsafe { (self.functions.finalize)(null(), 0) };
        self.check("PMIx_Finalize", status)
    }

    fn pass_barrier(&self) -> Result<MutexGuard<'_, Option<Receiver<Status>>>> {
        let mut barrier = self.barrier.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(result) = barrier.take() {
            self.check("PMIx_Fence", result.recv().map_err(|_| Error::Closed)?)?;
        }
        Ok(barrier)
    }

    fn number(&self, rank: u32, key: &CStr) -> Option<usize> {
        match self.fact(rank, key)? {
            Owned::Number(number) => Some(number as usize),
            _ => None,
        }
    }

    /// Something that the launcher may have told us in its greeting.
    fn fact(&self, rank: u32, key: &CStr) -> Option<Owned> {
        let without_asking = Info::new(c"pmix.optional", Value::yes());
        self.fetch(rank, key, &[without_asking]).ok()?
    }

    fn fetch(&self, rank: u32, key: &CStr, info: &[Info]) -> Result<Option<Owned>> {
        let (owner, mut found) = (Process { rank, ..self.own }, null_mut());
        let (info, count) = (array(info), info.len());
        // SAFETY: the library only reads its arguments, and sets `found`.
        let status = unsafe { (self.functions.get)(&owner, key.as_ptr(), info, count, &mut found) };
        if status == abi::NOT_FOUND {
            return Ok(None);
        }
        self.check("PMIx_Get", status)?;
        // SAFETY: on success the value is ours to free, and comes from `malloc`.
        unsafe {
            let value = found.as_mut().map(|value| value.take());
            libc::free(found.cast());
            Ok(value)
        }
    }

    fn check(&self, request: &str, status: Status) -> Result<()> {
        if status == abi::SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns static text for any status.
        let reason = unsafe { CStr::from_ptr((self.functions.error_string)(status)) };
        Err(Error::Refused {
            request: request.into(),
            reason: reason.to_string_lossy().into(),
        })
    }
}

fn library_name() -> OsString {
    let chosen = env::var_os(PMIX_LIBRARY_VARIABLE);
    let chosen = chosen.filter(|name| !name.as_encoded_bytes().trim_ascii().is_empty());
    chosen.unwrap_or_else(|| "libpmix.so.2".into())
}

fn load() -> Result<Functions> {
    Functions::load(&library_name()).map_err(|cause| Error::NoPmixLibrary(cause.to_string()))
}

fn c_text(text: impl AsRef<OsStr>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text.as_encoded_bytes()).map_err(|_| Error::BadSpawnText(text.into()))
}

/// The library wants a null pointer for an empty array.
fn array<T>(items: &[T]) -> *const T {
    match items.is_empty() {
        true => null(),
        false => items.as_ptr(),
    }
}
