//! No cost grows faster than it must.

use crate::count;
use crate::operations::OPERATIONS;

const SMALL: usize = 32;
const GROWTH: usize = 8;
/// What each rank may keep for every other, whatever the operation.
const BOOKKEEPING: usize = 64;

/// Eight times the ranks may triple a cost that grows with their logarithm.
#[test]
fn no_cost_grows_faster_than_its_bound() {
    for (operation, per_host) in OPERATIONS.iter().flat_map(|it| [(it, 1), (it, 4)]) {
        let [small, large] = [SMALL, SMALL * GROWTH].map(|ranks| count(operation, ranks, per_host));
        let of_data = if operation.is_linear { 2 * GROWTH } else { 3 };
        let [rounds, packets, bytes, memory] = small;
        let bounds = [
            3 * rounds,
            3 * packets,
            of_data * bytes,
            of_data * memory + BOOKKEEPING * SMALL * GROWTH,
        ];
        assert!(
            large.iter().zip(bounds).all(|(&cost, bound)| cost <= bound),
            "{}, {per_host} to a host: {small:?} grew to {large:?}",
            operation.name
        );
    }
}
