//! Checks a constructor's arguments, and works out the bounds and the plan that they give.

use super::bounds::Bounds;
use super::plan::Plan;
use super::{Constructor, Datatype, Distribution, Order, Slice, Spread};
use crate::{Result, ensure, error};

/// A type map without its signature. Methods return `None` on overflow.
#[derive(Clone)]
pub(super) struct Layout {
    pub bounds: Bounds,
    pub plan: Plan,
}

impl Layout {
    pub fn new(constructor: &Constructor) -> Result<Self> {
        check(constructor)?;
        compile(constructor)
            .ok_or_else(|| error!(Arg, "the datatype's size or bounds pass 2^63 bytes"))
    }

    #[inline(always)]
    pub fn of(datatype: &Datatype) -> Self {
        Self {
            bounds: datatype.inner().bounds,
            plan: datatype.plan().clone(),
        }
    }

    /// `len` items of `datatype`, end to end.
    #[inline(always)]
    fn block(datatype: &Datatype, len: usize) -> Option<Self> {
        Self::of(datatype).repeated(len, datatype.extent())
    }

    #[inline(always)]
    pub fn repeated(self, count: usize, stride: isize) -> Option<Self> {
        let bounds = self.bounds.repeated(count, stride)?;
        Some(Self {
            bounds,
            plan: self.plan.repeated(count, stride),
        })
    }

    #[inline(always)]
    pub fn shifted(self, offset: isize) -> Option<Self> {
        Some(Self {
            bounds: self.bounds.shifted(offset)?,
            plan: self.plan.shifted(offset),
        })
    }

    #[inline(always)]
    pub fn resized(self, lb: isize, extent: isize) -> Option<Self> {
        Some(Self {
            bounds: self.bounds.resized(lb, extent)?,
            ..self
        })
    }

    pub fn joined(pieces: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let (mut bounds, mut plans) = (Bounds::EMPTY, Vec::with_capacity(pieces.size_hint().0));
        for piece in pieces {
            let piece = piece?;
            bounds = bounds.joined(piece.bounds)?;
            plans.push(piece.plan);
        }
        Some(Self {
            bounds,
            plan: Plan::joined(plans),
        })
    }
}

fn compile(constructor: &Constructor) -> Option<Layout> {
    use Constructor::*;
    let unit = match constructor {
        Vector { old, .. } | Indexed { old, .. } | IndexedBlock { old, .. } => old.extent(),
        _ => 1,
    };
    let placed = |block: Option<Layout>, at: &isize| block?.shifted(at.checked_mul(unit)?);
    match constructor {
        Dup(old) => Some(Layout::of(old)),
        Contiguous { count, old } => Layout::block(old, *count),
        Vector {
            count,
            block_len,
            stride,
            old,
        }
        | Hvector {
            count,
            block_len,
            stride,
            old,
        } => Layout::block(old, *block_len)?.repeated(*count, stride.checked_mul(unit)?),
        Indexed {
            block_lens,
            displacements,
            old,
        }
        | Hindexed {
            block_lens,
            displacements,
            old,
        } => {
            let blocks = block_lens.iter().zip(displacements);
            Layout::joined(blocks.map(|(len, at)| placed(Layout::block(old, *len), at)))
        }
        IndexedBlock {
            block_len,
            displacements,
            old,
        }
        | HindexedBlock {
            block_len,
            displacements,
            old,
        } => {
            let block = Layout::block(old, *block_len);
            Layout::joined(displacements.iter().map(|at| placed(block.clone(), at)))
        }
        Struct {
            block_lens,
            displacements,
            types,
        } => {
            let blocks = types.iter().zip(block_lens).zip(displacements);
            let all = Layout::joined(
                blocks.map(|((old, len), at)| placed(Layout::block(old, *len), at)),
            )?;
            Some(Layout {
                bounds: all.bounds.padded()?,
                ..all
            })
        }
        Subarray {
            dimensions,
            order,
            old,
        } => array(
            old,
            *order,
            dimensions.iter().map(Share::of_slice).collect(),
        ),
        Darray {
            size,
            rank,
            dimensions,
            order,
            old,
        } => {
            let mut processes_after = *size;
            let shares = dimensions.iter().map(|spread| {
                processes_after /= spread.processes;
                Share::of_spread(spread, rank / processes_after % spread.processes)
            });
            array(old, *order, shares.collect::<Option<_>>()?)
        }
        Resized { lb, extent, old } => Layout::of(old).resized(*lb, *extent),
        F90Real { .. } | F90Complex { .. } | F90Integer { .. } | ValueIndex(_) => {
            unreachable!("unnamed predefined types have a basic type's layout")
        }
    }
}

/// The indexes taken from one dimension of an array: blocks a period apart, the last cut short.
struct Share {
    size: usize,
    start: usize,
    block: usize,
    period: usize,
}

impl Share {
    fn of_slice(slice: &Slice) -> Self {
        let period = slice.size.max(1);
        Self {
            size: slice.size,
            start: slice.start,
            block: slice.subsize,
            period,
        }
    }

    fn of_spread(spread: &Spread, coordinate: usize) -> Option<Self> {
        let block = match (spread.distribution, spread.block) {
            (Distribution::None, _) => spread.size,
            (_, Some(block)) => block as usize,
            (Distribution::Block, None) => spread.size.div_ceil(spread.processes),
            (Distribution::Cyclic, None) => 1,
        };
        let period = block.checked_mul(spread.processes)?.max(1);
        Some(Self {
            size: spread.size,
            start: block * coordinate,
            block,
            period,
        })
    }

    /// The share of a row of `item`s that lie `step` bytes apart.
    #[inline(always)]
    fn of(&self, item: Layout, step: isize) -> Option<Layout> {
        let bytes = |items: usize| isize::try_from(items).ok()?.checked_mul(step);
        let left = self.size.saturating_sub(self.start);
        let (periods, last) = (left / self.period, self.block.min(left % self.period));
        let (whole, cut) = if last == self.block {
            (periods + 1, 0)
        } else {
            (periods, last)
        };
        let blocks = |item: Layout| {
            item.repeated(self.block, step)?
                .repeated(whole, bytes(self.period)?)
        };
        if cut == 0 {
            return blocks(item)?.shifted(bytes(self.start)?);
        }
        let tail = (item.clone().repeated(cut, step)?).shifted(bytes(periods * self.period)?);
        Layout::joined([blocks(item), tail].into_iter())?.shifted(bytes(self.start)?)
    }
}

fn array(old: &Datatype, order: Order, mut shares: Vec<Share>) -> Option<Layout> {
    if order == Order::C {
        shares.reverse();
    }
    let (mut layout, mut step) = (Layout::of(old), old.extent());
    for share in shares {
        layout = share.of(layout, step)?;
        step = step.checked_mul(share.size.try_into().ok()?)?;
    }
    layout.resized(0, step)
}

fn check(constructor: &Constructor) -> Result<()> {
    use Constructor::*;
    let same = |what: &str, len: usize, displacements: &[isize]| {
        let wanted = displacements.len();
        ensure!(
            len == wanted,
            Arg,
            "there are {len} {what} for {wanted} displacements"
        );
        Ok(())
    };
    match constructor {
        Indexed {
            block_lens,
            displacements,
            ..
        }
        | Hindexed {
            block_lens,
            displacements,
            ..
        } => same("block lengths", block_lens.len(), displacements),
        Struct {
            block_lens,
            displacements,
            types,
        } => {
            same("block lengths", block_lens.len(), displacements)?;
            same("types", types.len(), displacements)
        }
        Subarray { dimensions, .. } => check_slices(dimensions),
        Darray {
            size,
            rank,
            dimensions,
            ..
        } => check_spreads(*size, *rank, dimensions),
        _ => Ok(()),
    }
}

fn check_slices(dimensions: &[Slice]) -> Result<()> {
    ensure!(
        !dimensions.is_empty(),
        Dims,
        "ndims is 0, but an array needs a dimension"
    );
    for (
        i,
        &Slice {
            size,
            subsize,
            start,
        },
    ) in dimensions.iter().enumerate()
    {
        ensure!(
            subsize <= size && start <= size - subsize,
            Arg,
            "in dimension {i}, subsize {subsize} from start {start} does not fit size {size}"
        );
    }
    Ok(())
}

fn check_spreads(size: usize, rank: usize, dimensions: &[Spread]) -> Result<()> {
    ensure!(
        !dimensions.is_empty(),
        Dims,
        "ndims is 0, but an array needs a dimension"
    );
    ensure!(rank < size, Rank, "rank is {rank}, but size is {size}");
    let grid = dimensions
        .iter()
        .fold(1, |all: usize, spread| all.saturating_mul(spread.processes));
    ensure!(
        grid == size,
        Arg,
        "the process grid has {grid} places, but size is {size}"
    );
    for (
        i,
        &Spread {
            size,
            distribution,
            block,
            processes,
        },
    ) in dimensions.iter().enumerate()
    {
        match (distribution, block) {
            (Distribution::None, _) => {
                ensure!(
                    processes == 1,
                    Arg,
                    "dimension {i} is not distributed, but has {processes} processes"
                );
            }
            (_, None) => {}
            (_, Some(block)) => {
                ensure!(
                    block > 0,
                    Arg,
                    "darg is {block} in dimension {i}, but must be positive"
                );
                ensure!(
                    distribution == Distribution::Cyclic
                        || processes.saturating_mul(block as usize) >= size,
                    Arg,
                    "in dimension {i}, {processes} blocks of {block} do not cover size {size}"
                );
            }
        }
    }
    Ok(())
}
