//! The regions of calls and of device work other than kernels, each defined at its first use.

use std::sync::OnceLock;

use zescore_adapter::config::Classes;
use zescore_adapter::definitions::{Region, RegionId, Role};
use zescore_adapter::record::RegionRef;
use zescore_level_zero_setup::SETUP;
use zescore_runtime::Session;
use zescore_runtime::device::{CommandKind, CommandRegions};

use crate::names::NAMES;

pub struct LevelZeroRegions {
    session: &'static Session,
    calls: Box<[OnceLock<Option<RegionRef>>]>,
    compiling: OnceLock<RegionRef>,
    pub commands: CommandRegions,
    classes: Classes,
}

impl LevelZeroRegions {
    pub fn new(session: &'static Session, classes: Classes) -> Self {
        Self {
            session,
            calls: NAMES.iter().map(|_| OnceLock::new()).collect(),
            compiling: OnceLock::new(),
            commands: CommandRegions::new(session, |region, group| region.of(&SETUP.api(), group)),
            classes,
        }
    }

    /// The region of the call with this index, unless it is filtered or its class is off.
    #[inline]
    pub fn call(&self, index: usize) -> Option<RegionRef> {
        *self.calls[index].get_or_init(|| {
            let name = NAMES[index];
            let (class, role) = classify(name);
            let region = || Region::new(name, role).of(&SETUP.api(), group(class));
            let is_on = self.classes.contains(class);
            is_on.then(|| self.session.region(region()))?
        })
    }

    /// The region of `zeModuleCreate`, which is `call`, for the times when it compiles kernels.
    pub fn compiling(&self, call: RegionRef) -> RegionRef {
        let measurement = &self.session.measurement;
        let define = || {
            measurement.region(
                measurement
                    .definition_of(call.id)
                    .of(&SETUP.api(), Region::JIT),
            )
        };
        *self.compiling.get_or_init(define)
    }

    pub fn replay(&self) -> RegionId {
        self.commands.of(CommandKind::Replay)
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
        Classes::SYNC => Region::WAITS,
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
