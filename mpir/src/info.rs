//! Info objects: ordered pairs of a key and a value, which carry hints.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use crate::{Result, ensure, error};

/// The longest key, in bytes.
pub const MAX_KEY: usize = 255;
/// The longest value, in bytes.
pub const MAX_VALUE: usize = 1024;

/// Hints, in the order in which their keys were first set.
///
/// Values may be paths or a program's arguments, so they need not be UTF-8.
#[derive(Clone, Debug, Default)]
pub struct Info {
    keys: Vec<String>,
    /// Not a hash map: valgrind reports one that lasts until exit as possibly lost.
    values: BTreeMap<String, OsString>,
}

impl Info {
    /// An info object with no keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// How a process was started: `command` and `argv` from `arguments`, then `wdir`, `host` and `arch`.
    pub fn environment(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let mut arguments = arguments.into_iter();
        let system = rustix::system::uname();
        let command = arguments.next();
        let argv = arguments.collect::<Vec<_>>().join(OsStr::new(" "));
        let facts = [
            ("argv", command.as_ref().map(|_| argv)),
            ("command", command),
            ("wdir", std::env::current_dir().ok().map(Into::into)),
            ("host", system.nodename().to_str().ok().map(Into::into)),
            ("arch", system.machine().to_str().ok().map(Into::into)),
        ];
        let mut info = Self::new();
        for (key, value) in facts {
            // A value that is too long is left out.
            let _ = value.map(|value| info.set(key, value));
        }
        info
    }

    /// Adds `key`, or replaces its value and keeps its place.
    pub fn set(&mut self, key: &str, value: impl AsRef<OsStr>) -> Result<()> {
        check_key(key)?;
        let value = value.as_ref();
        ensure!(
            value.len() <= MAX_VALUE,
            InfoValue,
            "the value of {key:?} has {} bytes, and the limit is {MAX_VALUE}",
            value.len()
        );
        if self.values.insert(key.into(), value.into()).is_none() {
            self.keys.push(key.into());
        }
        Ok(())
    }

    /// The value of `key`, if it is set. Fails for a key that could never be set.
    pub fn get(&self, key: &str) -> Result<Option<&OsStr>> {
        check_key(key)?;
        Ok(self.values.get(key).map(OsString::as_os_str))
    }

    /// The hint `key` as text, without the spaces around it.
    pub fn text(&self, key: &str) -> Option<&str> {
        Some(self.values.get(key)?.to_str()?.trim())
    }

    /// The hint `key`, if it says `true` or `false` in any letter case.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.text(key)?.to_ascii_lowercase().parse().ok()
    }

    /// Removes `key`, which must be set.
    pub fn delete(&mut self, key: &str) -> Result<()> {
        check_key(key)?;
        let removed = self.values.remove(key);
        ensure!(removed.is_some(), InfoNokey, "key {key:?} is not set");
        self.keys.retain(|other| other != key);
        Ok(())
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether no key is set.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The key at place `n`.
    pub fn nth_key(&self, n: usize) -> Result<&str> {
        let key = self.keys.get(n).map(String::as_str);
        key.ok_or_else(|| error!(Arg, "n is {n}, and there are {} keys", self.len()))
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.keys.iter().map(|key| (&**key, &*self.values[key]))
    }
}

/// The order of the keys makes no difference.
impl PartialEq for Info {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

impl Eq for Info {}

fn check_key(key: &str) -> Result<()> {
    ensure!(
        (1..=MAX_KEY).contains(&key.len()),
        InfoKey,
        "the key has {} bytes, and must have 1 to {MAX_KEY}",
        key.len()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;
    use crate::ErrorClass;

    #[test]
    fn keys_keep_their_order_through_replacement_and_deletion() {
        let mut info = Info::new();
        for (key, value) in [("c", "1"), ("a", "2"), ("b", "3"), ("a", "4")] {
            info.set(key, value).unwrap();
        }
        info.delete("c").unwrap();
        let pairs: Vec<_> = info.iter().collect();
        assert_eq!(pairs, [("a", "4".as_ref()), ("b", "3".as_ref())]);
        assert_eq!(info.nth_key(1), Ok("b"));
    }

    #[test]
    fn bad_input_gets_its_class() {
        let mut info = Info::new();
        let longest = "k".repeat(MAX_KEY);
        info.set(&longest, "v".repeat(MAX_VALUE)).unwrap();
        let failures = [
            (info.set("", "v"), ErrorClass::InfoKey),
            (info.set(&(longest + "k"), "v"), ErrorClass::InfoKey),
            (info.set("k", "v".repeat(1025)), ErrorClass::InfoValue),
            (info.delete("k"), ErrorClass::InfoNokey),
            (info.nth_key(1).map(drop), ErrorClass::Arg),
        ];
        for (result, class) in failures {
            assert_eq!(result.unwrap_err().class(), class);
        }
    }

    #[test]
    fn values_stay_as_given_and_hints_read_loosely() {
        let mut info = Info::new();
        let latin1 = OsStr::from_bytes(b"caf\xe9");
        info.set("path", latin1).unwrap();
        info.set("on", " TRUE ").unwrap();
        assert_eq!(info.get("path"), Ok(Some(latin1)));
        assert_eq!((info.flag("on"), info.flag("path")), (Some(true), None));
    }

    #[test]
    fn the_environment_splits_the_command_from_its_arguments() {
        let info = Info::environment(["solver", "-n", "3"].map(Into::into));
        assert_eq!(info.text("command"), Some("solver"));
        assert_eq!(info.text("argv"), Some("-n 3"));
        assert_eq!(Info::environment([]).text("argv"), None);
    }
}
