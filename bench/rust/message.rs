//! Ping-pongs, bursts and exchanges, of bytes and of scattered doubles.

use mpir::{Any, Comm, Layout, Result};

use crate::Case;
use crate::harness::*;

const TAG: u32 = 1;
const ACK_TAG: u32 = 2;

pub const CASES: &[Case] = &[
    ("latency", |world| ping_pong(world, send, recv)),
    ("latency-fresh", fresh_ping_pong),
    ("latency-wildcard", |world| {
        ping_pong(world, send, |world, data, _| {
            world.recv(data, Any, Any).map(drop)
        })
    }),
    ("latency-probe", |world| {
        ping_pong(world, send, |world, data, peer| {
            let len = world.probe(peer, TAG)?.count();
            recv(world, &mut data[..len], peer)
        })
    }),
    ("latency-ssend", |world| {
        ping_pong(
            world,
            |world, data, peer| world.send_synchronous(data, peer, TAG),
            recv,
        )
    }),
    ("window", window::<false>),
    ("window-blocking", window::<true>),
    ("exchange", |world| {
        exchange(world, |out, next, into, previous| {
            world.scope(|start| {
                start.recv(into, previous, TAG)?;
                start.send(out, next, TAG).map(drop)
            })
        })
    }),
    ("sendrecv", |world| {
        exchange(world, |out, next, into, previous| {
            world.send_recv(out, next, into, previous, TAG).map(drop)
        })
    }),
    ("type-column", |world| {
        let n = sample().size;
        scattered(world, n * n, Layout::strided(n, 1, n)?)
    }),
    ("type-face", |world| {
        let n = sample().size;
        scattered(
            world,
            n * n * n,
            Layout::subarray([n; 3], [0..n, 0..n, 0..3])?,
        )
    }),
];

#[inline]
fn send(world: &Comm, data: &[u8], peer: usize) -> Result<()> {
    world.send(data, peer, TAG)
}

#[inline]
fn recv(world: &Comm, data: &mut [u8], peer: usize) -> Result<()> {
    world.recv(data, peer, TAG).map(drop)
}

fn ping_pong(
    world: &Comm,
    send: impl Fn(&Comm, &[u8], usize) -> Result<()>,
    recv: impl Fn(&Comm, &mut [u8], usize) -> Result<()>,
) -> Result<()> {
    let peer = 1 - world.rank();
    with_buffers([sample().size; 2], |out, into| {
        fill_pattern(out, world.rank());
        measure(2, |_| {
            (0..2).try_for_each(|receiver| match receiver == peer {
                true => send(world, out, peer),
                false => recv(world, into, peer),
            })
        })?;
        assert_pattern(into, peer);
        Ok(())
    })
}

fn fresh_ping_pong(world: &Comm) -> Result<()> {
    let peer = 1 - world.rank();
    with_buffers([sample().size; 2], |out, into| {
        measure(2, |round| {
            (2 * round..2 * round + 2).try_for_each(|turn| {
                if turn % 2 == peer {
                    return recv(world, into, peer).map(|()| read_fresh(into, turn));
                }
                write_fresh(out, turn);
                send(world, out, peer)
            })
        })
    })
}

fn window<const BLOCKING: bool>(world: &Comm) -> Result<()> {
    let (size, peer) = (sample().size, 1 - world.rank());
    let messages = ((8 << 20) / (size + 1)).clamp(2, 64);
    with_buffers([messages * size; 2], |out: &mut [u8], into| {
        fill_pattern(out, world.rank());
        measure(messages, |_| {
            if peer == 1 {
                let mut pieces = (0..messages).map(|index| &out[index * size..][..size]);
                match BLOCKING {
                    true => pieces.try_for_each(|piece| send(world, piece, peer))?,
                    false => world.scope(|start| {
                        pieces.try_for_each(|piece| start.send(piece, peer, TAG).map(drop))
                    })?,
                }
                return world.recv(&mut 0_u8, peer, ACK_TAG).map(drop);
            }
            let mut rest = &mut *into;
            let mut pieces = (0..messages).filter_map(|_| rest.split_off_mut(..size));
            match BLOCKING {
                true => pieces.try_for_each(|piece| recv(world, piece, peer))?,
                false => world.scope(|start| {
                    pieces.try_for_each(|piece| start.recv(piece, peer, TAG).map(drop))
                })?,
            }
            world.send(&0_u8, peer, ACK_TAG)
        })?;
        if peer == 0 {
            assert_pattern(into, peer);
        }
        Ok(())
    })
}

fn exchange(
    world: &Comm,
    exchange: impl Fn(&[u8], usize, &mut [u8], usize) -> Result<()>,
) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    with_buffers([sample().size; 2], |out, into| {
        fill_pattern(out, rank);
        measure(1, |_| exchange(out, next, into, previous))?;
        assert_pattern(into, previous);
        Ok(())
    })
}

fn scattered(world: &Comm, len: usize, layout: Layout<f64>) -> Result<()> {
    let (alone, peer) = (Comm::alone()?, 1 - world.rank());
    let mut packed = vec![0.0; layout.len()];
    with_buffers([len; 2], |out, into| {
        fill_pattern(&mut packed, world.rank());
        alone.send_recv(&packed, 0, &mut layout.view_mut(out)?, 0, TAG)?;
        measure(1, |_| {
            let (out, mut into) = (layout.view(out)?, layout.view_mut(into)?);
            world.send_recv(&out, peer, &mut into, peer, TAG).map(drop)
        })?;
        alone.send_recv(&layout.view(into)?, 0, &mut packed, 0, TAG)?;
        assert_pattern(&packed, peer);
        Ok(())
    })
}
