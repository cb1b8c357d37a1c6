//! Tests that run whole jobs, a module for each topic. `../src/lib.rs` says how to add one.

mod bindings;
mod communicators;
mod devices;
mod doctor;
mod dynamic;
mod example_device;
mod examples;
mod files;
mod footprint;
mod foreign;
mod fortran;
mod harness;
mod huge;
mod launcher;
mod machines;
mod manual;
mod mpi4py;
mod one_sided;
mod p2p;
mod packages;
mod placement;
mod rust;
mod schedulers;
mod shmem;
mod tcp;
mod watch;
