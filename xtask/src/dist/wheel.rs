//! A wheel whose data is the tree, so that pip lays it out in the venv's own `bin` and `lib`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{LICENCES, NAME};
use crate::tree::Tree;
use crate::{in_workspace, run};

const METADATA: &str = concat!(
    "Metadata-Version: 2.4\nName: mpir\nVersion: ",
    env!("CARGO_PKG_VERSION"),
    "\nSummary: An MPI library, with mpiexec and the compiler wrappers\nLicense-Expression: ",
    env!("CARGO_PKG_LICENSE"),
    "\nDescription-Content-Type: text/markdown\n",
);

pub fn write(tree: &Tree, entries: &[String], platform: &str, to: &Path) -> Result<()> {
    let mut wheel = Wheel {
        zip: ZipWriter::new(File::create(to)?),
        record: String::new(),
    };
    for entry in entries {
        let path = tree.path(entry);
        let contents = contents(&path).with_context(|| format!("cannot pack {entry}"))?;
        let is_executable = path.metadata()?.permissions().mode() & 0o100 != 0;
        let name = format!("{NAME}.data/data/{entry}");
        wheel.add(&name, &contents, if is_executable { 0o755 } else { 0o644 })?;
    }
    let info = |name: &str| format!("{NAME}.dist-info/{name}");
    let mut metadata = METADATA.to_owned();
    for licence in LICENCES {
        metadata += &format!("License-File: {licence}\n");
        let text = fs::read(in_workspace(licence))?;
        wheel.add(&info(&format!("licenses/{licence}")), &text, 0o644)?;
    }
    metadata += &format!("\n{}", fs::read_to_string(in_workspace("README.md"))?);
    wheel.add(&info("METADATA"), metadata.as_bytes(), 0o644)?;
    let kind = format!(
        "Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: py3-none-{platform}\n"
    );
    wheel.add(&info("WHEEL"), kind.as_bytes(), 0o644)?;
    let record = format!("{}{},,\n", wheel.record, info("RECORD"));
    wheel.add(&info("RECORD"), record.as_bytes(), 0o644)?;
    Ok(wheel.zip.finish().map(drop)?)
}

struct Wheel {
    zip: ZipWriter<File>,
    /// The name, hash and size of each file so far.
    record: String,
}

impl Wheel {
    fn add(&mut self, name: &str, contents: &[u8], mode: u32) -> Result<()> {
        let hash = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(contents));
        self.record += &format!("{name},sha256={hash},{}\n", contents.len());
        let options = SimpleFileOptions::default().unix_permissions(mode);
        self.zip.start_file(name, options)?;
        Ok(self.zip.write_all(contents)?)
    }
}

/// A file's bytes, or what does the work of a link, which a wheel cannot hold.
///
/// A program is copied. A library must not be, since a process could then load two engines.
fn contents(path: &Path) -> Result<Vec<u8>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.read_link() {
        Ok(target) if name.ends_with(".so") => Ok(format!("INPUT({})\n", target.display()).into()),
        Ok(target) if name.contains(".so.") => {
            forwarding_library(&name, &path.with_file_name(target))
        }
        _ => Ok(fs::read(path)?),
    }
}

/// An empty library called `name`, which makes the loader load `target` from beside it.
fn forwarding_library(name: &str, target: &Path) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join(name);
    run(Command::new("cc")
        .args(["-shared", "-nostdlib", &format!("-Wl,-soname,{name}")])
        .arg("-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN")
        .arg(target)
        .arg("-o")
        .arg(&library))?;
    Ok(fs::read(library)?)
}
