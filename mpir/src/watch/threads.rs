//! Whether the threads of the program that are not waiting in MPI could ever call it.
//!
//! One that sleeps on a futex of this process with no timeout can only be woken by another thread
//! or a signal handler. That is how joins, mutexes, condition variables and idle OpenMP workers
//! sleep. Any other thread might help at any time. Linux's `proc(5)` has the formats.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use libc::{FUTEX_CLOCK_REALTIME, FUTEX_PRIVATE_FLAG, FUTEX_WAIT, FUTEX_WAIT_BITSET};

/// The signals whose handlers mean that the program is ending. Glibc keeps 32 and 33 for itself.
const ENDING_SIGNALS: [i32; 16] = {
    use libc::*;
    [
        SIGHUP, SIGINT, SIGQUIT, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGPIPE,
        SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS, 32, 33,
    ]
};

/// The calling thread's id in `/proc`, which may belong to another PID namespace than ours.
pub fn own_id() -> Option<u32> {
    let link = fs::read_link("/proc/thread-self").ok()?;
    link.file_name()?.to_str()?.parse().ok()
}

/// `None` unless every thread of the program is among `waiting`, or parked. Two equal answers
/// mean that none of the parked ones has run in between.
pub fn census(waiting: &[u32]) -> Option<u64> {
    let (own, mut hasher) = (own_id()?, DefaultHasher::new());
    let (mut any_parked, mut library_runs) = (false, false);
    for entry in fs::read_dir("/proc/self/task").ok()? {
        let id = entry.ok()?.file_name().to_str()?.parse().ok()?;
        if id == own || waiting.contains(&id) {
            continue;
        }
        let status = Status::of(id)?;
        if status.is_library {
            library_runs |= status.state != 'S';
        } else if status.state != 'Z' {
            let is_parked = status.state == 'S' && !status.has_handlers && sleeps_on_own_futex(id)?;
            (is_parked && Status::of(id)? == status).then_some(())?;
            (id, status.switches).hash(&mut hasher);
            any_parked = true;
        }
    }
    // A thread of the library could be about to unlock what a parked one waits for.
    (!(any_parked && library_runs)).then(|| hasher.finish())
}

#[derive(PartialEq)]
struct Status {
    state: char,
    /// Whether it comes from `mpid_api::spawn_without_signals`, with a name that starts `mpir-`.
    is_library: bool,
    /// Whether the process handles a signal after which it may go on.
    has_handlers: bool,
    /// How often it has given up its CPU, and lost it.
    switches: [u64; 2],
}

impl Status {
    fn of(thread: u32) -> Option<Self> {
        let text = fs::read(format!("/proc/self/task/{thread}/status")).ok()?;
        let text = String::from_utf8_lossy(&text);
        let field = |name| Some(text.lines().find_map(|it| it.strip_prefix(name))?.trim());
        let signals = |name| u64::from_str_radix(field(name)?, 16).ok();
        let bit = |signal: i32| 1 << (signal - 1);
        let ending = ENDING_SIGNALS.into_iter().map(bit).sum::<u64>();
        let takes_no_signals = signals("SigBlk:")? & bit(libc::SIGSEGV) != 0;
        Some(Self {
            state: field("State:")?.chars().next()?,
            is_library: field("Name:")?.starts_with("mpir-") && takes_no_signals,
            has_handlers: signals("SigCgt:")? & !ending != 0,
            switches: [
                field("voluntary_ctxt_switches:")?.parse().ok()?,
                field("nonvoluntary_ctxt_switches:")?.parse().ok()?,
            ],
        })
    }
}

fn sleeps_on_own_futex(thread: u32) -> Option<bool> {
    let text = fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).ok()?;
    let mut words = text.split_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let [address, operation, _, timeout] = [argument()?, argument()?, argument()?, argument()?];
    let command = operation as i32 & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME);
    let waits = number == libc::SYS_futex && [FUTEX_WAIT, FUTEX_WAIT_BITSET].contains(&command);
    let is_own = || Some(operation as i32 & FUTEX_PRIVATE_FLAG != 0 || is_private(address)?);
    Some(waits && timeout == 0 && is_own()?)
}

/// Whether no other process maps the memory at `address`.
fn is_private(address: u64) -> Option<bool> {
    let maps = fs::read("/proc/thread-self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let mut fields = line.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16));
        let range = fields.next()?.ok()?..fields.next()?.ok()?;
        let permissions = line.split(' ').nth(1)?;
        range.contains(&address).then(|| permissions.ends_with('p'))
    })
}
