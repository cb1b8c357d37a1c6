//! Reading and changing statuses.

use crate::prelude::*;

#[inline(always)]
pub fn MPI_Get_count(status: &Status, datatype: &Datatype, count: Out<Count>) -> Result {
    count.set_or_undefined(datatype.count_in(status.bytes()))
}

pub fn MPI_Get_elements(status: &Status, datatype: &Datatype, count: Out<Count>) -> Result {
    count.set_or_undefined(datatype.elements_in(status.bytes()))
}

pub fn MPI_Get_elements_x(status: &Status, datatype: &Datatype, count: Out<BigCount>) -> Result {
    MPI_Get_elements(status, datatype, count)
}

pub fn MPI_Status_set_elements(status: &mut Status, datatype: &Datatype, count: Count) -> Result {
    status.set_size(datatype.bytes_of_elements(count), status.is_cancelled());
    Ok(())
}

pub fn MPI_Status_set_elements_x(
    status: &mut Status,
    datatype: &Datatype,
    count: BigCount,
) -> Result {
    MPI_Status_set_elements(status, datatype, count)
}

pub fn MPI_Test_cancelled(status: &Status, flag: Out<bool>) -> Result {
    flag.set(status.is_cancelled())
}

pub fn MPI_Status_set_cancelled(status: &mut Status, flag: bool) -> Result {
    status.set_size(status.bytes(), flag);
    Ok(())
}

pub fn MPI_Status_get_source(status: &Status, source: Out<i32>) -> Result {
    source.set(status.source)
}

pub fn MPI_Status_get_tag(status: &Status, tag: Out<i32>) -> Result {
    tag.set(status.tag)
}

pub fn MPI_Status_get_error(status: &Status, error: Out<i32>) -> Result {
    error.set(status.error)
}

pub fn MPI_Status_set_source(status: &mut Status, source: i32) -> Result {
    status.source = source;
    Ok(())
}

pub fn MPI_Status_set_tag(status: &mut Status, tag: i32) -> Result {
    status.tag = tag;
    Ok(())
}

pub fn MPI_Status_set_error(status: &mut Status, error: i32) -> Result {
    status.error = error;
    Ok(())
}
