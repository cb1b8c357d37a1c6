//! Fills in the templates of `mpif.h` and of the modules.

use anyhow::Result;

use crate::constants::Constant;
use crate::kinds::HANDLES;
use crate::procedure::{Interface, Procedure};
use crate::{callbacks, interfaces, values};

/// `mpif.h` without its interfaces.
pub fn header(constants: &[Constant]) -> Result<String> {
    Ok(include_str!("../../fortran/include/mpif.h.in")
        .replace("@CONSTANTS@\n", &data(constants, Interface::Mpi)?)
        .replace("@CALLBACKS@\n", EXTERNAL_CALLBACKS))
}

/// One source for all the modules.
pub fn modules(constants: &[Constant], mpi: &[Procedure], f08: &[Procedure]) -> Result<String> {
    let template = include_str!("../../fortran/include/modules.f90.in");
    let paragraphs = template.split_inclusive("\n\n").map(|text| {
        let copies = HANDLES.iter().map(|row| text.replace("@HANDLE@", row.1));
        match text.contains("@HANDLE@") {
            true => copies.collect(),
            false => text.to_owned(),
        }
    });
    Ok(paragraphs
        .collect::<String>()
        .replace("@MPI_CONSTANTS@\n", &data(constants, Interface::Mpi)?)
        .replace("@MPI_CALLBACKS@\n", EXTERNAL_CALLBACKS)
        .replace("@MPI_INTERFACES@\n", &interfaces::of_module(mpi)?)
        .replace("@F08_CONSTANTS@\n", &data(constants, Interface::F08)?)
        .replace("@F08_CALLBACKS@\n", &callbacks::of_module()?)
        .replace("@F08_INTERFACES@\n", &interfaces::of_module(f08)?))
}

const EXTERNAL_CALLBACKS: &str = include_str!("../../fortran/include/callbacks.h.in");

/// The constants and the sentinels.
fn data(constants: &[Constant], interface: Interface) -> Result<String> {
    let (status, one, many, truth) = match interface {
        Interface::Mpi => (
            "integer",
            "(MPI_STATUS_SIZE)",
            "(MPI_STATUS_SIZE,1)",
            ".false.",
        ),
        Interface::F08 => ("type(MPI_Status)", "", "(1)", ".true."),
    };
    Ok(include_str!("../../fortran/include/constants.h.in")
        .replace("@VALUES@\n", &values::declarations(constants, interface)?)
        .replace("@STATUS@", status)
        .replace("@ONE@", one)
        .replace("@MANY@", many)
        .replace("@IS_F08@", truth))
}
