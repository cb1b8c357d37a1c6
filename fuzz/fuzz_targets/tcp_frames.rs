//! A stream of TCP frames reads the same through the inbox, however it is cut, as read whole.

#![no_main]
#![allow(dead_code, reason = "the device uses the rest of its modules")]

#[path = "../../tcp-device/src/frame.rs"]
mod frame;
#[path = "../../tcp-device/src/inbox.rs"]
mod inbox;

use frame::{Frame, HEAD, MAX_PAYLOAD, Malformed};
use inbox::Inbox;

type Frames = Vec<(Frame, Vec<u8>)>;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(([ahead, repeats, cuts @ ..], bytes)) = input.split_first_chunk::<6>() else {
        return;
    };
    // A short input can so fill the longest packet.
    let stream = bytes.repeat(1 + (usize::from(repeats.saturating_sub(224))).pow(2));
    let ahead = [0, 2 << 10, usize::MAX][usize::from(ahead % 3)];
    let cuts = cuts.map(|cut| usize::from(cut).pow(2) + 1 + stream.len() / 1024);
    let mut found = (Frames::new(), Frames::new());
    let ends = (
        read_whole(&stream, &mut found.0),
        read_in_cuts(&stream, cuts, ahead, &mut found.1),
    );
    assert!(found.0 == found.1 && ends.0 == ends.1);
});

fn body_len(frame: Frame) -> usize {
    match frame {
        Frame::Packet { len, .. } | Frame::Chunk { len, .. } => len,
        Frame::Goodbye => 0,
    }
}

/// A packet counts once it is whole, and a chunk as far as it goes.
fn read_whole(mut stream: &[u8], frames: &mut Frames) -> Result<(), Malformed> {
    while let Some((head, rest)) = stream.split_first_chunk() {
        let frame = Frame::decode(head)?;
        assert_eq!(Frame::decode(&frame.encode()), Ok(frame));
        if matches!(frame, Frame::Packet { len, .. } if len > rest.len()) {
            break;
        }
        let (body, rest) = rest.split_at(body_len(frame).min(rest.len()));
        frames.push((frame, body.into()));
        stream = rest;
    }
    Ok(())
}

fn read_in_cuts(
    mut stream: &[u8],
    cuts: [usize; 4],
    ahead: usize,
    frames: &mut Frames,
) -> Result<(), Malformed> {
    let mut inbox = Inbox::new();
    for cut in cuts.into_iter().cycle() {
        let space = inbox.space(ahead);
        assert!((1..=2 * (HEAD + MAX_PAYLOAD)).contains(&space.len()));
        let len = cut.min(space.len()).min(stream.len());
        if len == 0 {
            break;
        }
        space[..len].copy_from_slice(&stream[..len]);
        stream = &stream[len..];
        inbox.filled(len);
        while !inbox.is_empty() {
            match frames.last_mut() {
                Some((frame, body)) if body.len() < body_len(*frame) => {
                    body.extend_from_slice(inbox.take(body_len(*frame) - body.len()));
                }
                _ => match inbox.next_frame()? {
                    Some(frame) => frames.push((frame, Vec::new())),
                    None => break,
                },
            }
        }
    }
    Ok(())
}
