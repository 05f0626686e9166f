//! Objects of ours that must not be reused before the device has passed a command that we added.

use std::sync::Arc;

use super::snapshot::Snapshot;
use super::stock::Slots;
use super::{Gauge, OwnEvent};

pub(super) enum Hold {
    Snapshot(Arc<Snapshot>),
    /// A stand-in, and where the relay that waits for it writes.
    Relay(Arc<Gauge>, Slots),
    /// A marker behind a command of the program's, and any stand-ins that the command queries.
    Marker(
        Arc<OwnEvent>,
        #[expect(dead_code, reason = "they are only kept from reuse")] Vec<Arc<Gauge>>,
    ),
}

impl Hold {
    pub fn is_over(&self) -> bool {
        match self {
            Self::Snapshot(snapshot) => snapshot.is_done(),
            Self::Relay(_, slot) => !slot.read(0).is_ok_and(|slot| slot.is_none()),
            Self::Marker(marker, _) => marker.is_signalled().unwrap_or(true),
        }
    }

    pub fn abandon(self) {
        match &self {
            Self::Snapshot(snapshot) => snapshot.abandon(),
            Self::Relay(stand_in, _) => stand_in.abandon(),
            Self::Marker(marker, _) => marker.abandon(),
        }
        std::mem::forget(self);
    }
}
