//! Lists and files of hosts, in Hydra's form (`name:4`) and Open MPI's (`name slots=4`).

use std::fs::File;
use std::io::Read;
use std::net::Ipv6Addr;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// The most ranks in a job, and so the most slots on a host.
pub const MAX_RANKS: usize = 1 << 24;
const MAX_FILE: u64 = 16 << 20;

/// One entry. A host may have several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    pub user: Option<String>,
    /// How many consecutive ranks it takes.
    pub slots: usize,
}

/// Reads `a,b:4,user@c`.
pub fn parse_list(list: &str) -> Result<Vec<Host>> {
    let entries = list.split(',').filter(|entry| !entry.trim().is_empty());
    some(entries.map(parse_entry).collect::<Result<_>>()?)
}

/// Reads a file of one host a line.
pub fn read_file(path: &Path) -> Result<Vec<Host>> {
    let mut text = String::new();
    let file = File::open(path)?;
    file.take(MAX_FILE + 1).read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= MAX_FILE,
        "it is over {} MB",
        MAX_FILE >> 20
    );
    parse_file(&text)
}

/// Reads a number of ranks.
pub fn parse_count(text: &str) -> Result<usize> {
    let count = text.trim().parse().ok();
    let count = count.filter(|count| (1..=MAX_RANKS).contains(count));
    count.with_context(|| format!("{text:?} is not a number from 1 to {MAX_RANKS}"))
}

/// Refuses what cannot be the name of a host or user.
pub fn check_name(name: &str) -> Result<()> {
    // ssh would take a leading dash for an option.
    let is_allowed = |c: char| c.is_alphanumeric() || "-._:%@\\".contains(c);
    let is_name = !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed);
    ensure!(is_name, "{name:?} is not a name of a host or user");
    Ok(())
}

/// Reads the text of such a file.
pub fn parse_file(text: &str) -> Result<Vec<Host>> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let mut hosts = Vec::new();
    for (number, line) in (1..).zip(lines) {
        let entry = line.split('#').next().unwrap_or_default();
        let entry = entry.trim_start_matches('\u{feff}').trim();
        if !entry.is_empty() {
            hosts.push(parse_entry(entry).with_context(|| format!("line {number}"))?);
        }
    }
    some(hosts)
}

fn some(hosts: Vec<Host>) -> Result<Vec<Host>> {
    ensure!(!hosts.is_empty(), "it names no host");
    Ok(hosts)
}

fn parse_entry(entry: &str) -> Result<Host> {
    let words = words(entry);
    let (first, fields) = words.split_first().context("a host has no name")?;
    let (user, address) = match first.rsplit_once('@') {
        Some((user, address)) => (Some(user), address),
        None => (None, first.as_str()),
    };
    let (name, slots) = split_slots(address);
    let (mut user, mut slots, mut most) = (user, slots.map(parse_count).transpose()?, None);
    for field in fields {
        let (key, value) = field.split_once('=').unwrap_or_default();
        match key.to_lowercase().as_str() {
            "slots" | "cpu" | "count" => {
                let earlier = slots.replace(parse_count(value)?);
                ensure!(earlier.is_none(), "the slots of {name} are given twice");
            }
            "max_slots" | "max-slots" => most = Some(parse_count(value)?),
            "user" | "username" => user = Some(value),
            _ => bail!("{field:?} is not slots=N, max_slots=N or user=NAME"),
        }
    }
    user.into_iter().chain([name]).try_for_each(check_name)?;
    Ok(Host {
        name: name.into(),
        user: user.map(String::from),
        slots: slots.or(most).unwrap_or(1),
    })
}

/// Splits at white space, except around `=` and `:`.
fn words(entry: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for word in entry.split_whitespace() {
        match words.last_mut() {
            Some(last) if last.ends_with(['=', ':']) || word.starts_with(['=', ':']) => {
                last.push_str(word);
            }
            _ => words.push(word.into()),
        }
    }
    words
}

/// Splits `name:4` or `[::1]:4`. The colons of a bare IPv6 address are all its own.
fn split_slots(address: &str) -> (&str, Option<&str>) {
    let unscoped = address.split('%').next().unwrap_or_default();
    match address
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        Some((name, "")) => (name, None),
        Some((name, rest)) => (name, Some(rest.strip_prefix(':').unwrap_or(address))),
        None if unscoped.parse::<Ipv6Addr>().is_ok() => (address, None),
        None => match address.split_once(':') {
            Some((name, slots)) => (name, Some(slots)),
            None => (address, None),
        },
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn summary(hosts: Result<Vec<Host>>) -> String {
        let describe = |host: Host| {
            let user = host.user.map(|user| user + "@").unwrap_or_default();
            format!("{user}{}*{}", host.name, host.slots)
        };
        match hosts {
            Ok(hosts) => hosts
                .into_iter()
                .map(describe)
                .collect::<Vec<_>>()
                .join(" "),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn both_dialects_read_alike_however_they_are_typed() {
        for text in [
            "a:2\nme@b\n",
            "a slots=2 max_slots=8\nb user=me",
            "\u{feff}# rack 1\r\n\r\n\ta\tSLOTS = 2 # big\r\n  me@b  \r\n",
            "a : 2\rb\u{a0}user=me\r",
            "a max-slots=2\nme@b:1",
        ] {
            assert_eq!(summary(parse_file(text)), "a*2 me@b*1", "{text:?}");
        }
    }

    #[test]
    fn ipv6_addresses_keep_their_colons() {
        let hosts = parse_list("fd00::1:2, [fd00::1]:2,fe80::1%eth0,[::1]");
        assert_eq!(summary(hosts), "fd00::1:2*1 fd00::1*2 fe80::1%eth0*1 ::1*1");
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("a\nb:x", "line 2: \"x\" is not a number"),
            ("a:0", "\"0\" is not a number"),
            ("a 4", "\"4\" is not slots=N"),
            ("a:2 slots=3", "given twice"),
            ("-oProxyCommand", "not a name"),
            ("a,b", "not a name"),
            ("# nothing\n", "names no host"),
        ] {
            let message = summary(parse_file(text));
            assert!(message.contains(cause), "{text:?}: {message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whatever_is_accepted_is_fit_for_ssh(
            pieces in vec(select(&["a", "é", "-", ":", "@", "[", "]", "2", " ", "\n", "#", "=", "slots", "$"]), 0..9),
        ) {
            for host in parse_file(&pieces.concat()).unwrap_or_default() {
                prop_assert!(host.slots > 0 && !host.name.is_empty());
                prop_assert!(!host.name.starts_with('-') && !host.name.contains([' ', '$']));
            }
        }
    }
}
