//! Items scattered over a slice: their layout, compiled once, and views of it on particular data.

use std::marker::PhantomData;
use std::ops::Range;

use super::data::Region;
use super::plain::{Shape, with_extent};
use super::{Buffer, BufferMut, Data, DataMut, Plain};
use crate::datatype::{self, Constructor, Datatype, Order, Slice};
use crate::{Result, ensure, error};

/// Which items of a slice take part in a message: MPI's derived datatype. Make it once, and lay it
/// on any slice with [`view`](Self::view) or [`view_mut`](Self::view_mut).
///
/// It also picks places in a [`Window`](crate::Window), and repeats as the view of a [`File`](crate::File).
///
/// ```
/// # mpir_local::run(2, |world| {
/// let matrix = [1, 2, 3,
///               4, 5, 6];
/// let last_column = mpir::Layout::subarray([2, 3], [0..2, 2..3])?;
/// if world.rank() == 0 {
///     world.send(&last_column.view(&matrix)?, 1, 0)?;
/// } else {
///     assert_eq!(world.recv_vec::<i32>(0, 0)?.0, [3, 6]);
/// }
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
pub struct Layout<T> {
    pub(super) datatype: Datatype,
    len: usize,
    item: PhantomData<T>,
}

/// The items that a [`Layout`] picks from a slice, for sending.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T> {
    pub(super) buffer: datatype::Buffer<'a>,
    len: usize,
    items: PhantomData<&'a [T]>,
}

/// The items that a [`Layout`] picks from a slice, for receiving into.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(super) View<'a, T>, PhantomData<&'a mut [T]>);

/// Layouts for sending from and receiving into one slice at once, as in a halo exchange.
/// It checks once that nothing else touches what is received into.
///
/// ```
/// # mpir_local::run(2, |world| {
/// use mpir::{Layout, Split};
/// let column = |at| Layout::subarray([2, 2], [0..2, at..at + 1]);
/// let halo = Split::new([column(0)?], [column(1)?])?;
///
/// let (own, other) = (world.rank(), 1 - world.rank());
/// let mut grid = [own; 4];
/// let ([edge], [mut ghosts]) = halo.views(&mut grid)?;
/// world.send_recv(&edge, other, &mut ghosts, other, 0)?;
/// assert_eq!(grid, [own, other, own, other]);
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
pub struct Split<T, const READS: usize, const WRITES: usize> {
    reads: [Layout<T>; READS],
    writes: [Layout<T>; WRITES],
}

impl<T: Plain> Layout<T> {
    /// `count` blocks of `block` items, whose starts are `stride` items apart.
    /// In a file it repeats every `count * stride` items.
    pub fn strided(count: usize, block: usize, stride: usize) -> Result<Self> {
        ensure!(
            block <= stride,
            Type,
            "blocks of {block} items overlap at a stride of {stride}"
        );
        let vector = Constructor::Vector {
            count,
            block_len: block,
            stride: signed(stride)?,
            old: item::<T>(),
        };
        Self::new(vector, count.saturating_mul(stride))
    }

    /// The cells within `ranges` of an array with these `dimensions`, of which the last varies
    /// fastest. In a file it repeats with the whole array.
    pub fn subarray<const N: usize>(
        dimensions: [usize; N],
        ranges: [Range<usize>; N],
    ) -> Result<Self> {
        let slice = |(size, range): (usize, Range<usize>)| {
            let fits = range.start <= range.end && range.end <= size;
            ensure!(fits, Arg, "{range:?} is not within a dimension of {size}");
            Ok(Slice {
                size,
                subsize: range.len(),
                start: range.start,
            })
        };
        let slices = dimensions.into_iter().zip(ranges).map(slice);
        let slices: Vec<_> = slices.collect::<Result<_>>()?;
        if slices.iter().any(|slice| slice.subsize == 0) {
            return Self::indexed([]);
        }
        let subarray = Constructor::Subarray {
            dimensions: slices,
            order: Order::C,
            old: item::<T>(),
        };
        Self::new(
            subarray,
            dimensions.into_iter().fold(1, usize::saturating_mul),
        )
    }

    /// The items in these ranges, which must not overlap, in this order.
    /// In a file it repeats from the end of the last.
    pub fn indexed(ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let ranges: Vec<_> = ranges.into_iter().collect();
        let starts = ranges.iter().map(|range| signed(range.start));
        let indexed = Constructor::Indexed {
            block_lens: ranges.iter().map(Range::len).collect(),
            displacements: starts.collect::<Result<_>>()?,
            old: item::<T>(),
        };
        let end = ranges.iter().map(|range| range.end).max();
        Self::new(indexed, end.unwrap_or(0))
            .and_then(|layout| check_apart(&[], std::slice::from_ref(&layout)).map(|()| layout))
    }

    /// The same layout, `items` further on. In a file it repeats as often as before.
    pub fn offset(&self, items: usize) -> Result<Self> {
        let moved = Datatype::new(Constructor::HindexedBlock {
            block_len: 1,
            displacements: vec![signed(items.saturating_mul(size_of::<T>()))?],
            old: self.datatype.clone(),
        })?;
        let datatype = with_extent(moved, self.datatype.extent() as usize)?;
        Ok(Self { datatype, ..*self })
    }

    /// The number of items that it picks.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it picks none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its items of `slice`, or an error if that is too short.
    #[inline]
    pub fn view<'a>(&'a self, slice: &'a [T]) -> Result<View<'a, T>> {
        self.lay_on(slice)
    }

    /// The same, for receiving into.
    #[inline]
    pub fn view_mut<'a>(&'a self, slice: &'a mut [T]) -> Result<ViewMut<'a, T>> {
        Ok(ViewMut(
            self.lay_on(std::ptr::from_mut(slice))?,
            PhantomData,
        ))
    }

    fn new(constructor: Constructor, period: usize) -> Result<Self> {
        let extent = period.saturating_mul(size_of::<T>());
        let datatype = with_extent(Datatype::new(constructor)?, extent)?;
        Ok(Self {
            len: datatype.size().checked_div(T::PACKED).unwrap_or(0),
            datatype,
            item: PhantomData,
        })
    }

    /// The caller has borrowed the slice for as long as the layout.
    #[inline]
    fn lay_on(&self, slice: *const [T]) -> Result<View<'_, T>> {
        let end = (self.datatype.true_lb() + self.datatype.true_extent()) as usize;
        ensure!(
            end <= slice.len() * size_of::<T>() || self.len == 0,
            Buffer,
            "the layout needs {} items, but the slice has {}",
            end.div_ceil(size_of::<T>()),
            slice.len()
        );
        Ok(View {
            // SAFETY: no displacement is negative, and the last byte lies in the slice.
            buffer: unsafe { datatype::Buffer::new(slice.cast(), 1, &self.datatype) },
            len: self.len,
            items: PhantomData,
        })
    }
}

impl<T: Plain, const READS: usize, const WRITES: usize> Split<T, READS, WRITES> {
    /// An error if one of `writes` shares an item with any other layout.
    pub fn new(reads: [Layout<T>; READS], writes: [Layout<T>; WRITES]) -> Result<Self> {
        check_apart(&reads, &writes).map(|()| Self { reads, writes })
    }

    /// Each layout's view of `slice`, or an error if that is too short.
    #[inline]
    #[allow(clippy::type_complexity, reason = "an alias would hide what it gives")]
    pub fn views<'a>(
        &'a self,
        slice: &'a mut [T],
    ) -> Result<([View<'a, T>; READS], [ViewMut<'a, T>; WRITES])> {
        let slice = std::ptr::from_mut(slice);
        for layout in self.reads.iter().chain(&self.writes) {
            layout.lay_on(slice)?;
        }
        let view = |layout: &'a Layout<T>| layout.lay_on(slice).expect("it was just found to fit");
        let writes = self.writes.each_ref().map(view);
        let writes = writes.map(|view| ViewMut(view, PhantomData));
        Ok((self.reads.each_ref().map(view), writes))
    }
}

fn item<T: Plain>() -> Datatype {
    Shape::whole::<T>().datatype.clone()
}

fn signed(number: usize) -> Result<isize> {
    isize::try_from(number).map_err(|_| error!(Arg, "{number} is too far for any slice"))
}

fn check_apart<T>(reads: &[Layout<T>], writes: &[Layout<T>]) -> Result<()> {
    let mut runs = Vec::new();
    for (layouts, is_written) in [(reads, false), (writes, true)] {
        for Layout { datatype, .. } in layouts {
            let note = |start, len| runs.push((start as usize, len, is_written));
            datatype.segments(0..datatype.size(), note);
        }
    }
    runs.sort_unstable();
    let (mut touched, mut written) = (0, 0);
    for (start, len, is_written) in runs {
        ensure!(
            start >= if is_written { touched } else { written },
            Type,
            "item {} is picked twice",
            start / size_of::<T>()
        );
        touched = touched.max(start + len);
        written = if is_written { start + len } else { written };
    }
    Ok(())
}

// SAFETY: the view borrows the items that its buffer describes.
unsafe impl<T: Plain> Data for View<'_, T> {
    type Item = T;

    #[inline(always)]
    fn region(&self) -> Region<'_> {
        let (buffer, len) = (self.buffer, self.len);
        Region { buffer, len }
    }
}

// SAFETY: as for a `View`.
unsafe impl<T: Plain> Data for ViewMut<'_, T> {
    type Item = T;

    #[inline(always)]
    fn region(&self) -> Region<'_> {
        self.0.region()
    }
}

// SAFETY: nothing else can reach its items.
unsafe impl<T: Plain> DataMut for ViewMut<'_, T> {
    #[inline(always)]
    fn region_mut(&mut self) -> Region<'_> {
        self.0.region()
    }
}

// SAFETY: the items lie in the slice, not in the view.
unsafe impl<T: Plain> Buffer for View<'_, T> {
    type Data = Self;

    #[inline(always)]
    fn data(&self) -> &Self {
        self
    }
}

// SAFETY: as for a `View`.
unsafe impl<T: Plain> Buffer for ViewMut<'_, T> {
    type Data = Self;

    #[inline(always)]
    fn data(&self) -> &Self {
        self
    }
}

// SAFETY: as for a `View`.
unsafe impl<T: Plain> BufferMut for ViewMut<'_, T> {
    #[inline(always)]
    fn data_mut(&mut self) -> &mut Self {
        self
    }
}
