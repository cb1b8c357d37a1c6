//! The shared-memory extension: regions that peers fetch at the door.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mpid_api::extension::{Region, SharedMemory};
use mpid_api::{Error, Lpid, Result};

use crate::Shared;
use crate::door::{Answer, FIRST_REGION, Knock, Room, Token, Visitor};
use crate::memory::{self, Mapping};

pub struct Regions(pub Arc<Shared>);

/// Keeps a region of ours findable.
struct Listing(Arc<Shared>, u64);

impl SharedMemory for Regions {
    fn reaches(&self, peer: Lpid) -> bool {
        self.0.host.is_local(peer).unwrap_or(false)
    }

    fn create(&self, len: usize) -> Result<Region> {
        static NEXT_NAME: AtomicU64 = AtomicU64::new(FIRST_REGION);
        let refused = |cause| {
            Error::failed(format_args!(
                "cannot make {len} bytes of shared memory: {cause}"
            ))
        };
        let file = memory::create(len.max(1)).map_err(refused)?;
        let mapping = Mapping::of(&file).map_err(refused)?;
        let name = NEXT_NAME.fetch_add(1, Relaxed);
        self.0.door.rooms().insert(
            name,
            Room {
                file: Some(file),
                ..Room::default()
            },
        );
        let listing = Listing(Arc::clone(&self.0), name);
        // SAFETY: the mapping is at least that long, and is the keeper's.
        Ok(unsafe { Region::new(mapping.base(), len, name, (mapping, listing)) })
    }

    fn map(&self, owner: Lpid, name: u64) -> Result<Region> {
        let mapping = fetch(self.0.token_of(owner)?, name).map_err(|cause| match cause.kind() {
            io::ErrorKind::ConnectionRefused => Error::peer_lost(owner, "its process has ended"),
            _ => Error::failed(format_args!("cannot map a peer's shared memory: {cause}")),
        })?;
        // SAFETY: the mapping is the keeper.
        Ok(unsafe { Region::new(mapping.base(), mapping.len(), name, mapping) })
    }

    fn withdraw(&self, name: u64) {
        if name >= FIRST_REGION {
            self.0.door.rooms().remove(&name);
        }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.door.rooms().remove(&self.1);
    }
}

fn fetch(door: Token, name: u64) -> io::Result<Mapping> {
    let missing = || io::Error::other(format!("it has no region {name}"));
    if name < FIRST_REGION {
        return Err(missing());
    }
    let mut knock = Knock::new(
        door,
        Visitor {
            wants: name,
            ..Visitor::default()
        },
    )?;
    loop {
        match knock.answer(Duration::from_millis(200))? {
            Some(Answer::Welcome(file, _)) => return Mapping::of(file),
            Some(_) => return Err(missing()),
            None => {}
        }
    }
}
