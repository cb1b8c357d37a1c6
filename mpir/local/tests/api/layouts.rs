//! Layouts, their views, and topologies.

use mpir::ErrorClass::{Arg, Buffer, Dims, Type};
use mpir::{Layout, Split};

use crate::{Padded, assert_fails, everywhere};

everywhere!(layouts_pick_their_items, 1, |world| {
    let data: Vec<_> = (0..24).map(Padded::of).collect();
    let cases: [(_, &[usize]); 6] = [
        (Layout::strided(3, 2, 5)?, &[0, 1, 5, 6, 10, 11]),
        (Layout::strided(2, 1, 4)?.offset(19)?, &[19, 23]),
        (
            Layout::subarray([2, 3, 4], [0..2, 1..2, 2..4])?,
            &[6, 7, 18, 19],
        ),
        (Layout::subarray([4, 6], [1..1, 0..6])?, &[]),
        (Layout::indexed([7..9, 2..3])?, &[7, 8, 2]),
        (Layout::strided(0, 1, 2)?, &[]),
    ];
    for (layout, places) in cases {
        let picked: Vec<_> = places.iter().map(|&at| data[at]).collect();
        assert_eq!(layout.len(), picked.len());
        world.send(&layout.view(&data)?, 0, 0)?;
        assert_eq!(world.recv_vec::<Padded>(0, 0)?.0, picked);

        let mut spread = vec![Padded::of(99); 24];
        world.send_recv(&picked, 0, &mut layout.view_mut(&mut spread)?, 0, 0)?;
        let expected = |at| Padded::of(if places.contains(&at) { at } else { 99 });
        assert_eq!(spread, (0..24).map(expected).collect::<Vec<_>>());
    }
});

#[test]
fn a_layout_stays_within_its_slice() -> mpir::Result<()> {
    let column = Layout::<[u16; 3]>::strided(3, 1, 4)?;
    assert!(column.view(&[[0; 3]; 9]).is_ok());
    assert_fails(column.view_mut(&mut [[0; 3]; 8]), Buffer, "needs 9 items");
    assert_fails(Layout::<u8>::subarray([4], [const { 2..5 }]), Arg, "2..5");
    assert_fails(Layout::<u8>::strided(2, 3, 2), Type, "overlap");
    assert_fails(Layout::<u8>::indexed([0..4, 3..5]), Type, "item 3");
    let huge = [usize::MAX, usize::MAX / 2, 1 << 61, 1 << 60];
    for far in huge {
        let layouts = [
            Layout::<u64>::strided(far, 1, 2),
            Layout::strided(3, 1, far),
            Layout::strided(1, 1, 1)?.offset(far),
            Layout::indexed([0..1, far - 1..far]),
            Layout::subarray([far, 16], [far - 1..far, 0..1]),
        ];
        for layout in layouts.into_iter().flatten() {
            assert!(layout.view(&[0; 64]).is_err(), "{far}");
        }
    }
    Ok(())
}

#[test]
fn a_split_lets_only_reads_overlap() -> mpir::Result<()> {
    let row = |at| Layout::<f32>::subarray([4, 4], [at..at + 1, 1..3]);
    let column = |at| Layout::subarray([4, 4], [1..3, at..at + 1]);
    let halo = Split::new([row(1)?, column(1)?], [row(0)?, column(0)?])?;
    assert_fails(halo.views(&mut [0.0; 9]), Buffer, "needs 10 items");
    assert_fails(Split::new([row(1)?], [column(1)?]), Type, "item 5");
    assert_fails(Split::new([], [row(2)?, column(2)?]), Type, "item 10");
    Ok(())
}

everywhere!(a_grid_exchanges_its_halo, 6, |world| {
    assert_fails(world.grid([4, 0], [false; 2]), Dims, "6");
    let grid = world.grid([0, 2], [true, false])?;
    assert_eq!(grid.dimensions(), [3, 2]);
    let [row, column] = grid.coordinates().map(|it| it as isize);
    assert_fails(grid.slice([1, 0]), Dims, "[1, 0]");
    assert_eq!(grid.slice([0])?.dimensions(), [3]);

    let cell = |y, x| Layout::subarray([3, 3], [y..y + 1, x..x + 1]);
    let middle = [cell(1, 1)?, cell(1, 1)?, cell(1, 1)?, cell(1, 1)?];
    let halo = Split::new(middle, [cell(0, 1)?, cell(2, 1)?, cell(1, 0)?, cell(1, 2)?])?;
    let steps = [[-1, 0], [1, 0], [0, -1], [0, 1]];
    let neighbors = steps.map(|[y, x]| grid.rank_at([row + y, column + x]));
    assert_eq!(grid.destinations()?, neighbors);
    for is_blocking in [true, false] {
        let mut cells = [99; 9];
        cells[4] = grid.rank();
        let (edges, ghosts) = halo.views(&mut cells)?;
        match is_blocking {
            true => grid.neighbor_all_to_all_views(edges, ghosts)?,
            false => grid.scope(|start| start.neighbor_all_to_all_views(edges, ghosts)?.wait())?,
        }
        assert_eq!(
            [1, 7, 3, 5].map(|at| cells[at]),
            neighbors.map(|it| it.unwrap_or(99))
        );
    }
});

everywhere!(a_graph_has_its_neighbors, 3, |world| {
    let star = world.graph_of_edges([(0, 1), (0, 2)].into_iter().filter(|_| world.rank() == 2))?;
    let (rank, edges) = (star.rank(), star.destinations()?.len());
    assert_eq!(edges, if rank == 0 { 2 } else { 0 });
    let (send, mut recv) = (&[10, 20, 21][..], vec![0; rank.min(1)]);
    star.neighbor_all_to_all(&send[..edges], &mut recv)?;
    assert_eq!(recv, [&[][..], &[10], &[20]][rank]);
    star.neighbor_all_gather_varying(&7, &mut recv, &[1][..rank.min(1)])?;
    assert_eq!(recv, vec![7; rank.min(1)]);

    let (counts, mut recv) = (&[1, 2][..edges], vec![0; rank]);
    let send = if rank == 0 { send } else { &[] };
    star.neighbor_all_to_all_varying(send, &mut recv, counts, &[rank][..rank.min(1)])?;
    assert_eq!(recv, [&[][..], &[10], &[20, 21]][rank]);
});
