//! Slurm's short forms for many nodes: `rack[1-2]n[01-04,09],gpu7`, and `8(x3),2` for their tasks.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use crate::hosts::{check_name, parse_count};

/// The most nodes in a list: many times the largest machine.
const MAX_NODES: usize = 1 << 18;
/// The most bytes in a name, as in DNS.
const MAX_NAME: usize = 255;

/// The names that `list` stands for. Of several brackets in one name, the last varies fastest.
pub fn parse_names(list: &str) -> Result<Vec<String>> {
    let mut in_brackets = false;
    let patterns = list.split(|c: char| {
        in_brackets = c == '[' || in_brackets && c != ']';
        !in_brackets && (c == ',' || c.is_whitespace())
    });
    let mut names = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        let (groups, ending) = split(pattern)?;
        let sizes = groups.iter().map(Group::len);
        ensure_room(names.len(), sizes.fold(1, usize::saturating_mul))?;
        expand(&mut String::new(), &groups, ending, &mut names)?;
    }
    Ok(names)
}

/// The counts that `list` stands for, one for each node.
pub fn parse_counts(list: &str) -> Result<Vec<usize>> {
    let mut counts = Vec::new();
    for item in list.split(',').map(str::trim) {
        let repeated = item.strip_suffix(')').and_then(|it| it.split_once("(x"));
        let (count, times) = repeated.unwrap_or((item, "1"));
        let (count, times) = (parse_count(count)?, parse_count(times)?);
        ensure_room(counts.len(), times)?;
        counts.resize(counts.len() + times, count);
    }
    Ok(counts)
}

/// A bracket, and the text before it.
struct Group<'t> {
    text: &'t str,
    /// Each with the least number of digits to write.
    ranges: Vec<(RangeInclusive<u64>, usize)>,
}

impl Group<'_> {
    fn len(&self) -> usize {
        let len = |(range, _): &(RangeInclusive<u64>, _)| range.size_hint().0;
        self.ranges.iter().map(len).fold(0, usize::saturating_add)
    }
}

/// A pattern's groups, and the text after the last.
fn split(pattern: &str) -> Result<(Vec<Group<'_>>, &str)> {
    let (mut groups, mut rest) = (Vec::new(), pattern);
    while let Some((text, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').context("a `[` has no `]`")?;
        let ranges = inside.split(',').map(parse_range).collect::<Result<_>>()?;
        groups.push(Group { text, ranges });
        rest = after;
    }
    Ok((groups, rest))
}

fn parse_range(text: &str) -> Result<(RangeInclusive<u64>, usize)> {
    let text = text.trim();
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    let range = number(first).zip(number(last)).map(|(a, b)| a..=b);
    let range = range.filter(|range| !range.is_empty() && first.len() <= MAX_NAME);
    let range = range.with_context(|| format!("{text:?} is not a number or a rising range"))?;
    Ok((range, first.len()))
}

/// Adds every name that starts with `start`.
fn expand(
    start: &mut String,
    groups: &[Group],
    ending: &str,
    names: &mut Vec<String>,
) -> Result<()> {
    let length = start.len();
    ensure!(
        length + ending.len() <= MAX_NAME,
        "a name is longer than {MAX_NAME} bytes"
    );
    let Some((group, rest)) = groups.split_first() else {
        let name = format!("{start}{ending}");
        return check_name(&name).map(|()| names.push(name));
    };
    for (range, width) in &group.ranges {
        for number in range.clone() {
            *start += &format!("{}{number:0width$}", group.text);
            expand(start, rest, ending, names)?;
            start.truncate(length);
        }
    }
    Ok(())
}

fn ensure_room(nodes: usize, more: usize) -> Result<()> {
    ensure!(
        more <= MAX_NODES - nodes,
        "it lists more than {MAX_NODES} nodes"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn lists_read_as_scontrol_shows_them() {
        for (list, names) in [
            ("a", "a"),
            ("n[8-10],gpu7 x\n", "n8 n9 n10 gpu7 x"),
            ("n[08-10,099-100,5]", "n08 n09 n10 n099 n100 n5"),
            ("r[1-2]n[0,2]-ib", "r1n0-ib r1n2-ib r2n0-ib r2n2-ib"),
        ] {
            assert_eq!(parse_names(list).unwrap().join(" "), names);
        }
        assert_eq!(parse_counts("2(x3),1").unwrap(), [2, 2, 2, 1]);
    }

    #[test]
    fn mistakes_are_named_and_huge_lists_are_not_expanded() {
        for (list, cause) in [
            ("n[1-2", "has no `]`"),
            ("n1]", "not a name"),
            ("n[]", "\"\" is not a number"),
            ("n[3-1]", "not a number or a rising range"),
            ("-n[1]", "not a name"),
            ("n[0-18446744073709551615]", "more than 262144 nodes"),
            ("a[1-99999]b[1-99999]c[1-99999]d[1-99999]", "more than"),
            ("a,n[1-262144]", "more than"),
            (&"[1]".repeat(100_000), "longer than 255"),
        ] {
            let message = parse_names(list).unwrap_err().to_string();
            assert!(message.contains(cause), "{list:.40}: {message}");
        }
        for (list, cause) in [("2(x", "not a number"), ("1(x9999999)", "more than")] {
            let message = parse_counts(list).unwrap_err().to_string();
            assert!(message.contains(cause), "{list}: {message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_list_gives_the_names_that_it_was_made_from(
            patterns in vec((select(&["n", "gpu-", "a.b"]), vec((0..120, 0..12, 1..5usize), 1..4)), 1..4),
        ) {
            let (mut list, mut names) = (Vec::new(), Vec::new());
            for (text, ranges) in patterns {
                let mut inside = Vec::new();
                for (first, more, width) in ranges {
                    inside.push(format!("{first:0width$}-{:0width$}", first + more));
                    names.extend((first..=first + more).map(|n| format!("{text}{n:0width$}")));
                }
                list.push(format!("{text}[{}]", inside.join(",")));
            }
            prop_assert_eq!(parse_names(&list.join(",")).unwrap(), names);
        }

        #[test]
        fn whatever_is_accepted_is_one_node_to_srun(
            pieces in vec(select(&["a", "é", "[", "]", "-", ",", "0", "19", " ", "/", "+"]), 0..10),
        ) {
            for name in parse_names(&pieces.concat()).unwrap_or_default() {
                prop_assert!(!name.is_empty() && !name.contains(['[', ']', ',', ' ', '/']));
            }
        }
    }
}
