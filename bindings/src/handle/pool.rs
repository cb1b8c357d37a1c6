//! A table from handles to objects of one kind. Looking up takes no lock and counts no reference.

use std::cell::UnsafeCell;
use std::collections::{BTreeMap, VecDeque};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use mpir::sync::BiasedLock;

/// How many objects of one kind can have handles at once.
pub const CAPACITY: usize = (1 << INDEX_BITS) - FIRST_DYNAMIC;

/// A handle that a program makes is, from the top: two set bits, four of kind (as in MPICH), four
/// of generation and 22 of index. A predefined handle's index is its low ten bits, in either ABI.
pub struct Pool<T> {
    front: [Slot<T>; FRONT],
    chunks: OnceLock<Box<[Chunk<T>]>>,
    ledger: BiasedLock<Ledger>,
}

impl<T> Pool<T> {
    /// An empty pool whose handles show this kind.
    pub const fn new(kind: u32) -> Self {
        let mut front = [const { Slot::vacant(0) }; FRONT];
        // Any other slot is vacant with a key of 0, which does not index it.
        front[0].key = AtomicI32::new(1);
        let ledger = Ledger {
            fresh: (0b11 << 30 | kind << 26) as i32 | FIRST_DYNAMIC as i32,
            fresh_left: CAPACITY,
            retired: VecDeque::new(),
            entries: Entries::new(),
        };
        Self {
            front,
            chunks: OnceLock::new(),
            ledger: BiasedLock::new(ledger),
        }
    }

    /// The quick look-up, which finds predefined objects and the first few hundred others.
    ///
    /// # Safety
    /// The handle must not be released for the last time until the object's last use.
    #[inline(always)]
    pub unsafe fn get_near(&self, handle: i32) -> Option<&T> {
        // SAFETY: the caller's promise.
        unsafe { self.front[handle as usize % FRONT].get(handle) }
    }

    /// The object, unless the handle is stale or was never this pool's.
    ///
    /// # Safety
    /// As for [`Pool::get_near`].
    pub unsafe fn get(&self, handle: i32) -> Option<&T> {
        // SAFETY: the caller's promise.
        unsafe { self.slot(handle)?.get(handle) }
    }

    /// Gives a predefined handle its object, whose identity is `id`, unless it has one.
    pub fn define(&self, handle: i32, id: usize, object: T) {
        let mut ledger = self.ledger.lock();
        let slot = &self.front[handle as usize % FRONT];
        if slot.key.load(Ordering::Relaxed) != handle {
            let uses = usize::MAX / 2;
            if ledger.entries.get_mut(id).is_none() {
                ledger.entries.insert(id, Entry { handle, uses });
            }
            // SAFETY: only this handle has this slot, which is vacant, and we hold the lock.
            unsafe { slot.fill(handle, object) };
        }
    }

    /// A handle for the object whose identity is `id`: the one that it has already, which must
    /// then be released once more, or a new one. `None` if the pool is full.
    pub fn acquire(&self, id: usize, object: T) -> Option<i32> {
        let mut ledger = self.ledger.lock();
        if let Some(entry) = ledger.entries.get_mut(id) {
            entry.uses += 1;
            return Some(entry.handle);
        }
        let handle = ledger.next_handle()?;
        ledger.entries.insert(id, Entry { handle, uses: 1 });
        self.grow_to(handle);
        // SAFETY: the ledger hands out only vacant slots, and we hold the lock.
        unsafe { self.slot(handle)?.fill(handle, object) };
        Some(handle)
    }

    /// A clone of an object for which `wanted` holds. This looks at every one.
    pub fn search(&self, wanted: impl Fn(&T) -> bool) -> Option<T>
    where
        T: Clone,
    {
        let ledger = self.ledger.lock();
        // SAFETY: nothing is released while we hold the lock.
        let objects = (ledger.entries.iter()).filter_map(|(_, it)| unsafe { self.get(it.handle) });
        objects.into_iter().find(|object| wanted(object)).cloned()
    }

    /// How many handles the program has made and not freed.
    pub fn in_use(&self) -> usize {
        let ledger = self.ledger.lock();
        CAPACITY - ledger.fresh_left - ledger.retired.len()
    }

    /// Whether releasing the object with this identity would end its handle.
    pub fn is_last_use(&self, id: usize) -> bool {
        let mut ledger = self.ledger.lock();
        ledger
            .entries
            .get_mut(id)
            .is_some_and(|entry| entry.uses == 1)
    }

    /// Undoes one [`Pool::acquire`]. The last time, the handle goes stale and its object is returned.
    pub fn release(&self, id: usize) -> Option<T> {
        let mut ledger = self.ledger.lock();
        let entry = ledger.entries.get_mut(id)?;
        entry.uses -= 1;
        if entry.uses > 0 {
            return None;
        }
        self.evict(&mut ledger, id)
    }

    /// Takes an object out however many uses it has, even a predefined one.
    pub fn remove(&self, id: usize) -> Option<T> {
        self.evict(&mut self.ledger.lock(), id)
    }

    /// Takes out every object that the program has made.
    pub fn remove_all(&self) -> Vec<T> {
        let mut ledger = self.ledger.lock();
        let entries = ledger.entries.iter();
        let made = entries.filter(|(_, entry)| is_dynamic(entry.handle));
        let ids: Vec<usize> = made.map(|(id, _)| id).collect();
        let evict = |id| self.evict(&mut ledger, id);
        ids.into_iter().filter_map(evict).collect()
    }

    fn evict(&self, ledger: &mut Ledger, id: usize) -> Option<T> {
        let handle = ledger.entries.remove(id)?.handle;
        if is_dynamic(handle) {
            ledger.retired.push_back(handle);
        }
        let slot = self.slot(handle)?;
        slot.key.store(handle ^ 1, Ordering::Relaxed);
        // SAFETY: the ledger listed it, so it was filled; and we hold the lock.
        Some(unsafe { (*slot.object.get()).assume_init_read() })
    }

    fn slot(&self, handle: i32) -> Option<&Slot<T>> {
        let index = index(handle);
        if index < FRONT || !is_dynamic(handle) {
            return Some(&self.front[index % FRONT]);
        }
        Some(&self.chunks.get()?[index / CHUNK].get()?[index % CHUNK])
    }

    fn grow_to(&self, handle: i32) {
        if index(handle) >= FRONT {
            let chunks = || (0..CHUNKS).map(|_| OnceLock::new()).collect();
            let slots = || (0..CHUNK as i32).map(|i| Slot::vacant(!i)).collect();
            self.chunks.get_or_init(chunks)[index(handle) / CHUNK].get_or_init(slots);
        }
    }
}

/// Whether a pool made this handle, rather than the ABI.
pub fn is_dynamic(handle: i32) -> bool {
    handle as u32 >> 30 == 0b11
}

const INDEX_BITS: u32 = 22;
const GENERATION: i32 = 0xf << INDEX_BITS;
const FRONT: usize = 0x400;
/// Predefined handles index the slots below this one.
const FIRST_DYNAMIC: usize = 0x300;
const CHUNK: usize = 0x1000;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK;
/// Slots wait in a queue this long, so that a handle's value comes round only after a thousand others.
const QUARANTINE: usize = 64;

fn index(handle: i32) -> usize {
    handle as usize % (1 << INDEX_BITS)
}

type Chunk<T> = OnceLock<Box<[Slot<T>]>>;

struct Slot<T> {
    /// The handle if there is an object; otherwise a value that does not index this slot.
    key: AtomicI32,
    object: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: an object is written under the pool's lock before its key is published.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Slot<T> {
    const fn vacant(key: i32) -> Self {
        Self {
            key: AtomicI32::new(key),
            object: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline(always)]
    unsafe fn get(&self, handle: i32) -> Option<&T> {
        if self.key.load(Ordering::Acquire) != handle {
            std::hint::cold_path();
            return None;
        }
        // SAFETY: a matching key means an object, which the caller says will stay.
        Some(unsafe { (*self.object.get()).assume_init_ref() })
    }

    unsafe fn fill(&self, handle: i32, object: T) {
        // SAFETY: the caller has the vacant slot to itself.
        unsafe { (*self.object.get()).write(object) };
        self.key.store(handle, Ordering::Release);
    }
}

struct Ledger {
    fresh: i32,
    fresh_left: usize,
    retired: VecDeque<i32>,
    entries: Entries,
}

/// By their objects' identities.
struct Entries {
    /// It is often the first to go, and then never costs a change to the tree.
    newest: Option<(usize, Entry)>,
    /// Not a hash map: valgrind reports one that lasts until exit as possibly lost.
    older: BTreeMap<usize, Entry>,
}

struct Entry {
    handle: i32,
    uses: usize,
}

impl Entries {
    const fn new() -> Self {
        Self {
            newest: None,
            older: BTreeMap::new(),
        }
    }

    #[inline]
    fn get_mut(&mut self, id: usize) -> Option<&mut Entry> {
        match &mut self.newest {
            Some((newest, entry)) if *newest == id => Some(entry),
            _ => self.older.get_mut(&id),
        }
    }

    #[inline]
    fn insert(&mut self, id: usize, entry: Entry) {
        if let Some((id, entry)) = self.newest.replace((id, entry)) {
            self.older.insert(id, entry);
        }
    }

    #[inline]
    fn remove(&mut self, id: usize) -> Option<Entry> {
        match self.newest.take_if(|newest| newest.0 == id) {
            Some((_, entry)) => Some(entry),
            None => self.older.remove(&id),
        }
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let older = self.older.iter().map(|(&id, entry)| (id, entry));
        older.chain(self.newest.iter().map(|(id, entry)| (*id, entry)))
    }
}

impl Ledger {
    fn next_handle(&mut self) -> Option<i32> {
        if self.retired.len() > QUARANTINE || self.fresh_left == 0 {
            let old = self.retired.pop_front()?;
            return Some(old & !GENERATION | old.wrapping_add(1 << INDEX_BITS) & GENERATION);
        }
        self.fresh_left -= 1;
        self.fresh += 1;
        Some(self.fresh - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(pool: &Pool<usize>, handle: i32) -> Option<usize> {
        // SAFETY: the object is copied at once.
        unsafe { pool.get(handle).copied() }
    }

    #[test]
    fn an_object_keeps_one_handle_until_its_last_release() {
        let pool = Pool::new(1);
        let handle = pool.acquire(7, 70).unwrap();
        assert_eq!(pool.acquire(7, 70), Some(handle));
        assert_eq!((pool.release(7), get(&pool, handle)), (None, Some(70)));
        assert_eq!((pool.release(7), get(&pool, handle)), (Some(70), None));
    }

    #[test]
    fn stale_and_foreign_handles_find_nothing() {
        let (pool, other) = (Pool::new(1), Pool::new(2));
        let stale = pool.acquire(0, 0).unwrap();
        let foreign = other.acquire(0, 0).unwrap();
        assert_eq!(get(&pool, foreign), None);
        for id in 0..1000 {
            pool.release(id);
            pool.acquire(id + 1, id);
            assert_eq!(get(&pool, stale), None);
        }
        for junk in [0, 1, -1, stale ^ 1, i32::MIN] {
            assert_eq!(get(&pool, junk), None);
        }
    }

    #[test]
    fn four_million_fit_and_no_more() {
        let pool = Pool::new(1);
        let handles: Vec<_> = (0..).map_while(|id| pool.acquire(id, id)).collect();
        assert!((4_000_000..=CAPACITY).contains(&handles.len()));
        assert!(
            (0..)
                .zip(&handles)
                .all(|(id, &h)| get(&pool, h) == Some(id))
        );
        pool.release(5);
        assert_ne!(pool.acquire(5, 5).unwrap(), handles[5]);
    }
}
