//! The extensions that a device declares.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use mpid_api::extension::{
    Bulk, BulkBox, Coordinates, CoordinatesBox, Extension, Offer, Region, SharedMemory,
    SharedMemoryBox, Transfer,
};
use mpid_api::{Device, Endpoint, Error, Header, Lane, Result};

use super::packets::exchange;
use crate::port::Port;
use crate::process::Process;
use crate::stamp::{compare, fill};

const BULK_SIZES: [usize; 6] = [1, 4097, 3_000_001, 255, 65_536, 700_003];
const GUARD: usize = 64;

pub fn offered(process: &Process) -> Result<()> {
    let mut port = Port::open(process, 0)?;
    let mut offer = |name: &str| (process.devices.extension(name)).or(port.lane.extension(name));
    require!(offer("unheard-of").is_none(), "it offers any name at all");
    // Of several combined, only the first is sure to be open.
    for name in process.descriptions[0].extensions() {
        let offer = offer(name);
        require!(offer.is_some(), "it declares {name}, but does not offer it");
        match name {
            BulkBox::NAME => drop(accept::<BulkBox>(offer)?),
            SharedMemoryBox::NAME => drop(accept::<SharedMemoryBox>(offer)?),
            CoordinatesBox::NAME => drop(accept::<CoordinatesBox>(offer)?),
            _ => {}
        }
    }
    Ok(())
}

/// All transfers between all processes run at once, among packets, while the processes sleep.
pub fn bulk(process: &Process) -> Result<()> {
    // Declared before the lane, to which they are lent until it is dropped.
    let (mut inboxes, mut outboxes) = (Vec::new(), Vec::new());
    let mut port = Port::open(process, 0)?;
    let mut bulk: BulkBox = accept(port.lane.extension(BulkBox::NAME))?;
    let me = process.number;
    let peers = agree(process, "`carries`", |peer| bulk.carries(peer))?;
    let all = || (peers.iter()).flat_map(|&peer| (0..BULK_SIZES.len()).map(move |nth| (peer, nth)));
    for (peer, nth) in all() {
        let mut inbox = vec![0; BULK_SIZES[nth] + 2 * GUARD];
        let transfer = transfer(&mut port, &mut inbox, peer, (peer, nth), 0);
        inboxes.push(inbox);
        // SAFETY: the buffer outlives the lane, and is not read until the transfer is done.
        unsafe { bulk.expect(transfer) }?;
    }
    process.post("expecting", 0)?;
    for (peer, nth) in all().rev() {
        port.wait(peer, "expecting")?;
        let mut outbox = contents(me, peer, nth);
        let transfer = transfer(&mut port, &mut outbox, peer, (me, nth), 1);
        outboxes.push(outbox);
        // SAFETY: the buffer outlives the lane, and is not written.
        unsafe { bulk.send(transfer) }?;
    }
    port.sleeps = true;
    let places: Vec<_> = process.all().map(|number| (number, 0)).collect();
    exchange(&mut port, &places, 30)?;
    let what = format_args!("the end of every transfer");
    port.until(what, |port| Ok(port.awaited.is_empty()))?;
    for ((peer, nth), inbox) in all().zip(&inboxes) {
        let what = format_args!("a transfer from {peer}, with {GUARD} bytes on each side,");
        compare(inbox, &contents(peer, me, nth), what)?;
    }
    port.finish()
}

pub fn shared_memory(process: &Process) -> Result<()> {
    const LEN: usize = (1 << 20) + 8;
    let memory: SharedMemoryBox = accept(process.devices.extension(SharedMemoryBox::NAME))?;
    let peers = agree(process, "`reaches`", |peer| memory.reaches(peer))?;
    let old_name = memory.create(1)?.name();
    let own = memory.create(LEN)?;
    require!(own.name() != old_name, "a name was used twice");
    require!(
        own.size() >= LEN,
        "a region has {} bytes of {LEN}",
        own.size()
    );
    let zeroed = words(&own)?.iter().all(|word| word.load(SeqCst) == 0);
    require!(zeroed, "a new region is not zeroed");
    let last = LEN / 8 - 1;
    words(&own)?[last].store(1000 + u64::from(process.number), SeqCst);

    // Nobody calls the device while it waits, so mapping cannot count on the owner's help.
    process.post("region", own.name())?;
    let mut mapped = Vec::new();
    for &peer in peers.iter().filter(|&&peer| peer != process.number) {
        let region = memory.map(peer, process.wait(peer, "region"))?;
        require!(
            region.size() >= LEN,
            "only {} bytes were mapped",
            region.size()
        );
        words(&region)?[0].fetch_add(1, SeqCst);
        mapped.push((peer, region));
    }
    meet(process, "mapped")?;
    let visits = words(&own)?[0].load(SeqCst);
    require!(
        visits == mapped.len() as u64,
        "{visits} of {} writes show",
        mapped.len()
    );
    let again = memory.map(process.directory.lpid(process.number), own.name())?;
    let is_shared = words(&again)?[last].load(SeqCst) == words(&own)?[last].load(SeqCst);
    require!(is_shared, "its owner's second mapping of a region differs");
    drop(again);
    memory.withdraw(own.name());
    drop(own);
    meet(process, "dropped")?;
    for (peer, region) in &mapped {
        let word = words(region)?[last].load(SeqCst);
        require!(
            word == 1000 + u64::from(*peer),
            "the region of {peer} shows {word}"
        );
    }
    meet(process, "read")
}

pub fn coordinates(process: &Process) -> Result<()> {
    let network: CoordinatesBox = accept(process.devices.extension(CoordinatesBox::NAME))?;
    let axes = network.axes()?;
    let places = process.all().map(|number| network.of(number));
    let places = places.collect::<Result<Vec<_>>>()?;
    for place in &places {
        let inside = place.iter().zip(&axes).all(|(&at, axis)| at < axis.size);
        require!(
            inside && place.len() == axes.len(),
            "{place:?} is not on {axes:?}"
        );
    }
    let view = format!("{places:?} on {axes:?}");
    process.board.post(process.number, "view", &view)?;
    let first = process.board.wait(0, "view");
    let first = String::from_utf8_lossy(&first);
    require!(view == first, "it sees {view}, but process 0 sees {first}");
    meet(process, "compared")
}

pub fn accept<E: Extension>(offer: Option<Offer>) -> Result<E> {
    let missing = || Error::failed(format_args!("{} is not offered", E::NAME));
    offer.ok_or_else(missing)?.accept()
}

/// The processes for which `question` is true. Each of them must answer the same of us.
fn agree(process: &Process, call: &str, mut question: impl FnMut(u32) -> bool) -> Result<Vec<u32>> {
    let peers: Vec<_> = process.all().filter(|&peer| question(peer)).collect();
    process.post("answers", peers.iter().map(|peer| 1 << peer).sum())?;
    for peer in process.all() {
        let theirs = process.wait(peer, "answers") >> process.number & 1 == 1;
        require!(
            theirs == peers.contains(&peer),
            "process {peer} disagrees on {call}"
        );
    }
    Ok(peers)
}

fn meet(process: &Process, title: &str) -> Result<()> {
    process.post(title, 0)?;
    for number in process.all() {
        process.wait(number, title);
    }
    Ok(())
}

/// One side of the `nth` transfer of `sender`, whose end the port now awaits.
fn transfer(
    port: &mut Port<'_>,
    guarded: &mut [u8],
    peer: u32,
    (sender, nth): (u32, usize),
    side: u64,
) -> Transfer {
    let ticket = u64::from(sender) << 40 | nth as u64;
    let done = Header(u64::MAX - side, ticket);
    port.awaited.push(((peer, 0), done));
    Transfer {
        peer: Endpoint {
            lpid: peer,
            lane: 0,
        },
        ticket,
        buffer: guarded[GUARD..].as_mut_ptr(),
        len: BULK_SIZES[nth],
        done,
    }
}

/// The bytes of a transfer, between zeroes.
fn contents(from: u32, to: u32, nth: usize) -> Vec<u8> {
    let mut bytes = vec![0; BULK_SIZES[nth] + 2 * GUARD];
    let seed = u64::from(from << 16 | to << 8) | nth as u64;
    fill(seed, &mut bytes[GUARD..][..BULK_SIZES[nth]]);
    bytes
}

fn words(region: &Region) -> Result<&[AtomicU64]> {
    let aligned = region
        .base()
        .addr()
        .is_multiple_of(rustix::param::page_size());
    require!(aligned, "a region is not aligned to a page");
    // SAFETY: the region is aligned, mapped while it is borrowed, and used only through atomics.
    Ok(unsafe { std::slice::from_raw_parts(region.base().cast(), region.size() / 8) })
}
