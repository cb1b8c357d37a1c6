//! Blocking messages: plain data, vectors of unknown length and `serde` values.

use std::collections::BTreeMap;

use mpir::ErrorClass::{Conversion, Rank, Tag, Truncate, Type};
use mpir::{Any, Plain};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Padded, assert_fails, everywhere};

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
struct Generic<T, const N: usize>(u8, [T; N]);

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
struct Nothing;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Order {
    Stop,
    Work {
        name: String,
        inputs: Vec<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<char>,
        #[serde(flatten)]
        more: BTreeMap<String, bool>,
    },
}

everywhere!(plain_types_arrive_as_they_were, 2, |world| {
    fn echo<T: Plain + PartialEq + std::fmt::Debug>(world: &mpir::Comm, items: Vec<T>) {
        let other = 1 - world.rank();
        let sending = world.start().send(items.clone(), other, 0).unwrap();
        let (received, status) = world.recv_vec::<T>(other, 0).unwrap();
        assert_eq!((status.count(), received), (items.len(), items));
        sending.wait().unwrap();
    }
    for len in [0, 1, 3, 30_000] {
        echo(world, (0..len).map(Padded::of).collect());
        echo(world, (0..len).map(|n| (n as u8, n, -1.5_f32)).collect());
        echo(
            world,
            (0..len).map(|n| [u128::MAX - n as u128; 2]).collect(),
        );
        echo(world, vec![Generic(1, [Padded::of(2); 2]); len]);
        echo(world, vec![Generic(3, [4_u32; 5]); len]);
    }
    world.send_recv(&Nothing, 1 - world.rank(), &mut Nothing, Any, 0)?;
});

everywhere!(padding_does_not_travel, 1, |world| {
    let mut bytes = [0_u8; 64];
    let status = world.send_recv(&Padded::of(1), 0, &mut bytes, 0, 0)?;
    assert_eq!(
        (status.count(), &bytes[9..11]),
        (15, &1_u16.to_ne_bytes()[..])
    );
});

everywhere!(a_short_buffer_is_not_overrun, 2, |world| {
    for len in [5, 200_000] {
        if world.rank() == 0 {
            world.send(&vec![1_u32; len], 1, 0)?;
            world.send(&vec![2_u32; len], 1, 0)?;
            continue;
        }
        let mut room = vec![0_u32; len];
        assert_fails(world.recv(&mut room[..4], 0, 0), Truncate, "does not fit");
        let scoped = world.scope(|start| start.recv(&mut room[..4], 0, 0).map(drop));
        assert_fails(scoped, Truncate, "does not fit");
        assert!(room[4..].iter().all(|&it| it == 0));
    }
});

everywhere!(bad_arguments_are_errors, 1, |world| {
    assert_fails(world.send(&0, 1, 0), Rank, "has 1 ranks");
    assert_fails(world.recv(&mut 0, usize::MAX, 0), Rank, "has 1 ranks");
    assert_fails(world.recv(&mut 0, 0, u32::MAX), Tag, "4294967295");
    let odd = world.send_recv(&[0_u8; 5], 0, &mut [0_u32; 2], 0, 0);
    assert_fails(odd, Type, "no whole number of u32");
    world.send(&[0_u8; 5], 0, 0)?;
    assert_fails(world.recv_vec::<u32>(0, 0), Type, "no whole number of u32");
    assert_eq!(world.try_probe(Any, Any)?, None);
});

everywhere!(nobody_is_a_peer, 1, |world| {
    world.send(&1, None, 0)?;
    assert!(!world.recv(&mut 0, None, Any)?.has_message());
    assert_eq!(world.recv_vec::<u8>(None, 0)?.0.len(), 0);
    assert_fails(world.recv_value::<u8>(None, 0), Rank, "`None`");
});

everywhere!(a_ring_shifts_in_place, 3, |world| {
    let (next, previous) = ((world.rank() + 1) % 3, (world.rank() + 2) % 3);
    let mut data = vec![world.rank(); 50_000];
    let status = world.send_recv_in_place(&mut data, next, previous, 3)?;
    assert_eq!((status.source(), status.tag()), (previous, 3));
    assert_eq!(data, vec![previous; 50_000]);
});

everywhere!(a_synchronous_send_waits_for_its_receive, 1, |world| {
    let sending = world.start().send_synchronous(Box::new(1), 0, 0)?;
    assert_eq!(world.probe(0, 0)?.count(), 4);
    assert!(!sending.test());
    world.recv(&mut 0, 0, 0)?;
    sending.wait()?;
});

everywhere!(any_serde_value_travels, 2, |world| {
    let work = Order::Work {
        name: "żółw".into(),
        inputs: vec![0.25; 40_000],
        note: None,
        more: [("urgent".into(), true)].into(),
    };
    let tree = json!({"a": [1, null, "b"]});
    if world.rank() == 0 {
        world.send_value(&[&work, &Order::Stop][..], 1, 0)?;
        world.start().send_value(&tree, 1, 0)?.wait()?;
    } else {
        assert_eq!(world.recv_value::<Vec<Order>>(0, 0)?.0, [work, Order::Stop]);
        let receiving = world.start().recv_value::<serde_json::Value>(0, 0)?;
        assert_eq!(receiving.wait()?.0, tree);
    }
});

everywhere!(nested_options_arrive_unchanged, 1, |world| {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Wrapped(Option<u8>);
    type Nested = (Vec<Option<Option<f64>>>, Option<()>, Option<Wrapped>, Order);
    let values: [Nested; 3] = [
        (
            vec![None, Some(None), Some(Some(0.1))],
            None,
            None,
            Order::Stop,
        ),
        (Vec::new(), Some(()), None, Order::Stop),
        (Vec::new(), None, Some(Wrapped(None)), Order::Stop),
    ];
    for value in values {
        world.send_value(&value, 0, 0)?;
        assert_eq!(world.recv_value::<Nested>(0, 0)?.0, value);
    }
});

everywhere!(bytes_make_no_invalid_value, 1, |world| {
    world.send(&2_u8, 0, 0)?;
    assert_fails(world.recv_value::<bool>(0, 0), Conversion, "no valid bool");
    world.send_value(&json!({"kind": "Third"}), 0, 0)?;
    assert_fails(world.recv_value::<Order>(0, 0), Conversion, "Third");
    world.send(&[1_u8, 2], 0, 0)?;
    assert_fails(world.recv_value::<u8>(0, 0), Conversion, "more than");
    // A string that claims four gigabytes.
    world.send(&[0xdb_u8, 255, 255, 255, 255], 0, 0)?;
    assert_fails(world.recv_value::<String>(0, 0), Conversion, "no valid");
});

everywhere!(collectives_carry_values, 3, |world| {
    let (rank, word) = (world.rank(), |len| "x".repeat(len));
    let words: Vec<_> = (0..3).map(word).collect();
    let mut value = word(rank);
    world.broadcast_value(&mut value, 2)?;
    assert_eq!(value, "xx");
    let gathered = world.gather_values(&word(rank), 1)?;
    assert_eq!(gathered, if rank == 1 { &words[..] } else { &[] });
    assert_eq!(world.all_gather_values(&word(rank))?, words);
    assert_eq!(world.scatter_values(&words, 0)?, word(rank));
    assert_eq!(world.all_to_all_values(&words)?, vec![word(rank); 3]);
    assert!(world.scatter_values(&words[..2], 0).is_err());
});
