//! A topology file that is accepted puts everything on the network, and reads the same from Windows.

#![no_main]
#![allow(dead_code, reason = "the library uses the rest of its modules")]

#[path = "../../mpir/src/topology/cartesian.rs"]
mod cartesian;
#[path = "../../mpir/src/error.rs"]
mod errors;
#[path = "../../mpir/src/topology/file.rs"]
mod file;

use cartesian::{Axis, Cartesian};
use errors::{Error, ErrorClass, Result};
use file::TopologyFile;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(file) = TopologyFile::parse(text) else {
        return;
    };
    for &node in file.hosts.values().chain(file.ranks.values()) {
        assert!(node < file.network.size());
    }
    let retyped = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(TopologyFile::parse(&retyped), Ok(file));
});
