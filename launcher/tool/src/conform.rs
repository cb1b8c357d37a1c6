//! `mpir conform`: runs the conformance suite.

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use mpid_api::Reach;
use mpir_conformance::Suite;
use mpir_devices::{SEARCH_PATH_VARIABLE, select};

use crate::devices::installed_folder;

#[derive(clap::Args)]
pub struct Options {
    /// The device, or a list of devices to combine
    #[arg(value_name = "NAME|PATH")]
    device: String,
    /// Check only these promises
    #[arg(long, value_name = "PROMISES", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Suite::promises()))]
    only: Vec<String>,
    /// How long to wait for something that is due
    #[arg(long, value_name = "SECONDS", default_value_t = Suite::PATIENCE.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=3600))]
    patience: u64,
    /// Tell the device that odd-numbered processes are on another host
    #[arg(long)]
    two_hosts: bool,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (search_path, installed) = (env::var_os(SEARCH_PATH_VARIABLE), installed_folder()?);
    let device = &options.device;
    let selection = select(Some(device), search_path.as_deref(), Some(&installed), &[])?;
    let mut devices = selection.candidates().iter();
    let reaches_far = devices.any(|device| device.description.reach() == Reach::Network);
    let mut suite = Suite::new(selection)
        .only(&options.only)
        .patience(Duration::from_secs(options.patience));
    if options.two_hosts {
        ensure!(reaches_far, "{device} reaches only one host");
        suite = suite.on_two_hosts();
    }
    let report = suite.run();
    println!("{report}");
    Ok(u8::from(!report.passed()).into())
}
