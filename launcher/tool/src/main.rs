//! `mpir`: looks into an installation. Each subcommand has a file beside this one.

mod conform;
mod devices;
mod doctor;
mod settings;
mod topo;

use std::process::ExitCode;

use clap::Parser;

/// Looks into this installation of mpir.
#[derive(Parser)]
#[command(name = "mpir", version)]
enum Command {
    /// Lists the devices, with their paths, capabilities and settings.
    Devices,
    /// Reports what a job would find and choose here, and which MPI a program would load.
    Doctor(doctor::Options),
    /// Holds a device to every promise of the device interface.
    Conform(conform::Options),
    /// Lists the environment variables of the library and its devices.
    Settings,
    /// Shows how MPI_Cart_create would lay a grid on a machine.
    Topo(topo::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Devices => devices::list(),
        Command::Doctor(options) => doctor::run(&options),
        Command::Conform(options) => conform::run(&options),
        Command::Settings => settings::list(),
        Command::Topo(options) => options.run().map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("mpir: {error:#}");
        ExitCode::FAILURE
    })
}
