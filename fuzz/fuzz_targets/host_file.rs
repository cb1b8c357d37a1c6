//! Hosts that are accepted are fit to pass to ssh, and read the same when written out again.

#![no_main]
#![allow(dead_code, reason = "the launcher uses the rest of its module")]

#[path = "../../launcher/src/hosts.rs"]
mod hosts;

use hosts::{Host, MAX_RANKS, parse_file, parse_list};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lists = [parse_file(text), parse_list(text)];
    lists.iter().flatten().flatten().for_each(check);
});

fn check(host: &Host) {
    assert!((1..=MAX_RANKS).contains(&host.slots));
    for name in host.user.iter().chain([&host.name]) {
        let is_special = |c: char| c.is_whitespace() || c.is_control() || "$`'\";&|<>".contains(c);
        assert!(!name.is_empty() && !name.starts_with('-') && !name.contains(is_special));
    }
    let user = host.user.iter().map(|user| format!("{user}@"));
    let line = format!("{}[{}]:{}", String::from_iter(user), host.name, host.slots);
    assert_eq!(parse_file(&line).unwrap(), std::slice::from_ref(host));
}
