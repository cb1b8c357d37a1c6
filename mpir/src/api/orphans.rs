//! Operations that the program has let go of, each with what must last until it ends.

use parking_lot::Mutex;

use crate::Result;
use crate::engine::{Engine, ProgressThread};
use crate::request::Request;

/// The request comes first, since dropping it ends the use of the rest.
type Orphan = (Request, Box<dyn Send>);

struct Orphans {
    list: Vec<Orphan>,
    /// Twice what the last sweep left, so that sweeping takes constant time for each.
    sweep_at: usize,
}

static ORPHANS: Mutex<Orphans> = Mutex::new(Orphans {
    list: Vec::new(),
    sweep_at: 0,
});

/// Keeps `belongings` until `request` is done, and waits for nothing.
pub(super) fn adopt(request: Request, belongings: Box<dyn Send>) {
    let mut orphans = ORPHANS.lock();
    orphans.list.push((request, belongings));
    let is_due = orphans.list.len() >= orphans.sweep_at;
    drop(orphans);
    if is_due {
        sweep();
    }
}

/// Frees what is no longer in use.
pub(super) fn sweep() {
    // Progress and drops may run the program's code, so the lock is not held meanwhile.
    let mut list = std::mem::take(&mut ORPHANS.lock().list);
    if let Some((oldest, _)) = list.first() {
        oldest.test();
    }
    list.retain(|(request, _)| !request.is_done());
    let mut orphans = ORPHANS.lock();
    orphans.list.append(&mut list);
    orphans.sweep_at = 2 * orphans.list.len();
}

/// Other ranks may be waiting for this one's part in a collective that it has let go of.
pub(super) fn while_driven(engine: &Engine, close: impl FnOnce() -> Result<()>) -> Result<()> {
    sweep();
    let is_needed = !ORPHANS.lock().list.is_empty();
    let driver = is_needed.then(|| ProgressThread::start(engine));
    let closed = close().and(driver.transpose().map(drop));
    sweep();
    closed
}
