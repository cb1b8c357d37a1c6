//! Which node each rank runs on, kept as compact as `PMI_process_mapping` writes it.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::iter::repeat_n;
use std::ops::Range;

/// The key under which a launcher offers the layout.
pub const LAYOUT_KEY: &str = "PMI_process_mapping";

/// The nodes of a job's ranks. Nodes are numbered from 0.
///
/// Its blocks deal out consecutive ranks, and start again from the first until none is left.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostLayout {
    blocks: Vec<Block>,
    /// The ranks that one pass over the blocks deals out.
    period: usize,
    size: usize,
}

/// `per_node` ranks on each of `nodes` in turn, the first of them `first_rank`.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Block {
    first_rank: usize,
    nodes: Range<usize>,
    per_node: usize,
}

impl HostLayout {
    /// `size` ranks, at least one, all on one node.
    pub fn one_node(size: usize) -> Self {
        Self::from_triples([[0, 1, size]], size).expect("a job has a rank")
    }

    /// The layout that puts rank `r` on `nodes[r]`; `None` if there are no ranks.
    pub fn from_nodes(nodes: &[usize]) -> Option<Self> {
        let restart = nodes.windows(2).position(|pair| pair[1] < pair[0]);
        let period = restart
            .map(|last| last + 1)
            .filter(|&period| nodes[period..] == nodes[..nodes.len() - period]);
        let mut triples: Vec<[usize; 3]> = Vec::new();
        for run in nodes[..period.unwrap_or(nodes.len())].chunk_by(|a, b| a == b) {
            match triples.last_mut() {
                Some([first, count, each]) if *first + *count == run[0] && *each == run.len() => {
                    *count += 1;
                }
                _ => triples.push([run[0], 1, run.len()]),
            }
        }
        Self::from_triples(triples, nodes.len())
    }

    /// The same from any labels for the nodes, which are numbered as they first appear.
    pub fn from_labels(labels: Vec<impl Hash + Eq>) -> Option<Self> {
        let mut numbers = HashMap::new();
        let number = |label| {
            let next = numbers.len();
            *numbers.entry(label).or_insert(next)
        };
        Self::from_nodes(&Vec::from_iter(labels.into_iter().map(number)))
    }

    /// Reads `(vector,(first node,nodes,ranks on each),...)`; `None` for any other text.
    ///
    /// Newer Hydras also write a bare node for one rank, and `[...]xN` to repeat some blocks.
    pub fn parse(text: &str, size: usize) -> Option<Self> {
        let mut rest = text.strip_prefix("(vector,")?.strip_suffix(')')?;
        let mut runs = Vec::new();
        while let Some((before, repeated)) = rest.split_once('[') {
            let (inside, after) = repeated.split_once("]x")?;
            let (times, after) = after.split_once(',').unwrap_or((after, ""));
            runs.extend([(triples(before)?, 1), (triples(inside)?, number(times)?)]);
            rest = after;
        }
        runs.push((triples(rest)?, 1));
        runs.retain(|(triples, _)| !triples.is_empty());
        // A layout starts again by itself.
        if let [(_, times)] = &mut runs[..] {
            *times = 1;
        }
        let passes = runs.iter().flat_map(|(run, times)| repeat_n(run, *times));
        Self::from_triples(passes.flatten().copied(), size)
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// One more than the highest node that has a rank.
    pub fn node_count(&self) -> usize {
        let end = |block: &Block| {
            let reached = (self.size - block.first_rank).div_ceil(block.per_node);
            block.nodes.start + reached.min(block.nodes.len())
        };
        self.blocks.iter().map(end).max().unwrap_or(0)
    }

    /// The node of `rank`.
    pub fn node_of(&self, rank: usize) -> usize {
        let rank = rank % self.period;
        let block = &self.blocks[self.blocks.partition_point(|b| b.first_rank <= rank) - 1];
        block.nodes.start + (rank - block.first_rank) / block.per_node
    }

    /// How many lower ranks share the node of `rank`.
    pub fn slot_of(&self, rank: usize) -> usize {
        self.count_below(self.node_of(rank), rank)
    }

    /// How many ranks `node` has.
    pub fn count_on(&self, node: usize) -> usize {
        self.count_below(node, self.size)
    }

    /// The ranks on `node` in rising order, which is the order of their slots.
    pub fn ranks_on(&self, node: usize) -> impl Iterator<Item = usize> {
        let passes = (0..self.size).step_by(self.period);
        passes
            .flat_map(move |base| self.runs_on(node).flatten().map(move |rank| base + rank))
            .take_while(|&rank| rank < self.size)
    }

    fn from_triples(triples: impl IntoIterator<Item = [usize; 3]>, size: usize) -> Option<Self> {
        let (mut blocks, mut period) = (Vec::new(), 0);
        for [first_node, count, per_node] in triples {
            if period >= size {
                break;
            }
            if count > 0 && per_node > 0 {
                blocks.push(Block {
                    first_rank: period,
                    nodes: first_node..first_node + count,
                    per_node,
                });
                period = period.checked_add(count.checked_mul(per_node)?)?;
            }
        }
        (period > 0).then_some(Self {
            blocks,
            period,
            size,
        })
    }

    /// The ranks that the first pass puts on `node`.
    fn runs_on(&self, node: usize) -> impl Iterator<Item = Range<usize>> {
        let blocks = self.blocks.iter().filter(move |b| b.nodes.contains(&node));
        blocks.map(move |block| {
            let start = block.first_rank + (node - block.nodes.start) * block.per_node;
            start..start + block.per_node
        })
    }

    fn count_below(&self, node: usize, end: usize) -> usize {
        let (passes, rest) = (end / self.period, end % self.period);
        let count = |run: Range<usize>| passes * run.len() + (run.start..run.end.min(rest)).len();
        self.runs_on(node).map(count).sum()
    }
}

impl fmt::Display for HostLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(vector")?;
        for block in &self.blocks {
            let Block {
                nodes, per_node, ..
            } = block;
            write!(f, ",({},{},{per_node})", nodes.start, nodes.len())?;
        }
        f.write_str(")")
    }
}

/// The blocks in `list` that have ranks.
fn triples(mut list: &str) -> Option<Vec<[usize; 3]>> {
    let mut triples = Vec::new();
    while !list.is_empty() {
        let (triple, rest) = match list.strip_prefix('(') {
            Some(block) => {
                let (block, rest) = block.split_once(')')?;
                let numbers: Vec<_> = block.split(',').map(number).collect::<Option<_>>()?;
                (numbers.try_into().ok()?, rest.trim_start_matches(','))
            }
            None => {
                let (node, rest) = list.split_once(',').unwrap_or((list, ""));
                ([number(node)?, 1, 1], rest)
            }
        };
        triples.extend(Some(triple).filter(|[_, count, each]| count * each > 0));
        list = rest;
    }
    Some(triples)
}

fn number(text: &str) -> Option<usize> {
    Some(text.parse::<u32>().ok()? as usize)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn assert_describes(layout: &HostLayout, nodes: &[usize]) {
        assert_eq!(layout.node_count(), nodes.iter().max().unwrap() + 1);
        for node in 0..=layout.node_count() {
            let ranks: Vec<_> = (0..nodes.len()).filter(|&r| nodes[r] == node).collect();
            assert_eq!(layout.ranks_on(node).collect::<Vec<_>>(), ranks);
            assert_eq!(layout.count_on(node), ranks.len());
            for (slot, &rank) in ranks.iter().enumerate() {
                assert_eq!((layout.node_of(rank), layout.slot_of(rank)), (node, slot));
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_plain_list(
            blocks in vec((0..4usize, 1..4usize, 1..4usize), 1..4),
            size in 1..60usize,
        ) {
            let text: String = blocks.iter().map(|(a, b, c)| format!(",({a},{b},{c})")).collect();
            let pass = blocks.iter().flat_map(|&(first, count, each)| {
                (first..first + count).flat_map(move |node| vec![node; each])
            });
            let nodes: Vec<_> = pass.cycle().take(size).collect();
            assert_describes(&HostLayout::parse(&format!("(vector{text})"), size).unwrap(), &nodes);
            let written = HostLayout::from_nodes(&nodes).unwrap().to_string();
            assert_describes(&HostLayout::parse(&written, size).unwrap(), &nodes);
        }
    }

    #[test]
    fn a_regular_layout_is_one_block() {
        let nodes: Vec<_> = (0..10_001).map(|rank| rank / 4 % 100).collect();
        let layout = HostLayout::from_nodes(&nodes).unwrap();
        assert_eq!(layout.to_string(), "(vector,(0,100,4))");
    }

    #[test]
    fn hydras_repeats_are_read() {
        for (text, nodes) in [
            ("(vector,[(0,2,1)]x2)", &[0, 1, 0, 1][..]),
            ("(vector,[(0,1,2),1]x2,0)", &[0, 0, 1, 0, 0, 1, 0]),
            ("(vector,2,[0,1]x4000000000,3)", &[2, 0, 1, 0]),
        ] {
            assert_describes(&HostLayout::parse(text, nodes.len()).unwrap(), nodes);
        }
    }

    #[test]
    fn other_text_is_no_layout() {
        for text in [
            "",
            "(vector)",
            "(vector,(0,0,0))",
            "(vector,(0,1))",
            "(vector,[0,1)",
            "(vector,[(0,0,0)]x4000000000)",
            "(vector,(0,1,-1))",
        ] {
            assert_eq!(HostLayout::parse(text, 4), None, "{text}");
        }
    }
}
