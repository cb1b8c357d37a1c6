//! The cases that the C benchmark offers, and the choice among them.

use std::fmt;

use anyhow::{Result, bail, ensure};
use wildmatch::WildMatch;

use crate::whole_job::{self, WholeJob};

/// One operation at one size.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub size: u32,
    pub pair_only: bool,
    reference: String,
}

/// Reads the benchmark's `listing` and keeps the cases that any filter matches, or all without one.
pub fn select(listing: &str, filters: &[String], sizes: &[u32]) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for line in listing.lines().chain(whole_job::LISTING.lines()) {
        cases.extend(parse(line, sizes)?);
    }
    for filter in filters {
        let is_known = cases.iter().any(|case| case.matches(filter));
        ensure!(is_known, "no case matches {filter:?}; --list shows them");
    }
    cases.retain(|case| filters.is_empty() || filters.iter().any(|filter| case.matches(filter)));
    Ok(cases)
}

/// Those of the `cases` that another interface has in its `listing`. Its only reference is C.
pub fn shared_with(mut cases: Vec<Case>, listing: &str) -> Vec<Case> {
    let names = || listing.lines().filter_map(|line| line.split(' ').next());
    cases.retain(|case| case.matches("launch/4") || names().any(|name| name == case.name));
    cases.iter_mut().for_each(|case| case.reference.clear());
    cases
}

impl Case {
    /// Whether `filter`, a name or `NAME/SIZE` with `*` for any text, means this case.
    pub fn matches(&self, filter: &str) -> bool {
        let filter = WildMatch::new(filter);
        filter.matches(&self.name) || filter.matches(&self.to_string())
    }

    pub fn is_small_call(&self) -> bool {
        self.size <= 8 && !self.name.starts_with("shmem-")
    }

    pub fn whole_job(&self) -> Option<WholeJob<'_>> {
        WholeJob::named(&self.name)
    }

    /// What the benchmark can time beside this case on this many ranks.
    pub fn reference(&self, ranks: u32) -> Option<&'static str> {
        match &*self.reference {
            "bare" => Some("bare"),
            "bare-pair" if ranks == 2 => Some("bare"),
            "by-hand" => Some("by hand"),
            _ => None,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.name, self.size)
    }
}

fn parse(line: &str, other_sizes: &[u32]) -> Result<Vec<Case>> {
    let words: Vec<&str> = line.split(' ').collect();
    let [name, ranks, reference, sizes @ ..] = &words[..] else {
        bail!("the benchmark listed {line:?}, which is no case");
    };
    let sizes = match other_sizes {
        [] => sizes.iter().map(|size| size.parse()).collect(),
        _ => Ok(other_sizes.to_vec()),
    };
    let case = |size| Case {
        name: name.to_string(),
        size,
        pair_only: *ranks == "pair",
        reference: reference.to_string(),
    };
    Ok(sizes?.into_iter().map(case).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filter: &str, sizes: &[u32]) -> Result<String> {
        let listing = "latency pair bare 8 8192\nlatency-fresh pair bare 8\n";
        let cases = select(listing, &[filter.to_owned()], sizes)?;
        Ok(cases.iter().map(|case| format!("{case} ")).collect())
    }

    #[test]
    fn filters_match_whole_names_and_whole_sizes() -> Result<()> {
        assert_eq!(selected("latency", &[])?, "latency/8 latency/8192 ");
        assert_eq!(selected("lat*/8", &[])?, "latency/8 latency-fresh/8 ");
        assert_eq!(selected("launch", &[1, 64])?, "launch/1 launch/64 ");
        let error = selected("lat", &[]).unwrap_err();
        assert!(error.to_string().contains("no case matches \"lat\""));
        Ok(())
    }
}
