//! Packets arrive: all of them, in order and unchanged.

use std::collections::BTreeSet;

use fastrand::Rng;
use mpid_api::{Device, Header, Lane, Payload, Result, Sent};

use crate::port::Port;
use crate::process::Process;
use crate::stamp::Place;

/// Larger payloads are not tried, whatever the limit.
const LARGEST: usize = 1 << 24;

pub fn delivery(process: &Process) -> Result<()> {
    all_to_all(process, false)
}

pub fn order(process: &Process) -> Result<()> {
    all_to_all(process, true)
}

pub fn integrity(process: &Process) -> Result<()> {
    let mut port = Port::open(process, 0)?;
    let peer = (1 - process.number, 0);
    let extremes = [Header(0, 0), Header(u64::MAX, u64::MAX), Header(0, 1 << 63)];
    port.awaited = extremes.map(|header| (peer, header)).into();
    for header in extremes {
        let target = port.target(peer)?;
        port.until(format_args!("room"), |port| {
            Ok(port.lane.try_send(target, header, Payload::bytes(&[]))? != Sent::Full)
        })?;
    }
    for len in boundary_sizes(process, peer.0)? {
        // Once as bytes, and once packed.
        port.send(peer, len)?;
        port.send(peer, len)?;
    }
    process.post("sent", port.sent(peer).into())?;
    let count = port.wait(peer.0, "sent")?;
    port.receive(peer, count as u32)?;
    require!(port.awaited.is_empty(), "{:?} never came", port.awaited);
    port.finish()
}

/// First a lone packet, which may have to make contact, then a burst, then a pair, and last a
/// packet whose promised partner never comes.
pub fn unattended(process: &Process) -> Result<()> {
    let mut port = Port::open(process, 0)?;
    for (count, is_paired) in [(1, false), (21, false), (23, true), (24, true)] {
        let title = format!("got-{count}");
        if process.number == 0 {
            if is_paired {
                let peer = port.target((1, 0))?.endpoint;
                port.lane.pair_next(peer);
            }
            (port.sent((1, 0))..count).try_for_each(|_| port.send((1, 0), 8))?;
            process.wait(1, &title);
        } else {
            port.receive((0, 0), count)?;
            process.post(&title, 0)?;
        }
    }
    port.finish()
}

/// Sends `count` packets of mixed sizes to each of `peers`, and receives as many from each.
pub fn exchange(port: &mut Port<'_>, peers: &[Place], count: u32) -> Result<()> {
    let mut rng = Rng::with_seed(port.process.number.into());
    let before: Vec<_> = peers.iter().map(|&peer| port.sent(peer)).collect();
    for _ in 0..count {
        for &peer in peers {
            let most = port.process.max_payload(peer.0)?.min(1 << rng.u32(..18));
            port.send(peer, rng.usize(..=most))?;
        }
    }
    (peers.iter().zip(before)).try_for_each(|(&peer, before)| port.receive(peer, before + count))
}

fn all_to_all(process: &Process, ordered: bool) -> Result<()> {
    let mut port = Port::open(process, 0)?;
    port.ordered = ordered;
    let peers: Vec<_> = process.all().map(|number| (number, 0)).collect();
    exchange(&mut port, &peers, 1500)?;
    port.finish()
}

/// Every small size, and those around each power of two and each limit.
fn boundary_sizes(process: &Process, peer: u32) -> Result<BTreeSet<usize>> {
    let limits = process.devices.limits(peer)?;
    let most = LARGEST.min(limits.max_payload as usize);
    let stated = [limits.min_piece as usize, limits.eager as usize, most];
    let edges = (9..LARGEST.ilog2()).map(|bits| 1 << bits).chain(stated);
    // A device's own header shifts its edges down.
    let near = |edge: usize| {
        let below = [64, 48, 40, 32, 24, 16, 8, 1, 0].map(|gap| edge.saturating_sub(gap));
        below.into_iter().chain([edge + 1])
    };
    let sizes = (0..=320).chain(edges.flat_map(near));
    Ok(sizes.filter(|&len| len <= most).collect())
}
