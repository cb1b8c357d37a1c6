//! Attributes of communicators and datatypes. A kind of object joins by implementing [`Attributed`].

use std::sync::atomic::{AtomicI32, Ordering};

use mpir::attribute::{Attributes, Keyvals, Value};
use mpir::errhandler::codes;

#[cfg(not(standard_abi))]
use crate::fortran::attribute as fortran;
use crate::prelude::*;

/// A kind of object that has attributes.
pub trait Attributed: Object + Clone {
    /// The keys for this kind.
    fn keyvals() -> &'static Keyvals<Self>;

    /// Its attributes.
    fn attributes(&self) -> &Attributes<Self>;
}

/// A program's copy callback, for any kind of object.
pub type CopyFunction =
    unsafe extern "C" fn(RawHandle, i32, usize, usize, *mut usize, *mut i32) -> i32;
/// A program's delete callback, for any kind of object.
pub type DeleteFunction = unsafe extern "C" fn(RawHandle, i32, usize, usize) -> i32;

type MPI_Comm_copy_attr_function = CopyFunction;
type MPI_Comm_delete_attr_function = DeleteFunction;
type MPI_Type_copy_attr_function = CopyFunction;
type MPI_Type_delete_attr_function = DeleteFunction;

#[doc(alias = "MPI_Keyval_create")]
pub fn MPI_Comm_create_keyval(
    comm_copy_attr_fn: Callback<MPI_Comm_copy_attr_function>,
    comm_delete_attr_fn: Callback<MPI_Comm_delete_attr_function>,
    comm_keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    let keyval = create_keyval::<Comm>(comm_copy_attr_fn, comm_delete_attr_fn, extra_state)?;
    comm_keyval.set(keyval)
}

#[doc(alias = "MPI_Keyval_free")]
pub fn MPI_Comm_free_keyval(comm_keyval: InOut<i32>) -> Result {
    free_keyval::<Comm>(comm_keyval)
}

#[doc(alias = "MPI_Attr_put")]
pub fn MPI_Comm_set_attr(comm: &Comm, comm_keyval: i32, attribute_val: Pointer) -> Result {
    set(comm, comm_keyval, attribute_val)
}

#[doc(alias = "MPI_Attr_get")]
pub fn MPI_Comm_get_attr(
    comm: &Comm,
    comm_keyval: i32,
    attribute_val: Out<Pointer>,
    flag: Out<bool>,
) -> Result {
    type Read = fn() -> Option<i32>;
    const KEYS: usize = 7;
    /// C reads a predefined attribute through a pointer, which must stay valid.
    static CELLS: [AtomicI32; KEYS] = [const { AtomicI32::new(0) }; KEYS];
    let predefined: [(i32, Read); KEYS] = [
        (abi::TAG_UB, || Some(i32::MAX)),
        (abi::HOST, || Some(abi::PROC_NULL)),
        (abi::IO, || Some(abi::ANY_SOURCE)),
        (abi::WTIME_IS_GLOBAL, || Some(0)),
        (abi::UNIVERSE_SIZE, world::universe_size),
        (abi::APPNUM, world::appnum),
        (abi::LASTUSEDCODE, || {
            codes::last_class().or(Some(abi::ERR_LASTCODE))
        }),
    ];
    let Some(place) = predefined.iter().position(|row| row.0 == comm_keyval) else {
        return get(comm, comm_keyval, attribute_val, flag);
    };
    let address = predefined[place].1().map(|value| {
        CELLS[place].store(value, Ordering::Relaxed);
        CELLS[place].as_ptr() as usize
    });
    report(address, attribute_val, flag)
}

#[doc(alias = "MPI_Attr_delete")]
pub fn MPI_Comm_delete_attr(comm: &Comm, comm_keyval: i32) -> Result {
    delete(comm, comm_keyval)
}

pub fn MPI_Type_create_keyval(
    type_copy_attr_fn: Callback<MPI_Type_copy_attr_function>,
    type_delete_attr_fn: Callback<MPI_Type_delete_attr_function>,
    type_keyval: Out<i32>,
    extra_state: Pointer,
) -> Result {
    let keyval = create_keyval::<Datatype>(type_copy_attr_fn, type_delete_attr_fn, extra_state)?;
    type_keyval.set(keyval)
}

pub fn MPI_Type_free_keyval(type_keyval: InOut<i32>) -> Result {
    free_keyval::<Datatype>(type_keyval)
}

pub fn MPI_Type_set_attr(datatype: &Datatype, type_keyval: i32, attribute_val: Pointer) -> Result {
    set(datatype, type_keyval, attribute_val)
}

pub fn MPI_Type_get_attr(
    datatype: &Datatype,
    type_keyval: i32,
    attribute_val: Out<Pointer>,
    flag: Out<bool>,
) -> Result {
    get(datatype, type_keyval, attribute_val, flag)
}

pub fn MPI_Type_delete_attr(datatype: &Datatype, type_keyval: i32) -> Result {
    delete(datatype, type_keyval)
}

/// The body of `MPI_*_create_keyval`.
pub fn create_keyval<O: Attributed>(
    copy: Callback<CopyFunction>,
    delete: Callback<DeleteFunction>,
    Pointer(extra_state): Pointer,
) -> Result<i32> {
    #[cfg(not(standard_abi))]
    if let Some(width) = fortran::caller(copy.address()) {
        let (copy, delete) = (copy.required()?, delete.required()?);
        return fortran::create_keyval::<O>(width, copy, delete, extra_state as isize);
    }
    #[cfg(standard_abi)]
    let copy = match copy.address() {
        abi::DUP_FN => Some(duplicate as CopyFunction),
        _ => copy.optional(),
    };
    #[cfg(not(standard_abi))]
    let copy = copy.optional();
    let delete = delete.optional();
    O::keyvals().create(
        move |object, keyval, value| {
            let Some(copy) = copy else { return Ok(None) };
            let (old, mut new, mut flag) = (value.pointer(), 0, 0);
            // SAFETY: the program's function has this signature.
            let call = |it| unsafe { copy(it, keyval, extra_state, old, &mut new, &mut flag) };
            succeeded(handle::lend(object, call)?)?;
            // C sees an integer of Fortran's as its address, so a plain copy must keep it alive.
            Ok((flag != 0).then(|| match new == old {
                true => value.clone(),
                false => Value::Pointer(new),
            }))
        },
        move |object, keyval, value| {
            let Some(delete) = delete else { return Ok(()) };
            // SAFETY: the program's function has this signature.
            let call = |it| unsafe { delete(it, keyval, value.pointer(), extra_state) };
            succeeded(handle::lend(object, call)?)
        },
    )
}

/// The body of `MPI_*_free_keyval`.
pub fn free_keyval<O: Attributed>(keyval: InOut<i32>) -> Result {
    O::keyvals().free(keyval.get()?)?;
    keyval.set(abi::KEYVAL_INVALID)
}

/// The body of `MPI_*_set_attr`.
pub fn set<O: Attributed>(object: &O, keyval: i32, Pointer(value): Pointer) -> Result {
    let value = Value::Pointer(value);
    #[cfg(not(standard_abi))]
    let value = match fortran::caller(keyval as isize) {
        Some(width) => width.value(value.integer()),
        None => value,
    };
    let keyval = O::keyvals().get(keyval)?;
    object.attributes().set(object, keyval, value)
}

/// The body of `MPI_*_get_attr`, for a key that is not predefined.
pub fn get<O: Attributed>(object: &O, keyval: i32, value: Out<Pointer>, flag: Out<bool>) -> Result {
    let found = object.attributes().get(&*O::keyvals().get(keyval)?);
    #[cfg(not(standard_abi))]
    if fortran::caller(keyval as isize).is_some() {
        return report(found.map(|found| found.integer() as usize), value, flag);
    }
    report(found.map(|found| found.pointer()), value, flag)
}

/// The body of `MPI_*_delete_attr`.
pub fn delete<O: Attributed>(object: &O, keyval: i32) -> Result {
    let keyval = O::keyvals().get(keyval)?;
    object.attributes().delete(object, &keyval)
}

impl Attributed for Comm {
    fn keyvals() -> &'static Keyvals<Self> {
        static KEYVALS: Keyvals<Comm> = Keyvals::new();
        &KEYVALS
    }

    fn attributes(&self) -> &Attributes<Self> {
        self.attributes()
    }
}

impl Attributed for Datatype {
    fn keyvals() -> &'static Keyvals<Self> {
        static KEYVALS: Keyvals<Datatype> = Keyvals::new();
        &KEYVALS
    }

    fn attributes(&self) -> &Attributes<Self> {
        self.attributes()
    }
}

/// `MPI_DUP_FN`.
#[cfg_attr(not(standard_abi), unsafe(export_name = "MPIR_Dup_fn"))]
unsafe extern "C" fn duplicate(
    _: RawHandle,
    _: i32,
    _: usize,
    value: usize,
    copy: *mut usize,
    flag: *mut i32,
) -> i32 {
    // SAFETY: a copy callback is given two variables to set.
    unsafe { (*copy, *flag) = (value, 1) };
    abi::SUCCESS
}

fn report(found: Option<usize>, value: Out<Pointer>, flag: Out<bool>) -> Result {
    found.map_or(Ok(()), |found| value.set(Pointer(found)))?;
    flag.set(found.is_some())
}
