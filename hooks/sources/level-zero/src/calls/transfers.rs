//! Copies and fills, of memory and of images.

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::{Detail, Direction};
use zescore_runtime::device::CommandKind;

use super::appends::{AppendedOperation, Appends, appends, appends_operation, times};
use super::argument::Pointer;
use super::hook::Hooks;
use crate::driver;
use crate::objects::Image;
use crate::state::LevelZeroState;
use crate::timing::{AppendKind, Command};

appends!(phCommandList:
    ze_command_list_append_memory_copy_params_t,
    ze_command_list_append_memory_copy_with_parameters_params_t,
    ze_command_list_append_memory_copy_region_params_t,
    ze_command_list_append_memory_copy_from_context_params_t,
    ze_rtas_builder_command_list_append_copy_ext_params_t,
    ze_command_list_append_memory_fill_params_t,
    ze_command_list_append_memory_fill_with_parameters_params_t,
    ze_command_list_append_image_copy_params_t,
    ze_command_list_append_image_copy_region_params_t,
    ze_command_list_append_image_copy_to_memory_params_t,
    ze_command_list_append_image_copy_to_memory_ext_params_t,
    ze_command_list_append_image_copy_from_memory_params_t,
    ze_command_list_append_image_copy_from_memory_ext_params_t,
);

/// One end of a copy.
#[derive(Clone, Copy)]
enum CopyEnd {
    Memory(usize),
    /// Memory in another context than the list's.
    Foreign(ze_context_handle_t, usize),
    Image,
}

pub fn hook(hooks: &mut Hooks) {
    use CopyEnd::{Foreign, Memory};

    copies::<ze_command_list_append_memory_copy_params_t>(hooks, |p, _| {
        (
            Memory(p.psrcptr.addr()),
            Memory(p.pdstptr.addr()),
            *p.psize as u64,
        )
    });
    copies::<ze_command_list_append_memory_copy_with_parameters_params_t>(hooks, |p, _| {
        (
            Memory(p.psrcptr.addr()),
            Memory(p.pdstptr.addr()),
            *p.psize as u64,
        )
    });
    copies::<ze_rtas_builder_command_list_append_copy_ext_params_t>(hooks, |p, _| {
        (
            Memory(p.psrcptr.addr()),
            Memory(p.pdstptr.addr()),
            *p.psize as u64,
        )
    });
    copies::<ze_command_list_append_memory_copy_from_context_params_t>(hooks, |p, _| {
        (
            Foreign(*p.phContextSrc, p.psrcptr.addr()),
            Memory(p.pdstptr.addr()),
            *p.psize as u64,
        )
    });
    copies::<ze_command_list_append_memory_copy_region_params_t>(hooks, |p, _| {
        (
            Memory(p.psrcptr.addr()),
            Memory(p.pdstptr.addr()),
            p.psrcRegion.pointee().map_or(0, volume),
        )
    });

    fills::<ze_command_list_append_memory_fill_params_t>(hooks, |p| *p.psize);
    fills::<ze_command_list_append_memory_fill_with_parameters_params_t>(hooks, |p| *p.psize);

    hook_images(hooks);
}

fn hook_images(hooks: &mut Hooks) {
    use CopyEnd::Memory;

    hooks.on_success::<ze_image_create_params_t>(|p, ze| {
        created(ze, p.pphImage.value()?, p.pdesc.pointee()?)
    });
    hooks.on_success::<ze_image_view_create_ext_params_t>(|p, ze| {
        created(ze, p.pphImageView.value()?, p.pdesc.pointee()?)
    });
    hooks.on_success::<ze_image_view_create_exp_params_t>(|p, ze| {
        created(ze, p.pphImageView.value()?, p.pdesc.pointee()?)
    });
    hooks.before::<ze_image_destroy_params_t>(|p, ze| ze.images.remove(*p.phImage).map(drop));

    copies::<ze_command_list_append_image_copy_params_t>(hooks, |p, ze| {
        (
            CopyEnd::Image,
            CopyEnd::Image,
            pixels(ze, *p.phSrcImage, None),
        )
    });
    copies::<ze_command_list_append_image_copy_region_params_t>(hooks, |p, ze| {
        (
            CopyEnd::Image,
            CopyEnd::Image,
            pixels(ze, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_to_memory_params_t>(hooks, |p, ze| {
        (
            CopyEnd::Image,
            Memory(p.pdstptr.addr()),
            pixels(ze, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_to_memory_ext_params_t>(hooks, |p, ze| {
        (
            CopyEnd::Image,
            Memory(p.pdstptr.addr()),
            pixels(ze, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_from_memory_params_t>(hooks, |p, ze| {
        (
            Memory(p.psrcptr.addr()),
            CopyEnd::Image,
            pixels(ze, *p.phDstImage, p.ppDstRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_from_memory_ext_params_t>(hooks, |p, ze| {
        (
            Memory(p.psrcptr.addr()),
            CopyEnd::Image,
            pixels(ze, *p.phDstImage, p.ppDstRegion.pointee()),
        )
    });
}

/// Hooks a call that copies. `describe` gives the source, the destination and the bytes.
fn copies<A: Appends>(
    hooks: &mut Hooks,
    describe: fn(&A, &LevelZeroState) -> (CopyEnd, CopyEnd, u64),
) {
    appends_operation::<A>(hooks, move |p, ze, list| {
        let is_timed = ze.records(Classes::MEMCPY);
        let (from, to, bytes) = describe(p, ze);
        let locations = match is_timed || ze.timer.reader.host_copies.matter() {
            true => [from, to].map(|end| end.location(list.engine.device_context.context)),
            false => [MemoryLocation::Device; 2],
        };
        let direction = match locations.map(|location| location == MemoryLocation::Device) {
            [false, false] => Direction::HostToHost,
            [false, true] => Direction::HostToDevice,
            [true, false] => Direction::DeviceToHost,
            [true, true] => Direction::DeviceToDevice,
        };
        let region = ze.regions.commands.of(CommandKind::Copy(direction));
        let command = Command::new(Some(region), Detail::Copy { bytes, direction });
        let is_memory = !matches!(from, CopyEnd::Image) && !matches!(to, CopyEnd::Image);
        let role = match (locations, bytes) {
            _ if !is_memory => AppendKind::Work,
            (_, 0) => AppendKind::Empty,
            // Intel's driver makes copies of up to these sizes on the host.
            ([MemoryLocation::OrdinaryHost, MemoryLocation::Device], ..=0x40_0000)
            | ([MemoryLocation::Device, MemoryLocation::OrdinaryHost], ..=0x400) => {
                AppendKind::HostCopy
            }
            _ => AppendKind::Work,
        };
        Some(AppendedOperation {
            command: is_timed.then_some(command),
            role,
            uses_ordinary_host_memory: locations.contains(&MemoryLocation::OrdinaryHost),
        })
    });
}

fn fills<A: Appends>(hooks: &mut Hooks, bytes: fn(&A) -> usize) {
    times::<A>(hooks, Classes::MEMCPY, move |p, ze, _| {
        Some(Command::new(
            Some(ze.regions.commands.of(CommandKind::Fill)),
            Detail::Fill {
                bytes: bytes(p) as u64,
            },
        ))
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MemoryLocation {
    Device,
    Host,
    /// The driver has not allocated this memory.
    OrdinaryHost,
}

impl CopyEnd {
    /// Finds where this end lies. Shared memory counts as being where it was allocated, for a
    /// driver does not say where it is.
    fn location(self, context: ze_context_handle_t) -> MemoryLocation {
        let kind = match self {
            Self::Memory(address) => driver::memory_kind(context, address),
            Self::Foreign(context, _) if context.is_null() => return MemoryLocation::Host,
            Self::Foreign(context, address) => driver::memory_kind(context, address),
            Self::Image => return MemoryLocation::Device,
        };
        match kind {
            Ok((ZE_MEMORY_TYPE_DEVICE, _)) => MemoryLocation::Device,
            Ok((ZE_MEMORY_TYPE_SHARED, device)) if !device.is_null() => MemoryLocation::Device,
            Ok((ZE_MEMORY_TYPE_UNKNOWN, _)) | Err(_) => MemoryLocation::OrdinaryHost,
            Ok(_) => MemoryLocation::Host,
        }
    }
}

/// A two-dimensional region has a depth of 0.
fn volume(region: &ze_copy_region_t) -> u64 {
    (u64::from(region.width) * u64::from(region.height)).saturating_mul(region.depth.max(1).into())
}

fn created(ze: &LevelZeroState, image: ze_image_handle_t, desc: &ze_image_desc_t) -> Option<()> {
    ze.images.insert(image, Image::new(desc));
    Some(())
}

fn pixels(
    ze: &LevelZeroState,
    image: ze_image_handle_t,
    region: Option<&ze_image_region_t>,
) -> u64 {
    ze.images.get(image).map_or(0, |image| image.bytes(region))
}
