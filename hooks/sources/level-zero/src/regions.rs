//! The regions of calls and of device work other than kernels, each defined at its first use.

use std::sync::OnceLock;

use zescore_adapter::config::Classes;
use zescore_adapter::definitions::{Api, Region, RegionId, Role};
use zescore_adapter::event::Direction;
use zescore_adapter::record::RegionRef;
use zescore_runtime::Session;

use crate::calls::NAMES;

pub fn api() -> Api {
    Api {
        name: "Level Zero".to_owned(),
        tag: "LEVEL_ZERO".to_owned(),
    }
}

/// What a device does when it runs no kernel of the program's.
#[derive(Clone, Copy)]
pub enum Work {
    Copy(Direction),
    Fill,
    Barrier,
    TimestampWrite,
    TimestampQuery,
    Semaphore,
    HostFunction,
    Replay,
}

impl Work {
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

pub struct Regions {
    session: &'static Session,
    calls: Box<[OnceLock<Option<RegionRef>>]>,
    work: [OnceLock<RegionId>; Work::COUNT],
}

impl Regions {
    pub fn new(session: &'static Session) -> Self {
        Self {
            session,
            calls: NAMES.iter().map(|_| OnceLock::new()).collect(),
            work: Default::default(),
        }
    }

    /// The region of the call with this index, unless it is filtered or its class is off.
    #[inline]
    pub fn call(&self, index: usize) -> Option<RegionRef> {
        *self.calls[index].get_or_init(|| {
            let name = NAMES[index];
            let (class, role) = classify(name);
            let region = || Region::new(name, role).of(&api(), group(class));
            let is_on = self.session.config.level_zero.contains(class);
            is_on.then(|| self.session.region(region()))?
        })
    }

    pub fn work(&self, work: Work) -> RegionId {
        let (index, name, role) = work.describe();
        *self.work[index].get_or_init(|| {
            let group = match role {
                Role::Copy | Role::Fill => "MEMCPY",
                Role::Replay => "REPLAY",
                _ => "SYNC",
            };
            self.session
                .measurement
                .region(Region::new(name, role).of(&api(), group))
                .id
        })
    }

    pub fn replay(&self) -> RegionId {
        self.work(Work::Replay)
    }
}

/// The class of a call and the role of its region. Going by the name covers calls yet to come.
pub fn classify(call: &str) -> (Classes, Role) {
    let has = |parts: &[&str]| parts.iter().any(|part| call.contains(part));
    if has(&["AppendLaunch", "CommandLists", "AppendGraph"]) {
        (Classes::KERNEL, Role::Call)
    } else if has(&[
        "AppendMemoryCopy",
        "AppendMemoryFill",
        "AppendImageCopy",
        "AppendCopy",
    ]) {
        (Classes::MEMCPY, Role::CopyCall)
    } else if has(&["zeMemAlloc", "zePhysicalMemCreate"]) {
        (Classes::MALLOC, Role::AllocateCall)
    } else if has(&["zeMemFree", "zePhysicalMemDestroy"]) {
        (Classes::MALLOC, Role::FreeCall)
    } else if has(&[
        "Synchronize",
        "Barrier",
        "AppendWait",
        "AppendSignal",
        "AppendEventReset",
    ]) {
        (Classes::SYNC, Role::Call)
    } else if has(&["QueryStatus"]) {
        (Classes::POLLING, Role::Call)
    } else if has(&[
        "zeKernelSetArgument",
        "zeKernelSetGroupSize",
        "zeKernelSetGlobalOffset",
    ]) {
        (Classes::ARGUMENTS, Role::Call)
    } else {
        (Classes::API, Role::Call)
    }
}

fn group(class: Classes) -> &'static str {
    match class {
        Classes::MEMCPY => "MEMCPY",
        Classes::MALLOC => "MALLOC",
        Classes::SYNC => "SYNC",
        _ => "API",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(class: Classes) -> Vec<&'static str> {
        NAMES
            .iter()
            .copied()
            .filter(|name| classify(name).0 == class)
            .collect()
    }

    #[test]
    fn whatever_runs_a_kernel_is_in_the_kernel_class() {
        let launches = members(Classes::KERNEL);
        assert_eq!(launches.len(), 10, "{launches:?}");
        assert!(launches.contains(&"zeCommandQueueExecuteCommandLists"));
    }

    #[test]
    fn the_default_leaves_out_only_polling_and_arguments() {
        assert_eq!(
            members(Classes::POLLING),
            ["zeEventQueryStatus", "zeFenceQueryStatus"]
        );
        let setters = [
            "zeKernelSetGroupSize",
            "zeKernelSetArgumentValue",
            "zeKernelSetGlobalOffsetExp",
        ];
        assert_eq!(members(Classes::ARGUMENTS), setters);
    }
}
