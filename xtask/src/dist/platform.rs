//! The platform that a tree's binaries run on, in the words of Python's packaging.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use anyhow::{Result, bail};

use crate::capture;
use crate::tree::Tree;

/// What every manylinux system has, of the libraries that a compiler may link to unasked.
const SYSTEM_LIBRARIES: [&str; 9] = [
    "ld-linux-aarch64.so.1",
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];
/// The minor version of the oldest glibc that Rust supports. Its systems have GCC 4's library.
const OLDEST_GLIBC: u32 = 17;

/// `manylinux_2_N_ARCH` if the files need only each other and glibc 2.N, or else `linux_ARCH`.
pub fn tag(tree: &Tree, entries: &[String]) -> Result<String> {
    let is_binary = |entry: &&String| {
        let mut start = [0; 4];
        let read = File::open(tree.path(entry)).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == *b"\x7fELF"
    };
    let binaries = entries.iter().filter(is_binary);
    let listing = capture(
        Command::new("readelf")
            .env("LC_ALL", "C")
            .args(["--wide", "--file-header", "--dynamic", "--version-info"])
            .args(binaries.map(|entry| tree.path(entry))),
    )?;
    tag_of(&listing, |name| tree.path("lib").join(name).exists())
}

fn tag_of(listing: &str, is_in_tree: impl Fn(&str) -> bool) -> Result<String> {
    let after = |label: &'static str| {
        let rests = listing
            .lines()
            .filter_map(move |line| line.split_once(label));
        rests.map(|(_, rest)| rest.trim())
    };
    let is_for = |machine| after("Machine:").all(|it| it.ends_with(machine));
    let architecture = match (is_for("X86-64"), is_for("AArch64")) {
        (true, false) => "x86_64",
        (false, true) => "aarch64",
        _ => bail!("the tree's binaries are not all for x86-64 or all for aarch64"),
    };
    let is_self_contained = after("Shared library: [")
        .map(|name| name.trim_end_matches(']'))
        .all(|name| SYSTEM_LIBRARIES.contains(&name) || is_in_tree(name));
    let glibc = after("  Name: ")
        .map(glibc_for)
        .try_fold(OLDEST_GLIBC, |most, minor| Some(most.max(minor?)));
    Ok(match glibc.filter(|_| is_self_contained) {
        Some(minor) => format!("manylinux_2_{minor}_{architecture}"),
        None => format!("linux_{architecture}"),
    })
}

/// The minor version of glibc whose systems have the symbol version that `text` starts with.
fn glibc_for(text: &str) -> Option<u32> {
    let mut parts = text.split(['.', ' ']);
    match parts.next()? {
        "GLIBC_2" => parts.next()?.parse().ok(),
        "GCC_3" | "GCC_4" => Some(OLDEST_GLIBC),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_promises_no_more_than_the_binaries_keep() {
        let needs = |name| format!("0x1 (NEEDED)  Shared library: [{name}]");
        let version = |name| format!("0x0030:   Name: {name}  Flags: none  Version: 4");
        for (line, expected) in [
            (needs("libmpi.so.12"), "manylinux_2_28_aarch64"),
            (needs("libgfortran.so.5"), "linux_aarch64"),
            (version("GLIBC_2.3.4"), "manylinux_2_28_aarch64"),
            (version("GLIBC_2.34"), "manylinux_2_34_aarch64"),
            (version("GLIBC_PRIVATE"), "linux_aarch64"),
            (version("GCC_13.0.0"), "linux_aarch64"),
        ] {
            let usual = [needs("libc.so.6"), version("GLIBC_2.28")].join("\n");
            let listing = format!("  Machine:   AArch64\n{usual}\n{line}\n");
            let tag = tag_of(&listing, |name| name == "libmpi.so.12").unwrap();
            assert_eq!(tag, expected, "{line}");
        }
        assert!(tag_of("Machine: AArch64\nMachine: RISC-V", |_| true).is_err());
    }
}
