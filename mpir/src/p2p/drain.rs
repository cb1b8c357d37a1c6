//! Waiting for messages that no request of the program stands for any longer.

use super::envelope::Context;
use super::port::Port;
use crate::request::Stage;

impl Port {
    /// Waits for this lane's sends and receives in the contexts that are `wanted`, freed ones too.
    pub(crate) fn drain(&self, wanted: impl Fn(Context) -> bool) {
        self.wait_until(|| {
            let mut protocol = self.channel.lock();
            let slots = protocol.slots();
            !slots.pending().into_iter().any(|slot| {
                slots[slot].stage != Stage::Promised && wanted(slots[slot].envelope.context)
            })
        });
    }

    /// Waits until what this lane has sent would arrive even if the process ended.
    pub(crate) fn push_out(&self) {
        let _pending = self.engine().watch().pending();
        let is_out = || self.channel.change(|protocol| protocol.flush());
        // This fails only if the job itself is ending.
        let _ = self.block_on(self.channel.until(Context::SELF, is_out));
    }
}
