//! The constants as Fortran has them in MPICH's ABI.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::constants::Constant;
use crate::kinds::HANDLES;
use crate::procedure::Interface;

/// The predefined keys of attributes, each greater by one than in C.
const KEYS: &[&str] = &[
    "TAG_UB",
    "HOST",
    "IO",
    "WTIME_IS_GLOBAL",
    "UNIVERSE_SIZE",
    "LASTUSEDCODE",
    "APPNUM",
    "WIN_BASE",
    "WIN_SIZE",
    "WIN_DISP_UNIT",
    "WIN_CREATE_FLAVOR",
    "WIN_MODEL",
];

/// C's values of those keys, in Rust.
pub fn keys() -> String {
    format!("pub const KEYS: &[i32] = &[{}];\n", KEYS.join(", "))
}

/// A declaration of each constant that Fortran has, on a line that suits either source form.
pub fn declarations(constants: &[Constant], interface: Interface) -> Result<String> {
    let mut text = String::new();
    for constant in constants.iter().filter(|it| !it.name.starts_with("MPI_T_")) {
        let c_type = constant.c_type.as_str();
        let is_handle = HANDLES.iter().any(|row| row.1 == c_type);
        let kind = match c_type {
            "MPI_Offset" => "integer(8)",
            _ if c_type == "int" || is_handle => "integer",
            _ => continue,
        };
        let (name, value) = in_fortran(constant)?;
        if is_handle && interface == Interface::F08 {
            writeln!(
                text,
                "type({c_type}), parameter :: {name} = {c_type}({value})"
            )?;
        } else {
            writeln!(text, "      {kind},parameter::{name}={value}")?;
        }
    }
    Ok(text)
}

fn in_fortran(Constant { name, value, .. }: &Constant) -> Result<(String, i32)> {
    let value = match value.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).map(|bits| bits as i32),
        None => value.parse(),
    };
    let value = value.with_context(|| format!("{name} is not a number"))?;
    let short = name.trim_start_matches("MPI_");
    Ok(match short.strip_prefix("F_") {
        Some(field @ "STATUS_SIZE") => (format!("MPI_{field}"), value),
        Some(field) => (format!("MPI_{field}"), value + 1),
        // A string has no final NUL.
        None if short.starts_with("MAX_") => (name.clone(), value - 1),
        None => (name.clone(), value + i32::from(KEYS.contains(&short))),
    })
}
