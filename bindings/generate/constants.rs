//! Reads `constants.txt`, and writes its constants for C and for Rust.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use crate::Abi;

/// A constant as one ABI has it.
pub struct Constant {
    pub name: String,
    pub c_type: String,
    pub value: String,
}

/// The constants that `abi` has.
pub fn read(path: &Path, abi: Abi) -> Result<Vec<Constant>> {
    let text = fs::read_to_string(path)?;
    let (mut constants, mut c_type) = (Vec::new(), "");
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with('[') {
            c_type = line.trim_matches(['[', ']']);
            continue;
        }
        let (name, value) = match (&line.split_whitespace().collect::<Vec<_>>()[..], abi) {
            ([], _) => continue,
            (&[name, value, _], Abi::Mpich) | (&[name, _, value], Abi::Standard) => (name, value),
            _ => bail!("{}: expected a name and two values: {line}", path.display()),
        };
        if value != "-" {
            let [name, c_type, value] = [name, c_type, value].map(String::from);
            constants.push(Constant {
                name,
                c_type,
                value,
            });
        }
    }
    Ok(constants)
}

/// Each numeric constant without its `MPI_`; datatypes and operators as tables, by name.
pub fn rust(constants: &[Constant]) -> Result<String> {
    let (mut text, mut datatypes, mut ops) = (String::new(), String::new(), String::new());
    for constant in constants.iter().filter(|constant| constant.is_number()) {
        let Constant { name, c_type, .. } = constant;
        let (value, short) = (&constant.value, name.trim_start_matches("MPI_"));
        let row = format!("({name:?}, {value}u32 as i32 as Word), ");
        match c_type.as_str() {
            "MPI_Datatype" if short != "DATATYPE_NULL" => datatypes += &row,
            "MPI_Op" if short != "OP_NULL" => ops += &row,
            "int" => writeln!(text, "pub const {short}: i32 = {value};")?,
            _ => writeln!(text, "pub const {short}: Word = {value};")?,
        }
    }
    for (name, rows) in [("DATATYPES", datatypes), ("OPS", ops)] {
        writeln!(text, "pub const {name}: &[(&str, Word)] = &[{rows}];")?;
    }
    Ok(text)
}

impl Constant {
    /// Its line in `mpi.h`.
    pub fn definition(&self) -> String {
        let Self {
            name,
            c_type,
            value,
        } = self;
        match (c_type.as_str(), value.as_str()) {
            (_, "extern") => format!("extern {c_type} const {name};"),
            ("int", _) if value.starts_with('-') => format!("#define {name} ({value})"),
            ("int", _) => format!("#define {name} {value}"),
            _ => format!("#define {name} (({c_type}){value})"),
        }
    }

    fn is_number(&self) -> bool {
        !self.value.starts_with(char::is_alphabetic)
    }
}
