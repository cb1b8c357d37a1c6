//! Datatypes: where a message's bytes lie in memory.
//!
//! A [`Constructor`] is checked and compiled (`layout`) into bounds and a `plan`. A [`Buffer`]
//! walks any range of the plan (`walk`) with loops chosen for its shape (`kernel`).

mod bounds;
mod buffer;
#[cfg(target_arch = "x86_64")]
mod compress;
mod constructor;
mod external;
mod kernel;
mod layout;
mod plan;
mod predefined;
mod scratch;
mod signature;
#[cfg(test)]
mod tests;
mod unnamed;
mod walk;
mod wire;

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::attribute::Attributes;
use crate::{Result, ensure};
use bounds::Bounds;
pub use buffer::Buffer;
pub use constructor::{Argument, Constructor, Distribution, Order, Slice, Spread};
pub use external::Representation;
use layout::Layout;
use plan::Plan;
pub use predefined::Predefined;
pub(crate) use predefined::{Family, Form, Scalar};
pub use scratch::Scratch;
pub use signature::Element;
use signature::Summary;
pub use unnamed::TypeClass;

/// How deeply constructors may nest. Walking and freeing a type recurse that deep.
pub const MAX_DEPTH: usize = 2000;

/// A shared, immutable datatype. Equal values are the same object.
#[derive(PartialEq, Eq, Hash)]
pub struct Datatype(NonNull<Inner>);

// SAFETY: it is a `&'static Inner` or an `Arc<Inner>`, and `Inner` is `Send` and `Sync`.
unsafe impl Send for Datatype {}
// SAFETY: as above.
unsafe impl Sync for Datatype {}

impl Datatype {
    /// A named type.
    #[inline]
    pub const fn predefined(named: Predefined) -> &'static Self {
        &NAMED[named as usize]
    }

    /// Makes a type. Only a duplicate of a committed type starts out committed.
    pub fn new(constructor: Constructor) -> Result<Self> {
        if let Some(element) = unnamed::element(&constructor)? {
            return Ok(unnamed::intern(constructor, element));
        }
        let depths = constructor.datatypes().iter().map(|old| old.inner().depth);
        let depth = depths.max().unwrap_or(0) + 1;
        ensure!(
            depth <= MAX_DEPTH,
            Type,
            "datatypes are nested more than {MAX_DEPTH} deep"
        );
        let layout = Layout::new(&constructor)?;
        let summary = Summary::new(&constructor, layout.bounds.size);
        let committed = matches!(&constructor, Constructor::Dup(old) if old.is_committed());
        let datatype = Self::derived(layout, summary, Some(constructor), depth);
        if committed {
            datatype.commit();
        }
        Ok(datatype)
    }

    /// The call that made it; `None` for a named type.
    pub fn constructor(&self) -> Option<&Constructor> {
        self.inner().constructor.as_ref()
    }

    /// Marks it as fit for communication. Its plan was compiled when it was made.
    pub fn commit(&self) {
        self.inner().committed.store(true, Ordering::Relaxed);
    }

    /// Whether it is predefined or was committed.
    #[inline]
    pub fn is_committed(&self) -> bool {
        self.inner().committed.load(Ordering::Relaxed)
    }

    /// Whether it lives for ever: a named type, a Fortran kind or a value-index pair.
    #[inline]
    pub fn is_predefined(&self) -> bool {
        self.inner().depth == 0
    }

    /// Which named type this is, if any.
    #[inline]
    pub fn as_predefined(&self) -> Option<Predefined> {
        self.inner().named
    }

    /// Bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.inner().bounds.size
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.inner().bounds.lb
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.inner().bounds.extent
    }

    /// The offset of the lowest byte of data.
    #[inline]
    pub fn true_lb(&self) -> isize {
        self.inner().bounds.true_lb
    }

    /// The span of an item's data.
    #[inline]
    pub fn true_extent(&self) -> isize {
        self.inner().bounds.true_extent
    }

    /// Whether any number of items is one run of bytes.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.inner().contiguous_up_to == usize::MAX
    }

    /// The strictest alignment among its basic types.
    pub fn alignment(&self) -> usize {
        self.inner().bounds.alignment.into()
    }

    /// Calls `visit` with the displacement and length of each longest run of bytes in `range` of
    /// the packed stream of an endless array of this type, in the stream's order.
    pub fn segments(&self, range: Range<usize>, mut visit: impl FnMut(isize, usize)) {
        if self.size() > 0 {
            walk::segments(self.plan(), self.extent(), range, &mut visit);
        }
    }

    /// The name last set, or else the standard's, or else nothing.
    pub fn name(&self) -> String {
        let standard = || self.as_predefined().map_or("", Predefined::name).to_owned();
        self.inner().name.lock().clone().unwrap_or_else(standard)
    }

    /// Names it, in this process.
    pub fn set_name(&self, name: &str) {
        *self.inner().name.lock() = Some(name.to_owned());
    }

    /// Its attributes.
    pub fn attributes(&self) -> &Attributes<Self> {
        &self.inner().attributes
    }

    /// A number that no other live datatype has.
    #[inline]
    pub fn id(&self) -> usize {
        self.0.addr().get()
    }

    /// Whether a large-count call made it, which changes how its arguments are reported.
    pub fn is_large(&self) -> bool {
        self.inner().large.load(Ordering::Relaxed)
    }

    /// Records that a large-count call made it.
    pub fn mark_large(&self) {
        self.inner().large.store(true, Ordering::Relaxed);
    }

    #[inline(always)]
    fn derived(
        layout: Layout,
        summary: Summary,
        constructor: Option<Constructor>,
        depth: usize,
    ) -> Self {
        let Layout { bounds, plan } = layout;
        let inner = Arc::new(Inner {
            bounds,
            contiguous_up_to: bounds.contiguous_up_to(plan.is_run()),
            committed: AtomicBool::new(false),
            named: None,
            depth,
            summary,
            plan: Some(plan),
            basic_plan: OnceLock::new(),
            constructor,
            large: AtomicBool::new(false),
            name: Mutex::new(None),
            attributes: Attributes::new(),
        });
        // SAFETY: an `Arc` is never null.
        Self(unsafe { NonNull::new_unchecked(Arc::into_raw(inner).cast_mut()) })
    }

    #[inline]
    fn plan(&self) -> &Plan {
        let form = || self.element().expect("a basic type is one element").form();
        let basic = || &**(self.inner().basic_plan).get_or_init(|| Plan::of_basic(form()).into());
        self.inner().plan.as_ref().unwrap_or_else(basic)
    }

    #[inline]
    fn inner(&self) -> &Inner {
        // SAFETY: it lives for ever, or as long as our count in its `Arc`.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for Datatype {
    #[inline]
    fn clone(&self) -> Self {
        if !self.is_predefined() {
            // SAFETY: a derived type came from `Arc::into_raw`, and we hold a count.
            unsafe { Arc::increment_strong_count(self.0.as_ptr()) }
        }
        Self(self.0)
    }
}

impl Drop for Datatype {
    #[inline]
    fn drop(&mut self) {
        if !self.is_predefined() {
            // SAFETY: as in `clone`; this gives up our count.
            unsafe { Arc::decrement_strong_count(self.0.as_ptr()) }
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.as_predefined()
                .map_or("a derived type", Predefined::name),
        )
    }
}

/// What sending a message reads comes first. Aligning it would make each allocation much slower.
#[repr(C)]
struct Inner {
    bounds: Bounds,
    /// The greatest count of items that is one run of bytes.
    contiguous_up_to: usize,
    committed: AtomicBool,
    named: Option<Predefined>,
    /// The constructors nested in it; 0 for the predefined types, which have no `Arc`.
    depth: usize,
    summary: Summary,
    plan: Option<Plan>,
    /// That of a predefined type, which cannot be built at compile time.
    basic_plan: OnceLock<Box<Plan>>,
    constructor: Option<Constructor>,
    large: AtomicBool,
    name: Mutex<Option<String>>,
    attributes: Attributes<Datatype>,
}

impl Inner {
    const fn basic(element: Element, named: Option<Predefined>) -> Self {
        let bounds = Bounds::of_basic(element.form(), named);
        Self {
            bounds,
            contiguous_up_to: bounds.contiguous_up_to(bounds.size == bounds.true_extent as usize),
            committed: AtomicBool::new(true),
            named,
            depth: 0,
            summary: Summary::of_element(element),
            plan: None,
            basic_plan: OnceLock::new(),
            constructor: None,
            large: AtomicBool::new(false),
            name: Mutex::new(None),
            attributes: Attributes::new(),
        }
    }
}

const NAMED_COUNT: usize = Predefined::ALL.len();

/// An array with an entry for each named type, built at compile time.
macro_rules! for_each_named {
    ($entry:ty, |$i:ident| $value:expr) => {{
        let mut all = [const { MaybeUninit::<$entry>::uninit() }; NAMED_COUNT];
        let mut $i = 0;
        while $i < NAMED_COUNT {
            all[$i] = MaybeUninit::new($value);
            $i += 1;
        }
        // SAFETY: the loop wrote every entry.
        unsafe {
            std::mem::transmute::<[MaybeUninit<$entry>; NAMED_COUNT], [$entry; NAMED_COUNT]>(all)
        }
    }};
}

static NAMED_INNERS: [Inner; NAMED_COUNT] = for_each_named!(Inner, |i| Inner::basic(
    Element::named(Predefined::ALL[i]),
    Some(Predefined::ALL[i])
));

static NAMED: [Datatype; NAMED_COUNT] =
    for_each_named!(Datatype, |i| Datatype(NonNull::from_ref(&NAMED_INNERS[i])));
