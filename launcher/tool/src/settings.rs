//! `mpir settings`: every environment variable that the library and its devices declare.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use mpir_devices::Candidate;

/// Prints them as a Markdown table, which the manual holds too.
pub fn list() -> Result<ExitCode> {
    let mut out = io::stdout().lock();
    writeln!(out, "| Variable | Default | Effect |\n|---|---|---|")?;
    let mut row =
        |name: &str, default: &str, help: &str| writeln!(out, "| `{name}` | {default} | {help} |");
    for setting in mpir::settings::ALL {
        row(setting.name, setting.default, setting.help)?;
    }
    let files = crate::devices::search()?.files();
    for device in files.iter().filter_map(|file| Candidate::load(file).ok()) {
        for setting in device.description.settings() {
            row(setting.name(), setting.default_value(), setting.help())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
