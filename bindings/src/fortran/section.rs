//! The datatype that finds a buffer's items in an array section, where they lie.

use std::cell::RefCell;
use std::collections::VecDeque;

use mpir::datatype::{Constructor, Predefined};

use super::contract::{Axis, Shape};
use crate::prelude::*;

/// A committed type whose item `n`, below `parts`, is the `n`th `count` items of `old` in `shape`.
pub fn datatype(shape: &Shape, parts: usize, count: usize, old: &Datatype) -> Result<Datatype> {
    let Some(named) = old.as_predefined() else {
        return make(shape, parts, count, old);
    };
    let key = (*shape, parts, count, named);
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, found)) = recent.iter().find(|it| it.0 == key) {
            return Ok(found.clone());
        }
        let new = make(shape, parts, count, old)?;
        recent.truncate(KEPT - 1);
        recent.push_front((key, new.clone()));
        Ok(new)
    })
}

/// Enough for the faces and edges of a few grids.
const KEPT: usize = 32;

type Key = (Shape, usize, usize, Predefined);

thread_local! {
    /// Programs send sections of the same few shapes at every step.
    static RECENT: RefCell<VecDeque<(Key, Datatype)>> = const { RefCell::new(VecDeque::new()) };
}

fn make(shape: &Shape, parts: usize, count: usize, old: &Datatype) -> Result<Datatype> {
    check_bounds(shape, parts.saturating_mul(count), old)?;
    let grid = grid(shape, old);
    let new = match &grid {
        Some(grid) => first_items(grid, count, old)?,
        None => piecewise(shape, count, old)?,
    };
    let new = match parts {
        1 => new,
        _ => Datatype::new(Constructor::Resized {
            lb: 0,
            extent: part_stride(grid.as_deref(), count)?,
            old: new,
        })?,
    };
    new.commit();
    Ok(new)
}

fn check_bounds(shape: &Shape, count: usize, old: &Datatype) -> Result {
    let (size, last) = (shape.size(), (count as i128 - 1) * old.extent() as i128);
    let start = old.true_lb() as i128 + last.min(0);
    let end = old.true_lb() as i128 + old.true_extent() as i128 + last.max(0);
    ensure!(
        start >= 0 && end <= size as i128,
        Buffer,
        "{count} items reach from byte {start} to byte {end} of an array section of {size} bytes"
    );
    Ok(())
}

/// The section as a grid of items, if no item crosses the end of a run.
fn grid(shape: &Shape, old: &Datatype) -> Option<Vec<Axis>> {
    let stride = old.extent();
    let is_boxed = old.true_lb() + old.true_extent() <= stride;
    (is_boxed && shape.run.is_multiple_of(stride as usize)).then(|| {
        let len = shape.run / stride as usize;
        [&[Axis { len, stride }], shape.axes()].concat()
    })
}

/// Whole planes, then whole rows of the next plane, and so on down to single items.
fn first_items(grid: &[Axis], count: usize, old: &Datatype) -> Result<Datatype> {
    let repeat = |count, axis: &Axis, old: &Datatype| {
        Datatype::new(Constructor::Hvector {
            count,
            block_len: 1,
            stride: axis.stride,
            old: old.clone(),
        })
    };
    // For each axis, what one step along it covers, and how many items that is.
    let mut steps = vec![(old.clone(), 1)];
    for (below, axis) in grid[..grid.len() - 1].iter().enumerate() {
        let (step, items) = &steps[below];
        steps.push((repeat(axis.len, axis, step)?, items * axis.len));
    }
    let (mut pieces, mut offset, mut left) = (Pieces::default(), 0, count);
    for (axis, (step, items)) in grid.iter().zip(&steps).rev() {
        let whole = left / items;
        if whole > 0 {
            pieces.push(offset, 1, repeat(whole, axis, step)?);
        }
        offset += whole as isize * axis.stride;
        left %= items;
    }
    pieces.join()
}

/// Follows each stretch of one basic type through the runs that it crosses.
fn piecewise(shape: &Shape, count: usize, old: &Datatype) -> Result<Datatype> {
    let (mut pieces, mut packed) = (Pieces::default(), 0);
    old.each_basic(count, &mut |basic, len| {
        let basic = Datatype::predefined(basic);
        let stretch = packed..packed + len * basic.size();
        packed = stretch.end;
        old.segments(stretch, |start, len| {
            let (mut byte, end) = (start as usize, start as usize + len);
            while byte < end {
                let len = (end - byte).min(shape.run - byte % shape.run);
                let unit = match len.is_multiple_of(basic.size()) {
                    true => &basic,
                    false => &Datatype::predefined(Predefined::Byte),
                };
                pieces.push(
                    offset_of(shape, byte),
                    len / unit.size(),
                    Datatype::clone(unit),
                );
                byte += len;
            }
        });
    });
    pieces.join()
}

/// The distance from each `count` items to the next, which must be the same throughout.
fn part_stride(grid: Option<&[Axis]>, count: usize) -> Result<isize> {
    let stride = grid
        .and_then(<[Axis]>::split_last)
        .and_then(|(last, rest)| {
            let items: usize = rest.iter().map(|axis| axis.len).product();
            (count.is_multiple_of(items)).then(|| (count / items) as isize * last.stride)
        });
    let uneven = "the partitions of an array section must be whole steps along its last dimension";
    stride.ok_or_else(|| error!(Buffer, "{uneven}"))
}

/// How far the section's byte of this number is from its first.
fn offset_of(shape: &Shape, byte: usize) -> isize {
    let (mut offset, mut runs) = ((byte % shape.run) as isize, byte / shape.run);
    for axis in shape.axes() {
        offset += (runs % axis.len) as isize * axis.stride;
        runs /= axis.len;
    }
    offset
}

#[derive(Default)]
struct Pieces {
    displacements: Vec<isize>,
    block_lens: Vec<usize>,
    types: Vec<Datatype>,
}

impl Pieces {
    fn push(&mut self, displacement: isize, len: usize, datatype: Datatype) {
        self.displacements.push(displacement);
        self.block_lens.push(len);
        self.types.push(datatype);
    }

    fn join(self) -> Result<Datatype> {
        Datatype::new(Constructor::Struct {
            block_lens: self.block_lens,
            displacements: self.displacements,
            types: self.types,
        })
    }
}
