//! What a rank is doing at one moment.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Id;

/// A rank's waits and unfinished messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// Its host's name.
    pub host: String,
    /// Its process id there.
    pub pid: u32,
    /// One for each thread that has been waiting for a while.
    pub waits: Vec<Wait>,
    /// Whether tests have been failing lately.
    pub is_polling: bool,
    /// Whether it has `--check`, under which no send is buffered.
    pub is_checked: bool,
    /// Why its waits might end without the help of another rank.
    pub hope: Option<String>,
    /// Some of its unfinished sends and receives, and of the messages that it has not received.
    pub transfers: Vec<Transfer>,
    /// How many more of those there are.
    pub omitted: u64,
}

/// One thread's wait.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// The function that the program called.
    pub call: String,
    /// From where, as a file and an address in it.
    pub site: Option<String>,
    /// What would end it.
    pub goal: Goal,
}

/// What a wait is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Goal {
    /// One message.
    Transfer(Transfer),
    /// Something that a group does, such as a collective.
    Group {
        place: Place,
        /// Some or all of its members, as ranks of the waiter's world.
        members: Vec<Range<u32>>,
        /// A process that the library itself is exchanging a message with there.
        partner: Option<Id>,
    },
    /// Any of several requests, or one that is no communication.
    Other,
    /// The rest of its world, in `MPI_Finalize`.
    Finalize,
}

/// A communicator, window or file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The same on all its members.
    pub context: u64,
    /// Its name on this rank, or else a number.
    pub name: String,
}

/// One side of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    /// Which side.
    pub role: Role,
    /// The other process; `None` for any.
    pub peer: Option<Id>,
    /// `None` for any.
    pub tag: Option<i32>,
    /// Its communicator.
    pub place: Place,
    /// The length of a message that was sent.
    pub bytes: u64,
}

/// A side of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Send,
    Receive,
    /// It has arrived, and no receive has matched it.
    Unmatched,
}

impl Transfer {
    /// The one thing that keeps this receive from taking `message`, if there is just one.
    pub fn near_miss(&self, message: &Self) -> Option<&'static str> {
        match self.differences(message)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// All that keeps this from taking `message`, if they are a receive and an unmatched message.
    pub(crate) fn differences(&self, message: &Self) -> Option<Vec<&'static str>> {
        let all = [
            (self.peer.is_some() && self.peer != message.peer, "source"),
            (self.tag.is_some() && self.tag != message.tag, "tag"),
            (self.place.context != message.place.context, "communicator"),
        ];
        let differing = all.into_iter().filter(|it| it.0).map(|it| it.1);
        ((self.role, message.role) == (Role::Receive, Role::Unmatched)).then(|| differing.collect())
    }
}

impl Picture {
    /// The messages that its threads wait for.
    pub fn awaited(&self) -> impl Iterator<Item = &Transfer> {
        self.waits.iter().filter_map(|wait| match &wait.goal {
            Goal::Transfer(transfer) => Some(transfer),
            _ => None,
        })
    }
}
