//! The reductions, against a fold of every rank's operand in rank order.

use std::ops::Range;

use super::{Case, Ints};
use crate::collective::*;
use crate::datatype::Buffer;
use crate::op::{Builtin, Op};

/// An operator, and the same on two numbers.
struct Operator(Op, fn(i32, i32) -> i32);

/// Composes the maps `x -> a x + b` held in two halves: associative, but not commutative.
fn compose(left: i32, right: i32) -> i32 {
    let [(a, b), (c, d)] = [left, right].map(|map| ((map >> 16) as u16, map as u16));
    i32::from(a.wrapping_mul(c)) << 16 | i32::from(b.wrapping_mul(c).wrapping_add(d))
}

impl Operator {
    fn random(case: &mut Case<'_>) -> Self {
        if case.agreed.bool() {
            return Self(Op::builtin(Builtin::Sum).clone(), i32::wrapping_add);
        }
        let function = |input: Buffer<'_>, inout: Buffer<'_>| {
            for item in 0..input.count() {
                let [left, right] =
                    [input, inout].map(|items| items.slice(item, 1).base().cast::<i32>());
                // SAFETY: each item is one int.
                unsafe { *right = compose(*left, *right) };
            }
        };
        Self(Op::user(false, function), compose)
    }

    fn over(&self, ranks: Range<usize>, len: usize) -> Vec<i32> {
        let at = |index| {
            ranks
                .clone()
                .map(|rank| number(rank, index))
                .reduce(self.1)
                .unwrap()
        };
        (0..len).map(at).collect()
    }
}

fn number(rank: usize, index: usize) -> i32 {
    ((rank * 7919 + index + 1) as i32).wrapping_mul(0x2545_f491) | 1 << 16
}

/// Runs the collective that `make(send, recv)` gives on this rank's operand, and returns `recv`.
fn reduced<C: Collective>(
    case: &mut Case<'_>,
    (len, room): (usize, usize),
    may_be_in_place: bool,
    make: impl FnOnce(Option<Buffer<'_>>, Buffer<'_>) -> crate::Result<C>,
) -> Vec<i32> {
    let mut send = case.filled([(0..len)
        .map(|index| number(case.rank, index))
        .collect::<Vec<_>>()]);
    if case.in_place() && may_be_in_place {
        case.perform(make(None, send.first()).unwrap());
        return send.values().remove(0);
    }
    let mut recv = Ints::new(&[vec![-1; room]], send.is_scattered());
    case.perform(make(Some(send.first()), recv.first()).unwrap());
    recv.values().remove(0)
}

pub(super) fn check_reduce(case: &mut Case<'_>) {
    let (operator, len, (root, _)) = (Operator::random(case), case.len(), case.root());
    let is_root = case.is_root(root);
    let result = reduced(case, (len, len), is_root, |send, recv| {
        let send = send.filter(|_| matches!(root, Root::Rank(_)));
        reduce(send, is_root.then_some(recv), &operator.0, root)
    });
    assert!(!is_root || result == operator.over(0..case.peers, len));
}

pub(super) fn check_allreduce(case: &mut Case<'_>) {
    let (operator, len) = (Operator::random(case), case.len());
    let result = reduced(case, (len, len), true, |send, recv| {
        allreduce(send, recv, &operator.0)
    });
    assert!(result == operator.over(0..case.peers, len));
}

pub(super) fn check_reduce_scatter(case: &mut Case<'_>) {
    let (operator, size, rank) = (Operator::random(case), case.size, case.rank);
    let even = case.agreed.bool() || case.is_inter();
    let len = case.lens(even);
    // The two groups of an intercommunicator must have vectors of one length.
    let scale = if case.is_inter() { case.peers } else { 1 };
    let counts: Vec<usize> = (0..size).map(|rank| len(rank, 0) * scale).collect();
    let (total, first, count) = (
        counts.iter().sum(),
        counts[..rank].iter().sum::<usize>(),
        counts[rank],
    );
    let result = match even {
        true => reduced(case, (total, count), true, |send, recv| {
            reduce_scatter_block(send, recv, &operator.0)
        }),
        false => reduced(case, (total, count), true, |send, recv| {
            reduce_scatter(send, recv, &counts, &operator.0)
        }),
    };
    assert!(result[..count] == operator.over(0..case.peers, total)[first..first + count]);
}

pub(super) fn check_scan(case: &mut Case<'_>) {
    if case.is_inter() {
        return;
    }
    let (operator, len, inclusive) = (Operator::random(case), case.len(), case.agreed.bool());
    let result = match inclusive {
        true => reduced(case, (len, len), true, |send, recv| {
            scan(send, recv, &operator.0)
        }),
        false => reduced(case, (len, len), true, |send, recv| {
            exscan(send, recv, &operator.0)
        }),
    };
    let ranks = 0..case.rank + usize::from(inclusive);
    assert!(ranks.is_empty() || result == operator.over(ranks, len));
}
