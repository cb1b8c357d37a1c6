//! Types that travel as they lie in memory, and the engine's datatype for each.

use std::any::TypeId;
use std::sync::OnceLock;

use crate::datatype::{Buffer, Constructor, Datatype, Predefined};

/// Plain data: a type of which any bytes make a valid value.
///
/// Numbers are plain, and so are arrays, pairs, triples and derived structs of plain types.
/// `bool`, `char`, enums and pointers are not, since a peer could send an invalid one:
/// they travel by [`Comm::send_value`](crate::Comm::send_value), which checks.
///
/// Fields are sent in the order of their declaration, without padding. A `#[repr(C)]` struct with
/// no padding is sent as one run of bytes, which is fastest.
///
/// ```
/// #[derive(Clone, Copy, Default, PartialEq, Debug, mpir::Plain)]
/// struct Particle {
///     position: [f64; 3],
///     id: u32,
/// }
///
/// # mpir_local::run(2, |world| {
/// let mut particles = [Particle::default(); 2];
/// let own = Particle { position: [0.5; 3], id: world.rank() as u32 };
/// world.all_gather(&own, &mut particles)?;
/// assert_eq!(particles.map(|it| it.id), [0, 1]);
/// # Ok(()) });
/// ```
///
/// # Safety
/// Implement it only with `#[derive(Plain)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data",
    note = "derive `mpir::Plain` for a struct of numbers; send anything else with `send_value`"
)]
pub unsafe trait Plain: Copy + Send + Sync + 'static {
    /// The bytes of one item in a message.
    #[doc(hidden)]
    const PACKED: usize;

    #[doc(hidden)]
    fn shape() -> Shape;
}

/// A plain type that is not an array, and so is a buffer of one item.
#[diagnostic::on_unimplemented(message = "`{Self}` is not plain data")]
pub trait Single: Plain {}

/// A type as the engine sees it: so many of a datatype.
#[derive(Clone, Copy)]
pub struct Shape {
    pub(super) datatype: &'static Datatype,
    pub(super) repeat: usize,
}

/// A member of a struct: its offset and its shape.
pub struct Field(usize, Shape);

/// The datatypes of a generic type's instances, which share their statics.
#[derive(Default)]
pub struct Shapes(OnceLock<Box<(TypeId, Datatype, Shapes)>>);

impl Shape {
    /// The shape in which one item of the datatype is a whole `T`.
    pub(super) fn whole<T: Plain>() -> Self {
        static ARRAYS: Shapes = Shapes::new();
        match T::shape() {
            shape if shape.repeat == 1 => shape,
            _ => ARRAYS.of_struct::<T>(|| vec![Field::of::<T>(0)]),
        }
    }

    /// # Safety
    /// As for [`Buffer::new`], with `len` items of the type that has this shape.
    #[inline(always)]
    pub(super) unsafe fn buffer<T>(self, start: *const T, len: usize) -> Buffer<'static> {
        // SAFETY: the caller's promise. Only a count of items with no bytes can wrap.
        unsafe { Buffer::new(start.cast(), len.wrapping_mul(self.repeat), self.datatype) }
    }
}

impl Field {
    /// A field of type `F`.
    pub fn of<F: Plain>(offset: usize) -> Self {
        Self(offset, F::shape())
    }
}

impl Shapes {
    /// None yet.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The shape of `T`, made from its `fields` on first use.
    #[inline]
    pub fn of_struct<T: 'static>(&'static self, fields: fn() -> Vec<Field>) -> Shape {
        // The engine's copies of items leave out padding beyond that.
        const { assert!(align_of::<T>() <= 4096, "the alignment exceeds a page") };
        let mut list = self;
        loop {
            let (id, datatype, rest) = match list.0.get() {
                Some(entry) => &**entry,
                None => list.add(TypeId::of::<T>(), size_of::<T>(), fields()),
            };
            if *id == TypeId::of::<T>() {
                let repeat = 1;
                return Shape { datatype, repeat };
            }
            list = rest;
        }
    }

    #[cold]
    fn add(&self, id: TypeId, size: usize, fields: Vec<Field>) -> &(TypeId, Datatype, Self) {
        let members = Constructor::Struct {
            block_lens: fields.iter().map(|field| field.1.repeat).collect(),
            displacements: fields.iter().map(|field| field.0 as isize).collect(),
            types: fields.iter().map(|it| it.1.datatype.clone()).collect(),
        };
        let datatype = Datatype::new(members).and_then(|old| with_extent(old, size));
        let datatype = datatype.expect("a type that fits in memory has a datatype");
        self.0.get_or_init(|| Box::new((id, datatype, Self::new())))
    }
}

/// `old`, committed, and repeating every `extent` bytes.
pub(super) fn with_extent(old: Datatype, extent: usize) -> crate::Result<Datatype> {
    let (lb, extent) = (0, isize::try_from(extent).unwrap_or(isize::MAX));
    Datatype::new(Constructor::Resized { lb, extent, old }).inspect(Datatype::commit)
}

macro_rules! numbers {
    ($($number:ty: $repeat:literal $named:ident,)*) => {$(
        // SAFETY: any bits make a number, and the named type is as long.
        unsafe impl Plain for $number {
            const PACKED: usize = size_of::<Self>();

            #[inline(always)]
            fn shape() -> Shape {
                Shape { datatype: Datatype::predefined(Predefined::$named), repeat: $repeat }
            }
        }

        impl Single for $number {}
    )*};
}

const _: () = assert!(usize::BITS == 64);

numbers! {
    i8: 1 Int8, i16: 1 Int16, i32: 1 Int32, i64: 1 Int64, isize: 1 Int64, i128: 1 Integer16,
    u8: 1 Uint8, u16: 1 Uint16, u32: 1 Uint32, u64: 1 Uint64, usize: 1 Uint64, u128: 2 Uint64,
    f32: 1 Float, f64: 1 Double,
}

// SAFETY: an array is its items, end to end.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {
    const PACKED: usize = T::PACKED * N;

    #[inline(always)]
    fn shape() -> Shape {
        let Shape { datatype, repeat } = T::shape();
        let repeat = repeat.wrapping_mul(N);
        Shape { datatype, repeat }
    }
}

macro_rules! tuple {
    ($($index:tt $member:ident),*) => {
        // SAFETY: it is a struct of plain fields.
        unsafe impl<$($member: Plain),*> Plain for ($($member,)*) {
            const PACKED: usize = 0 $(+ $member::PACKED)*;

            #[inline]
            fn shape() -> Shape {
                static SHAPES: Shapes = Shapes::new();
                SHAPES.of_struct::<Self>(|| {
                    vec![$(Field::of::<$member>(std::mem::offset_of!(Self, $index))),*]
                })
            }
        }

        impl<$($member: Plain),*> Single for ($($member,)*) {}
    };
}

tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
