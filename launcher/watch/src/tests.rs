//! The judge against scripted ranks.

use std::time::{Duration, Instant};

use crate::*;

const JOB: u64 = 7;

fn id(rank: u32) -> Id {
    Id { job: JOB, rank }
}

fn judge_of(size: u32) -> Judge {
    let mut judge = Judge::default();
    judge.add_world(JOB, size);
    (0..size).for_each(|rank| judge.join(id(rank)));
    judge
}

fn tell(judge: &mut Judge, rank: u32, notice: Notice) {
    judge.hear(id(rank), notice, Instant::now());
}

fn stalled(is_finalizing: bool, awaits: Option<u32>) -> Notice {
    Notice::Stalled(Claim {
        is_finalizing,
        awaits,
        connected: Vec::new(),
    })
}

fn still(round: u64, sent: u64, received: u64) -> Notice {
    Notice::Still {
        round,
        sent,
        received,
    }
}

fn verdict(judge: &mut Judge) -> Option<String> {
    let later = Instant::now() + Duration::from_secs(60);
    judge.take_report(later)?.deadlock
}

#[test]
fn a_proof_needs_every_rank_and_every_marker() {
    let mut judge = judge_of(2);
    tell(&mut judge, 0, stalled(false, Some(1)));
    assert!(judge.questions.is_empty());
    tell(&mut judge, 1, stalled(false, Some(0)));
    tell(&mut judge, 0, still(1, 1, 1));
    assert_eq!(verdict(&mut judge), None);
    tell(&mut judge, 1, still(1, 1, 0));
    assert_eq!(verdict(&mut judge), None);
    tell(&mut judge, 1, still(1, 1, 1));
    assert!(verdict(&mut judge).is_some());
}

#[test]
fn answers_from_before_a_rank_moved_count_for_nothing() {
    let mut judge = judge_of(2);
    (0..2).for_each(|rank| tell(&mut judge, rank, stalled(false, None)));
    tell(&mut judge, 0, still(1, 0, 0));
    tell(&mut judge, 1, Notice::Moved);
    tell(&mut judge, 1, stalled(false, None));
    tell(&mut judge, 0, still(1, 0, 0));
    tell(&mut judge, 1, still(2, 0, 0));
    assert_eq!(verdict(&mut judge), None);
    tell(&mut judge, 0, still(2, 0, 0));
    assert!(verdict(&mut judge).is_some());
}

#[test]
fn nothing_is_proved_of_a_world_that_is_ending_or_connected_to_a_stranger() {
    let mut judge = judge_of(2);
    (0..2).for_each(|rank| tell(&mut judge, rank, stalled(true, None)));
    let connected = Claim {
        connected: vec![JOB + 1],
        ..Claim::default()
    };
    tell(&mut judge, 1, Notice::Stalled(connected));
    assert!(judge.questions.is_empty());

    // Rank 1 has gone on to a second program, and rank 0 has yet to hear that the first is over.
    judge.leave(id(1));
    judge.join(id(1));
    tell(&mut judge, 1, stalled(false, Some(0)));
    tell(&mut judge, 0, stalled(true, None));
    assert!(judge.questions.is_empty());
}

#[test]
fn waiting_for_a_finalized_rank_is_proved_between_the_two() {
    for order in [[0, 2], [2, 0]] {
        let mut judge = judge_of(3);
        for rank in order {
            tell(
                &mut judge,
                rank,
                stalled(rank == 2, (rank == 0).then_some(2)),
            );
        }
        assert_eq!(judge.questions.len(), 2);
        order
            .into_iter()
            .for_each(|rank| tell(&mut judge, rank, still(1, 1, 1)));
        let expected = "deadlock: rank 0 waits for rank 2, which has finalized";
        assert_eq!(verdict(&mut judge).as_deref(), Some(expected));
    }
}

#[test]
fn the_report_on_a_huge_ring_is_short() {
    const SIZE: u32 = 20_000;
    let mut judge = judge_of(SIZE);
    judge.survey(Instant::now());
    for rank in 0..SIZE {
        let receive = Transfer {
            role: Role::Receive,
            peer: Some(id((rank + 1) % SIZE)),
            tag: None,
            place: Place {
                context: 0,
                name: "ring".into(),
            },
            bytes: 0,
        };
        let wait = Wait {
            call: "MPI_Recv".into(),
            site: None,
            goal: Goal::Transfer(receive),
        };
        let picture = Picture {
            waits: vec![wait],
            ..Picture::default()
        };
        tell(&mut judge, rank, Notice::Picture(picture));
    }
    let picture = judge.take_report(Instant::now()).unwrap().picture;
    assert!(picture.lines().count() < 30, "{picture}");
    assert!(
        picture.ends_with("8 -> 9 -> ... -> 19999 -> 0"),
        "{picture}"
    );
}

#[test]
fn the_summary_of_many_ranks_shows_the_extremes() {
    let mut summary = profile::Summary::default();
    for rank in 0..100 {
        let cost = profile::Cost {
            count: 1,
            nanos: (rank as u64 * 37 % 100 + 1) * 10_000_000,
            bytes: 8,
        };
        let profile = profile::Profile {
            nanos: 1_000_000_000,
            calls: vec![("MPI_Send".into(), cost)],
            ..Default::default()
        };
        summary.add(rank, &rank.to_string(), &profile);
    }
    let text = summary.to_string();
    let rows: Vec<Vec<_>> = text
        .lines()
        .map(|it| it.split_whitespace().collect())
        .collect();
    assert_eq!(rows[2], ["MPI_Send", "50.500000", "50.5%", "100", "800"]);
    assert_eq!(rows[5], ["0", "0.010000", "1.0%", "1", "8"]);
    assert_eq!(rows[21], ["(68", "ranks", "between)"]);
    assert_eq!(rows[37], ["27", "1.000000", "100.0%", "1", "8"]);
}
