//! [`Lane`] across the boundary.

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RBox, ROption, RResult, RSlice, RStr};
use abi_stable::{StableAbi, sabi_trait};

use super::{Guarded, guard, guard_or};
use crate::extension::Offer;
use crate::{Endpoint, Error, Header, Lane, Packet, Payload, Result, Sent, Sleep, Target};

/// Any lane.
#[repr(transparent)]
#[derive(StableAbi)]
pub struct LaneBox(RawLane_TO<RBox<()>>);

impl LaneBox {
    /// Hides the lane's type, and turns its panics into errors.
    pub fn new(lane: impl Lane) -> Self {
        Self(RawLane_TO::from_value(Guarded::new(lane), TD_Opaque))
    }
}

impl Lane for LaneBox {
    #[inline(always)]
    fn try_send(&mut self, to: Target, header: Header, payload: Payload<'_>) -> Result<Sent> {
        self.0.try_send(&to, header, &payload).into()
    }

    fn pair_next(&mut self, peer: Endpoint) {
        self.0.pair_next(peer);
    }

    #[inline(always)]
    fn poll(&mut self) -> Result<Option<Packet<'_>>> {
        match self.0.poll() {
            Polled::Nothing => Ok(None),
            Polled::Packet {
                from,
                header,
                payload,
            } => {
                let payload = payload.into();
                Ok(Some(Packet {
                    from,
                    header,
                    payload,
                }))
            }
            Polled::Failed(error) => Err(error),
        }
    }

    fn flush(&mut self) -> Result<bool> {
        self.0.flush().into()
    }

    fn prepare_sleep(&mut self) -> Result<Sleep> {
        self.0.prepare_sleep().into()
    }

    fn extension(&mut self, name: &str) -> Option<Offer> {
        self.0.extension(name.into()).into()
    }
}

#[repr(u8)]
#[derive(StableAbi)]
pub enum Polled<'a> {
    Nothing,
    Packet {
        from: Endpoint,
        header: Header,
        payload: RSlice<'a, u8>,
    },
    Failed(Error),
}

#[sabi_trait]
pub trait RawLane: Send + 'static {
    fn try_send(
        &mut self,
        to: &Target,
        header: Header,
        payload: &Payload<'_>,
    ) -> RResult<Sent, Error>;
    fn pair_next(&mut self, peer: Endpoint);
    fn poll(&mut self) -> Polled<'_>;
    fn flush(&mut self) -> RResult<bool, Error>;
    fn prepare_sleep(&mut self) -> RResult<Sleep, Error>;
    #[sabi(last_prefix_field)]
    fn extension(&mut self, name: RStr<'_>) -> ROption<Offer>;
}

impl<L: Lane> RawLane for Guarded<L> {
    #[inline(always)]
    fn try_send(
        &mut self,
        to: &Target,
        header: Header,
        payload: &Payload<'_>,
    ) -> RResult<Sent, Error> {
        guard(|| self.0.try_send(*to, header, *payload))
    }

    fn pair_next(&mut self, peer: Endpoint) {
        guard_or((), || self.0.pair_next(peer));
    }

    #[inline(always)]
    fn poll(&mut self) -> Polled<'_> {
        let lane = &mut *self.0;
        match guard(move || { lane }.poll()) {
            RResult::ROk(None) => Polled::Nothing,
            RResult::ROk(Some(Packet {
                from,
                header,
                payload,
            })) => {
                let payload = payload.into();
                Polled::Packet {
                    from,
                    header,
                    payload,
                }
            }
            RResult::RErr(error) => Polled::Failed(error),
        }
    }

    fn flush(&mut self) -> RResult<bool, Error> {
        guard(|| self.0.flush())
    }

    fn prepare_sleep(&mut self) -> RResult<Sleep, Error> {
        guard(|| self.0.prepare_sleep())
    }

    fn extension(&mut self, name: RStr<'_>) -> ROption<Offer> {
        guard_or(None, || self.0.extension(&name)).into()
    }
}
