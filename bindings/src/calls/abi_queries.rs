//! What the library says of its ABI, and of the Fortran compiler that goes with it.

use std::sync::{LazyLock, OnceLock};

use mpir::datatype::Predefined;

use crate::prelude::*;

pub fn MPI_Abi_get_version(abi_major: Out<i32>, abi_minor: Out<i32>) -> Result {
    #[cfg(standard_abi)]
    let (major, minor) = (abi::ABI_VERSION, abi::ABI_SUBVERSION);
    #[cfg(not(standard_abi))]
    let (major, minor) = (-1, -1);
    abi_major.set(major)?;
    abi_minor.set(minor)
}

pub fn MPI_Abi_get_info(info: Out<Hints>) -> Result {
    info.set(sizes(&[
        ("aint", Predefined::Aint),
        ("count", Predefined::Count),
        ("offset", Predefined::Offset),
    ])?)
}

/// The headers of `libmpi.so.12` differ in which optional types they name, so there a list of ours
/// would contradict some program's own constants. It has none until the program gives one.
static FORTRAN: LazyLock<OnceLock<Hints>> = LazyLock::new(|| match gfortran() {
    Ok(known) if cfg!(standard_abi) => known.into(),
    _ => OnceLock::new(),
});

pub fn MPI_Abi_get_fortran_info(info: Out<Option<Info>>) -> Result {
    info.set(FORTRAN.get().cloned().map(Info::from))
}

/// The sizes must be gfortran's, which the datatypes have from the start.
pub fn MPI_Abi_set_fortran_info(info: &Info) -> Result {
    let given = info.lock().clone();
    for (key, size) in gfortran()?.iter().filter(|(key, _)| key.ends_with("_size")) {
        let is_alike = given.get(key)? == Some(size);
        ensure!(is_alike, Abi, "{key} must be {}", size.display());
    }
    (FORTRAN.set(given)).map_err(|_| error!(Abi, "the Fortran types are set already"))
}

pub fn MPI_Abi_get_fortran_booleans(
    logical_size: usize,
    logical_true: Output,
    logical_false: Output,
    is_set: Out<bool>,
) -> Result {
    ensure!(
        logical_size.is_power_of_two() && logical_size <= size_of::<u128>(),
        Arg,
        "logical_size is {logical_size}, and no LOGICAL has that size"
    );
    for (logical, value) in [(logical_true, 1u128), (logical_false, 0)] {
        let bytes = logical.bytes_mut(logical_size)?;
        bytes.copy_from_slice(&value.to_le_bytes()[..logical_size]);
    }
    is_set.set(true)
}

pub fn MPI_Abi_set_fortran_booleans(
    _logical_size: usize,
    _logical_true: Output,
    _logical_false: Output,
) -> Result {
    Err(error!(Abi, "the Fortran truth values are set already"))
}

fn gfortran() -> Result<Hints> {
    const SIZED: [&str; 4] = ["mpi_logical", "mpi_integer", "mpi_real", "mpi_complex"];
    let mut info = sizes(&[
        ("logical", Predefined::Logical),
        ("integer", Predefined::Integer),
        ("real", Predefined::Real),
        ("double_precision", Predefined::DoublePrecision),
    ])?;
    for named in Predefined::ALL {
        let name = named.name().to_lowercase();
        let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_sized = family != name && SIZED.contains(&family);
        if is_sized || *named == Predefined::DoubleComplex {
            info.set(&format!("{name}_supported"), "true")?;
        }
    }
    Ok(info)
}

fn sizes(types: &[(&str, Predefined)]) -> Result<Hints> {
    let mut info = Hints::new();
    for &(name, named) in types {
        let size = Datatype::predefined(named).size();
        info.set(&format!("mpi_{name}_size"), size.to_string())?;
    }
    Ok(info)
}
