//! PMI in both directions: requests as the launcher's server takes them, replies as a rank does.

#![no_main]
#![allow(dead_code, reason = "the launcher uses the rest of its module")]

#[path = "../../launcher/src/job/server.rs"]
mod server;

use mpir_pmi::wire::{Decoder, Message};
use mpir_pmi::{HostLayout, JobSecret};

use server::{Action, Server};

const RANKS: usize = 3;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    serve(input);
    let replies = decode(input, usize::MAX);
    assert!(replies == decode(input, 1 + input.len() % 13));
    replies.iter().flatten().for_each(read_reply);
});

/// A byte below the number of ranks says whose the bytes up to it are.
fn serve(input: &[u8]) {
    let mut server = Server::new(RANKS);
    let places = [0, 0, 1].map(|node| plan::Place { node, program: 0 });
    server.add_world(&places, Vec::new()).unwrap();
    let is_rank = |byte: &u8| usize::from(*byte) < RANKS;
    for piece in input.split_inclusive(is_rank) {
        let (id, bytes) = match piece.split_last() {
            Some((last, bytes)) if is_rank(last) => (usize::from(*last), bytes),
            _ => (0, piece),
        };
        if server.receive(id, bytes).is_err() {
            server.disown(id);
            server.note_exit(id);
        }
    }
    for action in server.actions {
        if let Action::Reply(_, line) = action {
            let replies = decode(line.as_bytes(), usize::MAX);
            assert!(matches!(replies[..], [Some(_)]), "a reply is one line");
        }
    }
}

fn decode(bytes: &[u8], cut: usize) -> Vec<Option<Message>> {
    let (mut decoder, mut messages) = (Decoder::default(), Vec::new());
    for piece in bytes.chunks(cut) {
        decoder.push(piece);
        while let Some(next) = decoder.next_message().transpose() {
            messages.push(next.ok());
        }
    }
    messages
}

fn read_reply(reply: &Message) {
    reply.failure();
    if let Ok(secret) = reply.parsed::<JobSecret>("secret") {
        assert_eq!(secret.to_hex().parse(), Ok(secret));
    }
    const SIZE: usize = 20;
    let layout = reply.get("layout").or(reply.get("value"));
    if let Some(layout) = layout.and_then(|text| HostLayout::parse(text, SIZE)) {
        for rank in 0..SIZE {
            let (node, slot) = (layout.node_of(rank), layout.slot_of(rank));
            assert!(node < layout.node_count() && slot < layout.count_on(node));
            assert_eq!(layout.ranks_on(node).nth(slot), Some(rank));
        }
    }
}

/// What the server uses of the launcher's other modules.
mod message {
    pub type ProcessId = usize;
}

mod plan {
    pub struct Place {
        pub node: usize,
        pub program: usize,
    }
}
