//! `cargo xtask dist`: packs an installed tree as a wheel and as a tarball.

mod platform;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tree::{Profile, Tree};
use crate::{files, in_target, in_workspace, run};

const NAME: &str = concat!("mpir-", env!("CARGO_PKG_VERSION"));
const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];
/// The folders of a tree. Whatever else lies beside them is not packed.
const FOLDERS: [&str; 3] = ["bin", "include", "lib"];

/// What to pack, and where to put it.
#[derive(clap::Args)]
pub struct Options {
    /// Make only this package
    #[arg(long, value_name = "KIND")]
    pub only: Option<Kind>,
    /// The folder that receives the packages [default: target/dist]
    #[arg(long, value_name = "DIR")]
    pub into: Option<PathBuf>,
    /// Pack this installed tree, and build nothing
    #[arg(long, value_name = "DIR")]
    pub tree: Option<PathBuf>,
}

/// A kind of package.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Wheel,
    Tarball,
}

/// Makes the packages, and returns their paths.
pub fn make(options: &Options) -> Result<Vec<PathBuf>> {
    let scratch = tempfile::tempdir()?;
    let tree = Tree::at(options.tree.as_deref().unwrap_or(scratch.path()))?;
    if options.tree.is_none() {
        tree.install(Profile::Release)?;
    }
    ensure!(
        tree.path("bin/mpir").exists(),
        "mpir is not installed in {}",
        tree.root().display()
    );
    let mut entries = Vec::new();
    for folder in FOLDERS {
        list(&tree, folder, &mut entries)?;
    }
    entries.sort_unstable();
    let platform = platform::tag(&tree, &entries)?;
    let folder = std::path::absolute(options.into.clone().unwrap_or(in_target("dist")))?;
    let mut made = Vec::new();
    if options.only != Some(Kind::Tarball) {
        let path = folder.join(format!("{NAME}-py3-none-{platform}.whl"));
        files::replace(&path, |to| wheel::write(&tree, &entries, &platform, to))?;
        made.push(path);
    }
    if options.only != Some(Kind::Wheel) {
        let path = folder.join(format!("{NAME}-{platform}.tar.gz"));
        files::replace(&path, |to| write_tarball(&tree, to))?;
        made.push(path);
    }
    Ok(made)
}

/// Adds the files and links under `folder`, as paths inside the tree.
fn list(tree: &Tree, folder: &str, entries: &mut Vec<String>) -> Result<()> {
    let path = tree.path(folder);
    for entry in fs::read_dir(&path).with_context(|| format!("cannot list {}", path.display()))? {
        let entry = entry?;
        let place = format!("{folder}/{}", entry.file_name().display());
        match entry.file_type()?.is_dir() {
            true => list(tree, &place, entries)?,
            false => entries.push(place),
        }
    }
    Ok(())
}

/// One folder, `NAME`, that holds the tree and the licences.
fn write_tarball(tree: &Tree, to: &Path) -> Result<()> {
    run(Command::new("tar")
        .args(["--create", "--gzip", "--sort=name"])
        .args(["--owner=0", "--group=0", "--numeric-owner"])
        .arg("--mode=u+w,go-w,a+rX")
        // `S` leaves the targets of links alone.
        .arg(format!("--transform=s,^,{NAME}/,S"))
        .args(["--force-local", "--file"])
        .arg(to)
        .arg("--directory")
        .arg(tree.root())
        .args(FOLDERS)
        .arg("--directory")
        .arg(in_workspace(""))
        .args(LICENCES))
}
