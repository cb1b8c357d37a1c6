//! Waits and tests.

use std::slice;

use mpir::shmem::{Comparison, Integer, Operand, Patience, Watch, bytes};
use mpir::{Result, error};

use super::constants::{CMP_EQ, CMP_GE, CMP_GT, CMP_LE, CMP_LT, CMP_NE};
use super::library::shmem;
use super::{Name, check_given};

/// `ivars`, `nelems`, their type, `status`, `cmp`, and what they are compared with.
pub struct Ask(
    pub *mut u8,
    pub usize,
    pub Integer,
    pub *mut u8,
    pub i32,
    pub Values,
);

pub enum Values {
    Same(u64),
    Each(*mut u8),
}

#[inline(never)]
pub unsafe extern "C" fn all(ask: Ask, patience: Patience, call: Name) -> i32 {
    // SAFETY: the program's promise.
    call.run_timed(|| shmem()?.all(unsafe { ask.watch() }?, patience))
        .into()
}

#[inline(never)]
pub unsafe extern "C" fn any(ask: Ask, patience: Patience, call: Name) -> usize {
    // SAFETY: the program's promise.
    let found = call.run_timed(|| shmem()?.any(unsafe { ask.watch() }?, patience));
    found.map_or(usize::MAX, |(index, _)| index)
}

#[inline(never)]
pub unsafe extern "C" fn some(ask: Ask, patience: Patience, indices: *mut u8, call: Name) -> usize {
    call.run_timed(|| {
        // SAFETY: the program's promise.
        let watch = unsafe { ask.watch() }?;
        if watch.count == 0 {
            return Ok(0);
        }
        check_given("indices", indices, watch.count)?;
        // SAFETY: the program gives room for an index of each variable.
        let indices = unsafe { slice::from_raw_parts_mut(indices.cast(), watch.count) };
        shmem()?.some(watch, patience, indices)
    })
}

/// Waits for one variable, and gives the value that met the condition.
pub unsafe extern "C" fn value(ask: Ask, call: Name) -> u64 {
    call.run_timed(|| {
        // SAFETY: the program's promise.
        let found = shmem()?.any(unsafe { ask.watch() }?, Patience::Wait)?;
        Ok(found.expect("the variable is not excluded").1)
    })
}

impl Ask {
    #[inline(always)]
    pub fn one(ivar: *mut u8, integer: Integer, cmp: i32, value: u64) -> Self {
        Self(
            ivar,
            1,
            integer,
            std::ptr::null_mut(),
            cmp,
            Values::Same(value),
        )
    }

    /// # Safety
    /// The arrays are null, or have `nelems` elements while the result is in use.
    unsafe fn watch<'a>(self) -> Result<Watch<'a>> {
        let Self(variables, count, integer, status, cmp, values) = self;
        let len = bytes(count, integer.size())?;
        let operand = match values {
            Values::Same(bits) => Operand::Same(bits),
            Values::Each(_) if count == 0 => Operand::Each(&[]),
            Values::Each(values) => {
                check_given("cmp_values", values, count)?;
                // SAFETY: the caller's promise.
                Operand::Each(unsafe { slice::from_raw_parts(values, len) })
            }
        };
        let excluded = match status.is_null() {
            true => &[],
            // SAFETY: the caller's promise.
            false => unsafe { slice::from_raw_parts(status.cast(), count) },
        };
        let comparison = comparison(cmp)?;
        Ok(Watch {
            variables,
            count,
            integer,
            excluded,
            comparison,
            operand,
        })
    }
}

fn comparison(cmp: i32) -> Result<Comparison> {
    Ok(match cmp {
        CMP_EQ => Comparison::Equal,
        CMP_NE => Comparison::NotEqual,
        CMP_GT => Comparison::Greater,
        CMP_GE => Comparison::AtLeast,
        CMP_LT => Comparison::Less,
        CMP_LE => Comparison::AtMost,
        _ => return Err(error!(Arg, "cmp is {cmp}, which is no SHMEM_CMP_ constant")),
    })
}
