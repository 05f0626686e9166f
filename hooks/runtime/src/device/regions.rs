//! The regions of device work other than kernels, each defined at its first use.

use std::sync::OnceLock;

use zescore_adapter::definitions::{Region, RegionId, Role};
use zescore_adapter::event::Direction;

use crate::Session;

/// What a device does when it runs no kernel of the program's.
#[derive(Clone, Copy)]
pub enum CommandKind {
    Copy(Direction),
    Fill,
    Barrier,
    TimestampWrite,
    TimestampQuery,
    Semaphore,
    HostFunction,
    Replay,
}

impl CommandKind {
    const COUNT: usize = 11;

    fn describe(self) -> (usize, &'static str, Role) {
        match self {
            Self::Copy(Direction::HostToDevice) => (0, "copy host to device", Role::Copy),
            Self::Copy(Direction::DeviceToHost) => (1, "copy device to host", Role::Copy),
            Self::Copy(Direction::DeviceToDevice) => (2, "copy device to device", Role::Copy),
            Self::Copy(Direction::HostToHost) => (3, "copy host to host", Role::Copy),
            Self::Fill => (4, "memory fill", Role::Fill),
            Self::Barrier => (5, "command barrier", Role::Barrier),
            Self::TimestampWrite => (6, "timestamp write", Role::Command),
            Self::TimestampQuery => (7, "timestamp query", Role::Command),
            Self::Semaphore => (8, "external semaphore", Role::Command),
            Self::HostFunction => (9, "host function", Role::Command),
            Self::Replay => (10, "graph replay", Role::Replay),
        }
    }
}

pub struct CommandRegions {
    session: &'static Session,
    in_group: fn(Region, &str) -> Region,
    regions: [OnceLock<RegionId>; CommandKind::COUNT],
}

impl CommandRegions {
    /// `in_group` files a region under the source's API, in the group that it is given.
    pub fn new(session: &'static Session, in_group: fn(Region, &str) -> Region) -> Self {
        Self {
            session,
            in_group,
            regions: Default::default(),
        }
    }

    #[inline]
    pub fn of(&self, kind: CommandKind) -> RegionId {
        let (index, name, role) = kind.describe();
        *self.regions[index].get_or_init(|| {
            let group = match role {
                Role::Copy | Role::Fill => "MEMCPY",
                Role::Replay => "REPLAY",
                _ => "SYNC",
            };
            let region = (self.in_group)(Region::new(name, role), group);
            self.session.measurement.region(region).id
        })
    }
}
