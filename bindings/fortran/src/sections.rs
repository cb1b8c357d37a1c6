//! The buffers of one call from `mpi_f08`. C cannot take an array section as it is, so it gets a
//! datatype that describes the section, or else a contiguous copy.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::slice;

use crate::contract::{Copies, Site};
use crate::descriptor::{Descriptor, Section, base, is_plain};
use crate::numbers::to;
use crate::{Reference, abi, c, sentinel};

/// What a call's sections need until it returns. Without any it is three words that fold away.
pub struct Sections {
    site: Site,
    /// Whether the operation outlasts the call.
    keeps: bool,
    work: Option<Box<Work>>,
}

/// What an operation does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A blocking call copies a section of up to this many bytes sooner than it gets a datatype.
const SMALL: usize = 2 << 10;

impl Sections {
    #[inline]
    pub fn new(name: &'static CStr, owner: i32, keeps: bool) -> Self {
        let (name, work) = (name.as_ptr(), None);
        let site = Site { name, owner };
        Self { site, keeps, work }
    }

    /// The address, count and datatype for a buffer of `parts` times `count` items.
    #[inline]
    pub unsafe fn typed<D: Descriptor>(
        &mut self,
        buffer: *const D,
        access: Access,
        [parts, count]: [isize; 2],
        datatype: i32,
    ) -> (Reference, isize, i32) {
        // SAFETY: the caller's promise.
        unsafe {
            match is_plain(buffer) {
                true => (sentinel::buffer(base(buffer)), count, datatype),
                false => self.describe(buffer, access, [parts, count], datatype),
            }
        }
    }

    /// The address for a buffer whose layout the call's other arguments give in a way of their own.
    #[inline]
    pub unsafe fn copied<D: Descriptor>(&mut self, buffer: *const D, access: Access) -> Reference {
        // SAFETY: the caller's promise.
        unsafe {
            match is_plain(buffer) {
                true => sentinel::buffer(base(buffer)),
                false => self.copy(buffer, access),
            }
        }
    }

    /// The address of memory that MPI will use as its own.
    pub unsafe fn contiguous<D: Descriptor>(&mut self, buffer: *const D, name: &CStr) -> Reference {
        // SAFETY: the caller's promise.
        unsafe {
            if Section::of(buffer).is_some() {
                self.work().code = c::MPIR_Fortran_refuse_section(self.site, name.as_ptr());
            }
            sentinel::buffer(base(buffer))
        }
    }

    /// The code of an error that has been raised. The call is then not to be made.
    #[inline]
    pub fn failure(&self) -> i32 {
        self.work.as_ref().map_or(abi::SUCCESS, |work| work.code)
    }

    /// Ends a call that returned `code`, and perhaps made a request. Gives the code to report.
    #[inline]
    pub unsafe fn finish(self, code: i32, request: Reference) -> i32 {
        match self.work {
            None => code,
            // SAFETY: the caller's promise.
            Some(work) => unsafe { work.finish(self.site, code, request) },
        }
    }

    #[cold]
    unsafe fn describe<D: Descriptor>(
        &mut self,
        buffer: *const D,
        access: Access,
        [parts, count]: [isize; 2],
        datatype: i32,
    ) -> (Reference, isize, i32) {
        // SAFETY: the caller's promise.
        unsafe {
            let unchanged = (base(buffer), count, datatype);
            let has_items = parts > 0 && count > 0 && self.failure() == abi::SUCCESS;
            let Some(Section { base, shape, .. }) = Section::of(buffer).filter(|_| has_items)
            else {
                return unchanged;
            };
            if !self.keeps && shape.size() <= SMALL && fits(count, datatype, shape.size()) {
                return (self.copy(buffer, access), count, datatype);
            }
            let (site, mut new) = (self.site, datatype);
            self.work().code =
                c::MPIR_Fortran_section_type(site, &shape, parts as _, count as _, &mut new);
            if new == datatype {
                return unchanged;
            }
            self.work().datatypes.push(new);
            (base, 1, new)
        }
    }

    #[cold]
    unsafe fn copy<D: Descriptor>(&mut self, buffer: *const D, access: Access) -> Reference {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(section) = Section::of(buffer) else {
                return base(buffer);
            };
            let mut copy = Copy::new(section, access, self.keeps);
            copy.fill();
            let address = copy.bytes.as_mut_ptr().cast();
            self.work().copies.push(copy);
            address
        }
    }

    fn work(&mut self) -> &mut Work {
        self.work.get_or_insert_default()
    }
}

/// Whether `count` items of a predefined type are within `size` bytes. Such a handle holds its size.
fn fits(count: isize, datatype: i32, size: usize) -> bool {
    let is_basic = datatype >> 24 == 0x4c;
    is_basic && count as usize <= size / (datatype >> 8 & 0xff).max(1) as usize
}

#[derive(Default)]
struct Work {
    code: i32,
    datatypes: Vec<i32>,
    copies: Vec<Copy>,
}

impl Work {
    #[cold]
    unsafe fn finish(mut self: Box<Self>, site: Site, code: i32, request: Reference) -> i32 {
        // SAFETY: the caller's promise. An operation holds on to its datatypes itself.
        unsafe {
            for &datatype in &self.datatypes {
                c::MPIR_Fortran_free_type(datatype);
            }
            if request.is_null() {
                Self::store(to(&mut *self));
            } else if code == abi::SUCCESS && !self.copies.is_empty() {
                let copies = Copies {
                    state: Box::into_raw(self).cast(),
                    fill: Self::fill,
                    store: Self::store,
                    free: Self::free,
                };
                return c::MPIR_Fortran_use_copies(site, copies, request);
            }
        }
        code
    }

    unsafe extern "C" fn fill(work: Reference) {
        // SAFETY: `Copies` calls it on its state, while the sections live.
        unsafe {
            (*work.cast::<Self>())
                .copies
                .iter_mut()
                .for_each(|it| it.fill())
        }
    }

    unsafe extern "C" fn store(work: Reference) {
        // SAFETY: as above.
        unsafe {
            (*work.cast::<Self>())
                .copies
                .iter()
                .for_each(|it| it.store())
        }
    }

    unsafe extern "C" fn free(work: Reference) {
        // SAFETY: `Copies` calls it last.
        drop(unsafe { Box::from_raw(work.cast::<Self>()) });
    }
}

/// Aligned for any Fortran type.
type Bytes = Box<[MaybeUninit<u128>]>;

struct Copy {
    section: Section,
    access: Access,
    bytes: Bytes,
    /// What `bytes` held at the start. While an operation is under way the program, or another
    /// operation, may write the elements that this one does not, and they must not be put back.
    before: Option<Bytes>,
}

impl Copy {
    fn new(section: Section, access: Access, is_kept: bool) -> Self {
        let room = || Box::new_uninit_slice(section.shape.size().div_ceil(size_of::<u128>()));
        Self {
            bytes: room(),
            before: (is_kept && access == Access::Write).then(room),
            section,
            access,
        }
    }

    unsafe fn fill(&mut self) {
        // SAFETY: the caller's promise of the section.
        unsafe { self.section.gather(self.bytes.as_mut_ptr().cast()) };
        if let Some(before) = &mut self.before {
            before.copy_from_slice(&self.bytes);
        }
    }

    unsafe fn store(&self) {
        // SAFETY: the caller's promise of the section.
        unsafe {
            // With a constant length, comparing two elements is one instruction.
            match (self.access, &self.before, self.section.element_len) {
                (Access::Read, ..) => {}
                (Access::Write, None, _) => self.section.scatter(self.bytes.as_ptr().cast()),
                (Access::Write, Some(before), 4) => self.store_changes(before, 4),
                (Access::Write, Some(before), 8) => self.store_changes(before, 8),
                (Access::Write, Some(before), len) => self.store_changes(before, len),
            }
        }
    }

    #[inline(always)]
    unsafe fn store_changes(&self, before: &Bytes, element: usize) {
        let (before, after) = (
            before.as_ptr().cast::<u8>(),
            self.bytes.as_ptr().cast::<u8>(),
        );
        self.section.each_run(
            #[inline(always)]
            |run, start, len| {
                for offset in (0..len / element).map(|index| index * element) {
                    // SAFETY: the caller's promise of the section, whose size both copies have.
                    unsafe {
                        let (old, new) = (before.add(start + offset), after.add(start + offset));
                        if slice::from_raw_parts(old, element)
                            != slice::from_raw_parts(new, element)
                        {
                            run.add(offset).copy_from_nonoverlapping(new, element);
                        }
                    }
                }
            },
        );
    }
}
