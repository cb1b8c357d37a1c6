//! What ranks and their judge say to each other. Each direction keeps its order.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Picture;
use crate::profile::{Event, Profile};

/// A process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    /// The random id of its world.
    pub job: u64,
    /// Its rank in that world.
    pub rank: u32,
}

/// From a rank to the judge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// It will do nothing more unless another process acts.
    Stalled(Claim),
    /// Its claim no longer holds.
    Moved,
    /// The answer to [`Question::Verify`], given again when more markers come: it has sent all of
    /// its own, has looked at everything afresh, and has done nothing since its claim.
    Still {
        round: u64,
        sent: u64,
        received: u64,
    },
    /// The answer to [`Question::Show`].
    Picture(Picture),
    /// What its calls have cost, as it leaves.
    Profile(Profile),
    /// Some of its timeline, after its profile.
    Events(Vec<Event>),
}

/// What a stalled rank says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Whether it only waits for its world to finalize too.
    pub is_finalizing: bool,
    /// The rank of its world whose program alone could end its wait, if there is one.
    pub awaits: Option<u32>,
    /// The other worlds that it is connected to.
    pub connected: Vec<u64>,
}

/// From the judge to a rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// Send a marker behind everything that was sent to anyone, or to `partner` alone.
    Verify { round: u64, partner: Option<u32> },
    /// Tell what you are doing.
    Show,
}

/// A message's bytes.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(message).expect("a vector takes any message")
}

/// The message that [`encode`] gave these bytes for.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
