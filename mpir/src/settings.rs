//! The library's environment variables, each declared once. Devices declare their own.

use std::ffi::OsString;

/// An environment variable that the library reads.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The variable's name.
    pub name: &'static str,
    /// What holds when it is not set.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

impl Setting {
    /// The user's value. A blank one counts as none.
    pub fn value(&self) -> Option<OsString> {
        value_of(self.name)
    }

    /// The user's value as text, without the blanks around it.
    pub fn text(&self) -> Option<String> {
        text_of(self.name)
    }

    /// The one of `words` that the user has given in any letter case, or else the default.
    pub(crate) fn choice(&self, words: &[&'static str]) -> crate::Result<&'static str> {
        let (name, given) = (self.name, self.text().unwrap_or(self.default.into()));
        let word = words.iter().find(|word| word.eq_ignore_ascii_case(&given));
        let unknown = || crate::error!(Arg, "{name} is {given:?}, not {}", words.join(" or "));
        word.copied().ok_or_else(unknown)
    }
}

fn value_of(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())
}

pub(crate) fn text_of(name: &str) -> Option<String> {
    value_of(name).map(|value| value.to_string_lossy().trim().to_owned())
}

macro_rules! settings {
    ($($constant:ident = $name:expr, $default:literal, $help:literal;)*) => {
        $(
            #[doc = $help]
            pub const $constant: Setting = Setting { name: $name, default: $default, help: $help };
        )*
        /// Every setting.
        pub const ALL: &[Setting] = &[$($constant),*];
    };
}

settings! {
    DEVICE = "MPIR_DEVICE", "auto",
        "A device's name, the path of a plugin, or a list of them in order of preference.";
    DEVICE_PATH = mpir_devices::SEARCH_PATH_VARIABLE, "",
        "More folders to search for devices, separated by colons.";
    TOPOLOGY = "MPIR_TOPOLOGY", "",
        "The path of a file that gives the network's shape and where each host is in it.";
    CONNECT_TIMEOUT = "MPIR_CONNECT_TIMEOUT", "120",
        "Seconds that `MPI_Comm_connect` waits for the owner of a port to accept.";
    PMIX_LIBRARY = mpir_pmi::PMIX_LIBRARY_VARIABLE, "libpmix.so.2",
        "The library to load under a launcher that speaks PMIx.";
    DEADLOCK = "MPIR_DEADLOCK", "end",
        "What a deadlock does to the job: `end` it with a report, or `wait`, as for a debugger.";
    CHECK = mpir_watch::CHECK_VARIABLE, "off",
        "`on` looks for mistakes in the program, as `mpiexec --check` does.";
    PROFILE = mpir_watch::PROFILE_VARIABLE, "off",
        "`summary` times every call, as `mpiexec --profile` does. `mpiexec --timeline` sets `timeline`.";
    LOG = "MPIR_LOG", "off",
        "What to log to standard error: a level such as `debug`, or `target=level` pairs.";
}
