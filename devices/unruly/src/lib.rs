//! [`Unruly`] as a plugin. `MPIR_UNRULY=SEED:DEVICES` says what it wraps, as in `7:shm,tcp`.
//! `MPIR_UNRULY_LAG` is the milliseconds for which a new lane delivers nothing.
//!
//! A plugin does not know where mpir is installed, so it searches `MPIR_DEVICE_PATH` alone.

use std::env;
use std::time::Duration;

use mpid_api::{Error, Result};
use mpir_devices::testing::{Recipe, Unruly};
use mpir_devices::{SEARCH_PATH_VARIABLE, Selection, select};

mpid_api::export_device!(Unruly<FromEnvironment>);

struct FromEnvironment;

impl Recipe for FromEnvironment {
    fn selection() -> Result<Selection> {
        let search_path = env::var_os(SEARCH_PATH_VARIABLE);
        select(Some(&setting()?.1), search_path.as_deref(), None, &[])
    }

    fn seed() -> Result<u64> {
        Ok(setting()?.0)
    }

    fn lag() -> Result<Duration> {
        let millis = env::var("MPIR_UNRULY_LAG").map_or(Ok(0), |text| text.parse());
        millis.map(Duration::from_millis).map_err(Error::failed)
    }
}

fn setting() -> Result<(u64, String)> {
    let text = env::var("MPIR_UNRULY").unwrap_or_default();
    let parts = text.split_once(':');
    let parsed = parts.and_then(|(seed, rest)| Some((seed.trim().parse().ok()?, rest.to_owned())));
    parsed.ok_or_else(|| Error::failed(format_args!("MPIR_UNRULY is {text:?}, not SEED:DEVICES")))
}
