//! Kernels and their launches.

use std::ffi::CStr;
use std::sync::Arc;

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::definitions::Region;
use zescore_adapter::event::{Detail, Shape};
use zescore_level_zero_setup::SETUP;

use super::appends::{appends, times, times_as};
use super::argument::Pointer;
use super::hook::Hooks;
use crate::objects::Kernel;
use crate::state::LevelZeroState;
use crate::timing::{AppendKind, Command};

appends!(phCommandList:
    ze_command_list_append_launch_kernel_params_t,
    ze_command_list_append_launch_cooperative_kernel_params_t,
    ze_command_list_append_launch_kernel_with_parameters_params_t,
    ze_command_list_append_launch_kernel_with_arguments_params_t,
    ze_command_list_append_launch_kernel_indirect_params_t,
    ze_command_list_append_launch_multiple_kernels_indirect_params_t,
);

/// An indirect launch has its counts in memory that may change until it runs.
const UNKNOWN: [u32; 3] = [0; 3];

pub fn hook(hooks: &mut Hooks) {
    hooks.around::<ze_module_create_params_t, ()>(
        |p, call| {
            (p.pdesc.pointee()?.format == ZE_MODULE_FORMAT_IL_SPIRV).then(|| call.compiles());
            None
        },
        |_, _, ()| (),
    );
    hooks.on_success::<ze_kernel_create_params_t>(|p, ze| {
        let (handle, desc) = (p.pphKernel.value()?, p.pdesc.pointee()?);
        // SAFETY: the driver has found a kernel by this name, so it is a terminated string.
        let symbol = unsafe { CStr::from_ptr(desc.pKernelName) }.to_string_lossy();
        ze.kernels
            .insert(handle, Arc::new(Kernel::new(handle, symbol.into_owned())));
        Some(())
    });
    hooks.before::<ze_kernel_destroy_params_t>(|p, ze| ze.kernels.remove(*p.phKernel).map(drop));
    hooks.on_success::<ze_kernel_set_group_size_params_t>(|p, ze| {
        let size = [*p.pgroupSizeX, *p.pgroupSizeY, *p.pgroupSizeZ];
        ze.kernels
            .with(*p.phKernel, |kernel| kernel.set_group_size(size))
    });

    times::<ze_command_list_append_launch_kernel_params_t>(hooks, Classes::KERNEL, |p, ze, _| {
        launch(ze, *p.phKernel, counts(p.ppLaunchFuncArgs.pointee()?))
    });
    times::<ze_command_list_append_launch_cooperative_kernel_params_t>(
        hooks,
        Classes::KERNEL,
        |p, ze, _| launch(ze, *p.phKernel, counts(p.ppLaunchFuncArgs.pointee()?)),
    );
    times::<ze_command_list_append_launch_kernel_with_parameters_params_t>(
        hooks,
        Classes::KERNEL,
        |p, ze, _| launch(ze, *p.phKernel, counts(p.ppGroupCounts.pointee()?)),
    );
    times::<ze_command_list_append_launch_kernel_with_arguments_params_t>(
        hooks,
        Classes::KERNEL,
        |p, ze, _| {
            let size = [
                p.pgroupSizes.groupSizeX,
                p.pgroupSizes.groupSizeY,
                p.pgroupSizes.groupSizeZ,
            ];
            let mut command = launch(ze, *p.phKernel, counts(p.pgroupCounts))?;
            if let Detail::Kernel(shape) = &mut command.detail {
                shape.group_size = size;
            }
            Some(command)
        },
    );
    times::<ze_command_list_append_launch_kernel_indirect_params_t>(
        hooks,
        Classes::KERNEL,
        |p, ze, _| launch(ze, *p.phKernel, UNKNOWN),
    );
    times_as::<ze_command_list_append_launch_multiple_kernels_indirect_params_t>(
        hooks,
        Classes::KERNEL,
        AppendKind::Control,
        // SAFETY: the call passes that count for this array.
        |p, ze, _| launch_several(ze, unsafe { p.pphKernels.items(*p.pnumKernels) }),
    );
}

pub fn counts(groups: &ze_group_count_t) -> [u32; 3] {
    [groups.groupCountX, groups.groupCountY, groups.groupCountZ]
}

pub fn launch(
    ze: &LevelZeroState,
    kernel: ze_kernel_handle_t,
    groups: [u32; 3],
) -> Option<Command> {
    ze.kernels.with(kernel, |known| Command {
        kernel,
        ..Command::new(
            known.region(ze.session),
            Detail::Kernel(known.shape(groups)),
        )
    })
}

/// Describes a launch of several kernels. They share one event, and so are one operation under all
/// their names.
fn launch_several(ze: &LevelZeroState, kernels: &[ze_kernel_handle_t]) -> Option<Command> {
    let name = |&kernel: &ze_kernel_handle_t| {
        ze.kernels
            .with(kernel, |kernel| Region::kernel(&kernel.symbol).name)
    };
    let mut names = kernels.iter().map(name).collect::<Option<Vec<_>>>()?;
    names.dedup();
    if names.len() <= 1 {
        return launch(ze, *kernels.first()?, UNKNOWN);
    }
    let region = Region::kernel(&names.join(" + ")).of(&SETUP.api(), "KERNEL");
    Some(Command::new(
        ze.session.region(region).map(|region| region.id),
        Detail::Kernel(Shape::default()),
    ))
}
