//! Compiles a Rust program of one file against the crates that a tree was built from.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::compile::{files_in, make};
use crate::in_target;
use crate::tree::Profile;

/// What the program can use.
const CRATES: [&str; 3] = ["mpir", "serde", "shm_device"];

/// Builds `program` from `source`, with further flags for `rustc`.
pub fn compile(profile: Profile, source: &Path, flags: &[&str], program: &Path) -> Result<()> {
    let messages = profile.cargo_messages()?;
    let libraries: Vec<_> = messages.lines().filter_map(library).collect();

    let mut rustc = Command::new("rustc");
    rustc.args(["--edition", "2024"]).args(flags).arg(source);
    rustc
        .arg("-L")
        .arg(in_target(profile.folder()).join("deps"));
    let mut inputs = files_in(&source.with_file_name(""), "rs")?;
    for name in CRATES {
        // A crate may be built for build scripts too, and then without optimisation.
        let best = libraries.iter().filter(|library| library.0 == name).max();
        let (.., path) = best.with_context(|| format!("cargo has not built {name}"))?;
        let option = format!("{name}={}", path.display());
        rustc.args(["--extern", &option]);
        inputs.push(path.clone());
    }
    make(&mut rustc, &inputs, program)
}

/// A library's name, optimisation level and file, if this is cargo's message about one.
fn library(message: &str) -> Option<(String, String, PathBuf)> {
    let message: Value = serde_json::from_str(message).ok()?;
    let mut files = message["filenames"].as_array()?.iter();
    let file = files.find_map(|file| file.as_str().filter(|file| file.ends_with(".rlib")))?;
    Some((
        message["target"]["name"].as_str()?.to_owned(),
        message["profile"]["opt_level"].as_str()?.to_owned(),
        file.into(),
    ))
}
