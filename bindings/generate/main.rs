//! The build script: turns the declarations in `src/calls` and `constants.txt` into the exported
//! symbols, Rust's constants and `mpi.h`, for one ABI.

mod constants;
mod declaration;
mod exports;
mod header;
mod kinds;
mod shmem;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub use crate::kinds::Abi;

fn main() -> Result<()> {
    let (abi, root, soname, header_name) = match env::var("CARGO_PKG_NAME")?.as_str() {
        "mpir-bindings-abi" => (Abi::Standard, "..", "libmpi_abi.so.1", "mpi_abi.h"),
        _ => (Abi::Mpich, ".", "libmpi.so.12", "mpi.h"),
    };
    let root = Path::new(root);
    let (calls, table) = (root.join("src/calls"), root.join("constants.txt"));
    println!("cargo::rerun-if-changed={}", calls.display());
    println!("cargo::rerun-if-changed={}", table.display());
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{soname}");
    // Its threads and its exit handler must outlive a `dlclose`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rustc-check-cfg=cfg(standard_abi)");
    if abi == Abi::Standard {
        println!("cargo::rustc-cfg=standard_abi");
    }

    let constants = constants::read(&table, abi)?;
    let declarations = declaration::read_folder(&calls, abi)?;
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    fs::create_dir_all(out.join("include"))?;
    fs::write(out.join("constants.rs"), constants::rust(&constants)?)?;
    fs::write(out.join("exports.rs"), exports::rust(&declarations, abi)?)?;
    if abi == Abi::Mpich {
        shmem::write(&out)?;
    }
    let header = header::text(&constants, &declarations, abi)?;
    Ok(fs::write(out.join("include").join(header_name), header)?)
}
