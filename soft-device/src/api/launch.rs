//! `zeCommandListAppendLaunch*`.

use super::{SignalEvent, WaitEvents, events};
use crate::command::{Action, Events};
use crate::error::Result;
use crate::ffi::{Address, Chain, In};
use crate::list::List;
use crate::memory::MEMORY;
use crate::program::{GroupCount, Kernel, Launch};
use level_zero_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

const GROUP_COUNT: usize = size_of::<ze_group_count_t>();

/// Serves the plain launch and the cooperative one.
pub fn direct(
    list: Arc<List>,
    kernel: Arc<Kernel>,
    groups: In<ze_group_count_t>,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    append(
        &list,
        kernel.launch(groups.get()?.into()),
        events(signal, count, waits)?,
    )
}

pub fn with_parameters(
    list: Arc<List>,
    kernel: Arc<Kernel>,
    groups: In<ze_group_count_t>,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    direct(list, kernel, groups, signal, count, waits)
}

/// As on Intel's driver, the group size and the arguments stay set in the kernel.
pub fn with_arguments(
    list: Arc<List>,
    kernel: Arc<Kernel>,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    arguments: In<*mut c_void>,
    _: Chain,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    let launch = {
        let mut next = kernel.next.lock();
        next.set_group_size([size.groupSizeX, size.groupSizeY, size.groupSizeZ])?;
        if !arguments.is_null() {
            let values = arguments.each(next.arguments.len() as u32)?;
            next.arguments = next.function.read_arguments(&values);
        }
        Launch {
            groups: groups.into(),
            ..next.clone()
        }
    };
    append(&list, launch, events(signal, count, waits)?)
}

pub fn indirect(
    list: Arc<List>,
    kernel: Arc<Kernel>,
    groups: Address,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    MEMORY.check_range(groups, GROUP_COUNT)?;
    append(
        &list,
        kernel.launch(GroupCount::Indirect(groups)),
        events(signal, count, waits)?,
    )
}

pub fn multiple_indirect(
    list: Arc<List>,
    kernel_count: u32,
    kernels: In<ze_kernel_handle_t>,
    launch_count: Address,
    groups: Address,
    signal: SignalEvent,
    count: u32,
    waits: WaitEvents,
) -> Result {
    MEMORY.check_range(launch_count, size_of::<u32>())?;
    MEMORY.check_range(groups, kernel_count as usize * GROUP_COUNT)?;
    let launch = |(index, kernel): (usize, Arc<Kernel>)| {
        kernel.launch(GroupCount::Indirect(groups.add(index * GROUP_COUNT)))
    };
    let launches: Vec<_> = kernels
        .each(kernel_count)?
        .into_iter()
        .enumerate()
        .map(launch)
        .collect();
    launches.iter().try_for_each(Launch::check)?;
    list.append(
        Action::LaunchMany {
            launches,
            count: launch_count,
        },
        events(signal, count, waits)?,
    )
}

fn append(list: &List, launch: Launch, events: Events) -> Result {
    launch.check()?;
    list.append(Action::Launch(launch), events)
}
