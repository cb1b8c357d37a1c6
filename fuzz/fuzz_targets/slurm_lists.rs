//! Slurm's lists of nodes and of tasks read the same once their short forms are written out.

#![no_main]
#![allow(dead_code, reason = "the launcher uses the rest of its modules")]

#[path = "../../launcher/src/hosts.rs"]
mod hosts;
#[path = "../../launcher/src/slurm/lists.rs"]
mod lists;

use lists::{parse_counts, parse_names};

/// A longer list takes far more time and reaches no more code.
const COMPARED: usize = 100;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(mut names) = parse_names(text) {
        names.truncate(COMPARED);
        assert_eq!(parse_names(&names.join(",")).unwrap(), names);
    }
    if let Ok(mut counts) = parse_counts(text) {
        counts.truncate(COMPARED);
        let list: Vec<_> = counts.iter().map(usize::to_string).collect();
        assert_eq!(parse_counts(&list.join(",")).unwrap(), counts);
    }
});
