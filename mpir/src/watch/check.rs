//! What `--check` shares: type signatures, leaked requests, and ending the job over a mistake.
//!
//! Under it no lock favours a thread, so every message takes the general path, where the checks are.

use std::fmt;
use std::hash::{Hash, Hasher};

use mpir_watch::Role;
use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};

use super::stack::Stack;
use crate::datatype::{Buffer, Datatype, Predefined};
use crate::engine::{Directory, Hub};
use crate::p2p::Operation;

/// The most leaked requests that a report lists.
const MOST_LEAKS: usize = 8;

/// The basic types of some data, in brief.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub bytes: u64,
    /// [`Signature::UNTYPED`], one more than a [`Predefined`], or a hash of a mixture.
    pub code: u32,
}

impl Signature {
    /// A code has at most this many bits.
    pub const BITS: u32 = 24;
    /// Bytes and packed data go with anything.
    const UNTYPED: u32 = 0;
    const MIXED: u32 = 1 << (Self::BITS - 1);

    pub fn of(buffer: Buffer<'_>) -> Self {
        Self::of_start(buffer.datatype(), buffer.packed_len())
    }

    /// Of the first `bytes` packed bytes of a run of items of `datatype`.
    pub fn of_start(datatype: &Datatype, bytes: usize) -> Self {
        let (mut left, mut is_untyped) = (bytes, false);
        let (mut run, mut mixture) = (None::<(Predefined, usize)>, None::<FxHasher>);
        let items = if bytes > 0 {
            bytes.div_ceil(datatype.size())
        } else {
            0
        };
        datatype.each_basic(items, &mut |basic, count| {
            let len = (count * Datatype::predefined(basic).size()).min(left);
            left -= len;
            is_untyped |= len > 0 && matches!(basic, Predefined::Byte | Predefined::Packed);
            match &mut run {
                _ if len == 0 => {}
                Some((same, sum)) if *same == basic => *sum += len,
                _ => (run.replace((basic, len)).iter())
                    .for_each(|ended| ended.hash(mixture.get_or_insert_default())),
            }
        });
        let code = match (run.filter(|_| !is_untyped), mixture) {
            (None, _) => Self::UNTYPED,
            (Some((basic, _)), None) => basic as u32 + 1,
            (Some(last), Some(mut mixture)) => {
                last.hash(&mut mixture);
                Self::MIXED | (mixture.finish() as u32 % Self::MIXED)
            }
        };
        let bytes = bytes as u64;
        Self { bytes, code }
    }

    pub fn fits(self, other: Self) -> bool {
        let codes = [self.code, other.code];
        self.bytes == other.bytes && (codes[0] == codes[1] || codes.contains(&Self::UNTYPED))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, code } = *self;
        match Predefined::ALL.get((code as usize).wrapping_sub(1)) {
            Some(&basic) => {
                let size = Datatype::predefined(basic).size().max(1);
                write!(f, "{} {}", bytes as f64 / size as f64, basic.name())
            }
            None if code == Self::UNTYPED => write!(f, "{bytes} bytes"),
            None => write!(f, "{bytes} bytes of mixed types (signature {code:x})"),
        }
    }
}

/// Ends the job over a mistake that this rank has found.
pub fn fail(directory: &Directory, mistake: &str) -> ! {
    let mut report = format!("check: rank {}", directory.rank());
    let (call, site) = Stack::capture().describe();
    report.extend(call.map(|call| format!(" in {call}")));
    report.extend(site.map(|site| format!(", called at {site}")));
    super::condemn(directory, &format!("{report}: {mistake}"))
}

/// How reports name a process.
pub fn rank_name(directory: &Directory, lpid: mpid_api::Lpid) -> String {
    match directory.global_id(lpid) {
        Ok(id) if !directory.is_in_job(lpid) => format!("rank {} of another job", id.rank),
        _ => format!("rank {lpid}"),
    }
}

/// Ends the job if the program still holds a request.
pub(super) fn find_leaks(hub: &Hub, directory: &Directory) {
    let mut leaks = Vec::new();
    for channel in hub.channels().iter() {
        leaks.extend(channel.lock().held_by_program());
    }
    if leaks.is_empty() {
        return;
    }
    let describe = |leak: &Operation| {
        let peer = leak
            .peer
            .map_or("any rank".into(), |it| rank_name(directory, it));
        let tag = leak
            .tag
            .map_or("any tag".into(), |tag| format!("tag {tag}"));
        let what = match leak.role {
            Some(Role::Send) => format!("a send to {peer} with {tag}"),
            Some(_) => format!("a receive from {peer} with {tag}"),
            None if leak.is_collective() => "a collective".into(),
            None => "a persistent, generalised or other request".into(),
        };
        format!("\n  {what} on {}", hub.watch.name(leak.context))
    };
    let listed: String = leaks.iter().take(MOST_LEAKS).map(describe).collect();
    let count = leaks.len();
    fail(
        directory,
        &format!("leaked requests, neither completed nor freed: {count}{listed}"),
    );
}
