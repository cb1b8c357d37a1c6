//! Programs that must not compile. This file compiles as it is; with `--cfg broken`, each line that
//! ends in an error's code gets that error, and no other line gets any.
#![forbid(unsafe_code)]
#![allow(unused, unexpected_cfgs)]

use std::mem::forget;
use std::rc::Rc;
use std::thread;

use mpir::{Comm, Layout, Plain, Result, Stream, Window};

fn main() {}

mod invalid_values {
    use super::*;

    fn a_bool(world: &Comm) {
        #[cfg(broken)]
        world.recv(&mut true, 0, 0); // E0277
        world.recv(&mut 1_u8, 0, 0);
    }

    fn chars(world: &Comm) {
        #[cfg(broken)]
        world.broadcast(&mut ['a'; 4], 0); // E0277
        world.broadcast(&mut [97_u32; 4], 0);
    }

    fn a_window_of_bools(world: &Comm) {
        #[cfg(broken)]
        Window::new(world, 1, false); // E0277
        Window::new(world, 1, 0_u8);
    }

    #[derive(Clone, Copy, Plain)]
    struct Fields {
        #[cfg(broken)]
        flag: bool, // E0277
        #[cfg(broken)]
        pointer: &'static u8, // E0277
        number: u8,
    }

    #[derive(Clone, Copy)]
    #[cfg_attr(broken, derive(Plain))]
    #[rustfmt::skip]
    enum Color { Red, Green } // only a struct can be plain
}

mod buffers_in_flight {
    use super::*;

    fn a_borrow_without_a_scope(world: &Comm) -> Result<()> {
        let mut room = vec![0; 4];
        #[cfg(broken)]
        forget(world.start().recv(&mut room, 0, 0)?); // E0597
        #[cfg(not(broken))]
        forget(world.start().recv(room, 0, 0)?);
        Ok(())
    }

    fn a_buffer_that_moves(world: &Comm) {
        #[cfg(broken)]
        world.start().send([0; 4], 0, 0); // E0277
        world.start().send(Box::new([0; 4]), 0, 0);
    }

    fn a_buffer_that_ends_within_its_scope(world: &Comm, mut room: Vec<u8>) -> Result<()> {
        world.scope(|start| {
            #[cfg(broken)]
            let mut room = vec![0_u8; 4];
            forget(start.recv(&mut room, 0, 0)?); // E0597
            Ok(())
        })
    }

    fn a_buffer_that_is_read_within_its_scope(world: &Comm, room: &mut [u8]) -> Result<()> {
        world.scope(|start| {
            let request = start.recv(&mut *room, 0, 0)?;
            #[cfg(not(broken))]
            let (room, _) = request.wait()?;
            let first = room[0]; // E0503
            Ok(())
        })
    }

    fn a_request_that_leaves_its_scope(world: &Comm, room: &mut [u8]) {
        #[cfg(broken)]
        world.scope(|start| start.recv(room, 0, 0)); // lifetime may not live long enough
        #[cfg(not(broken))]
        world.scope(|start| start.recv(room, 0, 0)?.wait());
    }

    fn a_shared_buffer_to_receive_into(world: &Comm, room: &mut [u8]) {
        #[cfg(broken)]
        world.scope(|start| start.recv(&*room, 0, 0).map(drop)); // E0277
        world.scope(|start| start.recv(&mut *room, 0, 0).map(drop));
    }

    fn two_views_of_one_slice(layout: &Layout<u8>, room: &mut [u8]) {
        let first = layout.view_mut(room);
        #[cfg(not(broken))]
        drop(first);
        let second = layout.view_mut(room); // E0499
        #[cfg(broken)]
        drop(first);
    }

    fn an_operator_that_outlives_its_borrow(world: &Comm) {
        let modulus = 7;
        #[cfg(broken)]
        let op = |a: u8, b: u8| (a + b) % modulus; // E0373
        #[cfg(not(broken))]
        let op = move |a: u8, b: u8| (a + b) % modulus;
        forget(world.start().all_reduce_in_place(vec![1], op));
    }
}

mod threads {
    use super::*;

    fn a_stream_that_is_shared(stream: Stream) {
        #[cfg(broken)]
        thread::scope(|threads| drop(threads.spawn(|| stream.barrier()))); // E0277
        thread::scope(|threads| drop(threads.spawn(move || stream.barrier())));
    }

    fn a_stream_that_is_duplicated(stream: &Stream) {
        #[cfg(broken)]
        stream.duplicate(); // E0599
        stream.stream();
    }

    fn an_operator_that_is_bound_to_its_thread(world: &Comm) {
        #[cfg(broken)]
        let bias = Rc::new(1);
        #[cfg(not(broken))]
        let bias = Box::new(1);
        world.combine(1, |a: u8, b: u8| a + b + *bias); // E0277
    }
}

mod windows {
    use super::*;

    fn own_items_within_a_fence(window: &mut Window<u8>) {
        #[cfg(broken)]
        window.fence(|_| window.local().map(drop)); // E0500
        window.fence(|_| Ok(()));
    }

    fn own_items_within_a_lock(window: &mut Window<u8>) {
        #[cfg(broken)]
        window.lock_all(|_| window.local().map(drop)); // E0500
        window.lock_all(|_| Ok(()));
    }

    fn own_items_across_a_fence(window: &mut Window<u8>) -> Result<u8> {
        let items = window.local()?;
        let first = items[0];
        #[cfg(not(broken))]
        drop(items);
        window.fence(|_| Ok(first)) // E0499
    }

    fn own_items_after_their_lock(window: &mut Window<u8>) -> Result<u8> {
        let items = window.local()?;
        let first = &items[0];
        #[cfg(broken)]
        drop(items); // E0505
        Ok(*first)
    }

    fn a_get_into_what_ends_within_its_epoch(window: &Window<u8>, mut room: u8) {
        window.lock(0, |access| {
            #[cfg(broken)]
            let mut room = 0;
            access.start_get(&mut room, 0, 0) // E0597
        });
    }
}

fn the_engine() {
    #[cfg(broken)]
    let _: mpir::p2p::Port; // E0603
    let _: mpir::Comm;
}
