//! Point-to-point messages: matching, protocols and flow control, once for every device.

mod buffered;
mod drain;
mod envelope;
mod inspect;
mod link;
mod loss;
mod matching;
mod partitioned;
mod peers;
mod port;
mod preview;
mod probe;
mod protocol;
mod receive;
mod send;
mod span;
mod standing;
mod stash;
mod streaming;
#[cfg(test)]
mod tests;
mod wire;

pub use buffered::{Attachment, SendBuffer};
pub(crate) use envelope::Envelope;
pub use envelope::{ANY_TAG, Context, Rank};
pub(crate) use inspect::{Aside, Operation};
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use port::{Mode, Port};
pub use probe::Message;
pub(crate) use protocol::Protocol;
pub use span::Span;
pub(crate) use standing::{Shortcut, Taken};
