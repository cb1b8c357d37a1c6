//! How reductions combine items: the predefined operators, and closures.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Plain;
use super::life::{PANICKED, end_job};
use super::plain::Shape;
use crate::datatype::Buffer;
use crate::op::{Builtin, Op};

/// How a reduction combines two items: one of [`Sum`], [`Product`], [`Min`], [`Max`], [`BitAnd`],
/// [`BitOr`] and [`BitXor`], or a closure.
///
/// A closure must be associative. Its left operand comes from lower ranks than its right one, unless
/// it is wrapped in [`Commutative`]. It may borrow, and may run on any thread that waits in the
/// library. If it panics, the job ends.
///
/// ```
/// # mpir_local::run(3, |world| {
/// let own = ([0.7, 0.2, 0.9][world.rank()], world.rank());
/// let least = |a: (f64, usize), b: (f64, usize)| if b.0 < a.0 { b } else { a };
/// assert_eq!(world.combine(own, least)?, (0.2, 1));
/// # Ok(()) });
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine items of type `{T}`",
    note = "the predefined operators take numbers; a closure takes two `{T}` and returns one"
)]
pub trait Operator<T: Plain> {
    #[doc(hidden)]
    fn combiner<'o>(self) -> Combiner<'o, T>
    where
        Self: 'o;
}

/// How a [`Window`](crate::Window)'s items are updated: a predefined [`Operator`], or [`Replace`].
pub trait Atomic<T: Plain> {
    #[doc(hidden)]
    const UPDATE: Update;
}

/// A closure whose operands may be swapped, which allows faster algorithms.
///
/// ```
/// # mpir_local::run(2, |world| {
/// let norm = world.combine([3.0, 4.0][world.rank()], mpir::Commutative(f64::hypot))?;
/// assert_eq!(norm, 5.0);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Commutative<F>(pub F);

/// Stores the new item in place of the old, in a window.
#[derive(Clone, Copy, Debug)]
pub struct Replace;

/// A primitive number of up to 64 bits, or an array of them, which is combined item by item.
pub trait Number: Plain + Sealed {}

/// A [`Number`] that is no floating-point one.
pub trait Integer: Number {}

pub trait Sealed {}

/// The engine's operator, which borrows for `'o`, and the shape that it needs its items in.
pub struct Combiner<'o, T> {
    pub(super) op: Cow<'static, Op>,
    pub(super) shape: Shape,
    types: PhantomData<(&'o (), *mut T)>,
}

/// The engine's name for a predefined operator.
pub struct Update(pub(super) Builtin);

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident on $kind:ident is $builtin:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        impl<T: $kind> Operator<T> for $name {
            #[inline(always)]
            fn combiner<'o>(self) -> Combiner<'o, T> {
                let op = Cow::Borrowed(Op::builtin(Builtin::$builtin));
                Combiner { op, shape: T::shape(), types: PhantomData }
            }
        }

        impl<T: $kind> Atomic<T> for $name {
            const UPDATE: Update = Update(Builtin::$builtin);
        }
    )*};
}

operators! {
    /// Adds. Integers wrap around.
    Sum on Number is Sum;
    /// Multiplies. Integers wrap around.
    Product on Number is Prod;
    /// Keeps the lesser.
    Min on Number is Min;
    /// Keeps the greater.
    Max on Number is Max;
    /// Keeps the bits that both have.
    BitAnd on Integer is Band;
    /// Keeps the bits that either has.
    BitOr on Integer is Bor;
    /// Keeps the bits that just one has.
    BitXor on Integer is Bxor;
}

impl<T: Number> Atomic<T> for Replace {
    const UPDATE: Update = Update(Builtin::Replace);
}

macro_rules! implement {
    ($kind:ident for $($number:ty)*) => {
        $(impl $kind for $number {})*
        impl<T: $kind, const N: usize> $kind for [T; N] {}
    };
}

implement!(Sealed for i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
implement!(Number for i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
implement!(Integer for i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync> Operator<T> for F {
    fn combiner<'o>(self) -> Combiner<'o, T>
    where
        Self: 'o,
    {
        Combiner::of_closure(self, false)
    }
}

impl<T: Plain, F: Fn(T, T) -> T + Send + Sync> Operator<T> for Commutative<F> {
    fn combiner<'o>(self) -> Combiner<'o, T>
    where
        Self: 'o,
    {
        Combiner::of_closure(self.0, true)
    }
}

type Function<'o> = Box<dyn Fn(Buffer<'_>, Buffer<'_>) + Send + Sync + 'o>;

impl<'o, T: Plain> Combiner<'o, T> {
    fn of_closure(closure: impl Fn(T, T) -> T + Send + Sync + 'o, commutes: bool) -> Self {
        let closure = Contained(ManuallyDrop::new(closure));
        let function: Function<'o> = Box::new(move |input, inout| closure.apply(input, inout));
        // SAFETY: an operation that is given the operator ends within `'o`, and drops its clone
        // before it is seen to have ended.
        let function = unsafe { std::mem::transmute::<Function<'o>, Function<'static>>(function) };
        Self {
            op: Cow::Owned(Op::user(commutes, function)),
            shape: Shape::whole::<T>(),
            types: PhantomData,
        }
    }
}

/// The program's closure, which the engine calls and drops, and must not be unwound by.
struct Contained<F>(ManuallyDrop<F>);

impl<F> Contained<F> {
    fn apply<T: Plain>(&self, input: Buffer<'_>, inout: Buffer<'_>)
    where
        F: Fn(T, T) -> T,
    {
        let (left, right) = (input.base().cast::<T>(), inout.base().cast::<T>());
        without_unwinding(|| {
            for index in 0..inout.count() {
                // SAFETY: both hold that many items in the shape of a whole `T`, perhaps unaligned.
                unsafe {
                    let (left, right) = (left.add(index), right.add(index));
                    right.write_unaligned((self.0)(left.read_unaligned(), right.read_unaligned()));
                }
            }
        });
    }
}

impl<F> Drop for Contained<F> {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        without_unwinding(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

fn without_unwinding(work: impl FnOnce()) {
    // The payload is kept, since dropping it could panic too.
    if let Err(_payload) = catch_unwind(AssertUnwindSafe(work)) {
        end_job(PANICKED, "a reduction's operator panicked");
    }
}
