//! `mpir devices`: what a job could choose from.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use mpid_api::{Description, Reach};
use mpir_devices::{Candidate, SEARCH_PATH_VARIABLE, Search};

pub fn list() -> Result<ExitCode> {
    let search = search()?;
    let mut out = io::stdout().lock();
    for file in search.files() {
        match Candidate::load(&file) {
            Ok(device) => describe(&device, &file, &mut out)?,
            Err(reason) => writeln!(out, "Unusable: {reason}\n")?,
        }
    }
    writeln!(out, "Folders searched:")?;
    for folder in &search.folders {
        writeln!(out, "  {}", folder.display())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The folders that a job would look in.
pub fn search() -> Result<Search> {
    let search_path = env::var_os(SEARCH_PATH_VARIABLE);
    Ok(Search::new(
        search_path.as_deref(),
        Some(&installed_folder()?),
    ))
}

/// Where the installation that holds this program keeps its devices.
pub fn installed_folder() -> Result<PathBuf> {
    Ok(own_tree()?.join("lib/mpir/devices"))
}

/// The installation that holds this program.
pub fn own_tree() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find my own path")?;
    let tree = program.ancestors().nth(2);
    Ok(tree.context("I am not in a bin folder")?.into())
}

pub fn reach_of(description: &Description) -> &'static str {
    match description.reach() {
        Reach::Host => "one host",
        Reach::Network => "the network",
    }
}

fn describe(device: &Candidate, file: &Path, out: &mut impl Write) -> io::Result<()> {
    let description = &device.description;
    let reach = reach_of(description);
    let mut extensions: Vec<_> = description.extensions().collect();
    if extensions.is_empty() {
        extensions.push("none");
    }
    writeln!(out, "{}: {}", description.name(), description.summary())?;
    writeln!(out, "  path        {}", file.display())?;
    writeln!(out, "  reach       {reach}")?;
    writeln!(out, "  priority    {}", description.priority())?;
    writeln!(out, "  extensions  {}", extensions.join(", "))?;
    for setting in description.settings() {
        let (name, default) = (setting.name(), setting.default_value());
        writeln!(out, "  setting     {name} (default: {default})")?;
        writeln!(out, "                {}", setting.help())?;
    }
    writeln!(out)
}
