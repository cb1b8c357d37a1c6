//! The benchmark's cases in the Rust interface. Each does what its namesake in `../c` does.

mod collective;
mod harness;
mod message;
mod one_sided;

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use mpir::{Any, Comm, Result};

type Case = (&'static str, fn(&Comm) -> Result<()>);

static WORLD: OnceLock<&Comm> = OnceLock::new();

fn cases() -> impl Iterator<Item = &'static Case> {
    [message::CASES, collective::CASES, one_sided::CASES]
        .into_iter()
        .flatten()
}

#[unsafe(no_mangle)]
extern "C" fn interface_list() {
    cases().for_each(|(name, _)| println!("{name}"));
}

#[unsafe(no_mangle)]
extern "C" fn interface_open(_for_threads: bool) {
    harness::introduce(WORLD.get_or_init(|| mpir::init().unwrap()));
}

/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn interface_run(name: *const c_char) {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let (_, case) = cases().find(|case| case.0 == name).expect("it was listed");
    case(WORLD.wait()).unwrap();
}

#[unsafe(no_mangle)]
extern "C" fn interface_progress() {
    WORLD.wait().try_probe(Any, 0).unwrap();
}

#[unsafe(no_mangle)]
extern "C" fn interface_close() {
    mpir::finalize().unwrap();
}
