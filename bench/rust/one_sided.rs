//! One-sided access to the next rank's window, by all ranks at once. What fetches needs no flush.

use std::hint::black_box;

use mpir::{Access, Comm, Layout, Result, Sum, Window};

use crate::Case;
use crate::harness::*;

const IN_BURST: usize = 64;

pub const CASES: &[Case] = &[
    ("rma-put", |world| {
        puts(world, 1, |window, data, to| {
            flushed(window, to, 1, |at| at.start_put(data, to, 0))
        })
    }),
    ("rma-put-burst", |world| {
        puts(world, IN_BURST, |window, data, to| {
            let len = data.len() / IN_BURST;
            flushed(window, to, IN_BURST, |at| {
                let mut pieces = data.chunks_exact(len).zip((0..).step_by(len));
                pieces.try_for_each(|(piece, index)| at.start_put(piece, to, index))
            })
        })
    }),
    ("rma-put-fence", |world| {
        puts(world, 1, |window, data, to| {
            window.fence(|at| measure(1, |_| at.start_put(data, to, 0).and_then(|()| at.fence())))
        })
    }),
    ("rma-put-lock", |world| {
        puts(world, 1, |window, data, to| {
            measure(1, |_| window.lock(to, |at| at.start_put(data, to, 0)))
        })
    }),
    ("rma-put-post-start", |world| {
        puts(world, 1, |window, data, to| {
            let origins = world.group().include(&[next(world, world.size() - 1)])?;
            let targets = world.group().include(&[to])?;
            measure(1, |_| {
                window.expose(&origins, &targets, |at| at.start_put(data, to, 0))
            })
        })
    }),
    ("rma-put-strided", strided),
    ("rma-get", get),
    ("rma-accumulate", |world| {
        adds(world, |at, data, to| {
            at.accumulate(data, to, 0, Sum).and_then(|()| at.flush(to))
        })
    }),
    ("rma-fetch-and-op", |world| {
        adds(world, |at, data, to| {
            at.fetch_and(data[0], to, 0, Sum).map(drop)
        })
    }),
    ("rma-compare-and-swap", compare_and_swap),
    ("rma-window", |world| {
        measure(1, |_| Window::new(world, sample().size / 8, 0.0).map(drop))
    }),
];

fn next(world: &Comm, steps: usize) -> usize {
    (world.rank() + steps) % world.size()
}

/// Times `access` and a flush, within a lock on all.
fn flushed<'env, T: mpir::Plain>(
    window: &Window<T>,
    target: usize,
    operations: usize,
    mut access: impl FnMut(&Access<'_, 'env, T>) -> Result<()>,
) -> Result<()> {
    window.lock_all(|at| measure(operations, |_| access(at).and_then(|()| at.flush(target))))
}

fn puts(
    world: &Comm,
    burst: usize,
    time: impl FnOnce(&mut Window<f64>, &[f64], usize) -> Result<()>,
) -> Result<()> {
    let len = burst * sample().size / 8;
    with_buffers([len, 0], |data, _| {
        fill_pattern(data, world.rank());
        let mut window = Window::new(world, len, 0.0)?;
        time(&mut window, data, next(world, 1))?;
        world.barrier()?;
        assert_pattern(&window.local()?, next(world, world.size() - 1));
        Ok(())
    })
}

fn strided(world: &Comm) -> Result<()> {
    let (len, to) = (sample().size / 8, next(world, 1));
    let (mut window, spread) = (
        Window::new(world, 2 * len, 0.0)?,
        Layout::strided(len, 1, 2)?,
    );
    with_buffers([len, 0], |data, _| {
        data.fill(1.0);
        flushed(&window, to, 1, |at| at.start_put(&*data, to, &spread))
    })?;
    world.barrier()?;
    assert_eq!(*window.local()?, [1.0, 0.0].repeat(len));
    Ok(())
}

fn get(world: &Comm) -> Result<()> {
    let (len, from) = (sample().size / 8, next(world, 1));
    let mut window = Window::new(world, len, 0.0)?;
    fill_pattern(&mut window.local()?, world.rank());
    world.barrier()?;
    with_buffers([len, 0], |data, _| {
        window.lock_all(|at| measure(1, |_| at.get(black_box(&mut *data), from, 0)))?;
        assert_pattern(data, from);
        Ok(())
    })
}

fn adds(
    world: &Comm,
    add: impl Fn(&Access<'_, '_, f64>, &[f64], usize) -> Result<()>,
) -> Result<()> {
    let (len, to, mut total) = (sample().size / 8, next(world, 1), 0.0);
    let mut window = Window::new(world, len, 0.0)?;
    with_buffers([len, 0], |data, _| {
        data.fill(1.0);
        window.lock_all(|at| measure(1, |_| add(at, data, to).map(|()| total += 1.0)))
    })?;
    world.barrier()?;
    assert_eq!(*window.local()?, vec![total; len]);
    Ok(())
}

fn compare_and_swap(world: &Comm) -> Result<()> {
    let (mut window, to, mut swaps) = (Window::new(world, 1, 0_i64)?, next(world, 1), 0);
    window.lock_all(|at| {
        measure(1, |_| {
            at.compare_and_swap(swaps, swaps + 1, to, 0)
                .map(|_| swaps += 1)
        })
    })?;
    world.barrier()?;
    assert_eq!(window.local()?[0], swaps);
    Ok(())
}
