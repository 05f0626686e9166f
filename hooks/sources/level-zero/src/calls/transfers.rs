//! Copies and fills, of memory and of images.

use level_zero_sys::*;
use zescore_adapter::config::Classes;
use zescore_adapter::event::{Detail, Direction};
use zescore_runtime::device::CommandKind;

use super::appends::{Appends, Operation, appends, appends_operation, times};
use super::argument::Pointer;
use super::hook::Hooks;
use crate::driver;
use crate::objects::Image;
use crate::timing::{Command, Role};
use crate::tool::Tool;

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
enum End {
    Memory(usize),
    /// In another context than the list's.
    Foreign(ze_context_handle_t, usize),
    Image,
}

pub fn hook(hooks: &mut Hooks) {
    use End::{Foreign, Memory};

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
    use End::Memory;

    hooks.on_success::<ze_image_create_params_t>(|p, tool| {
        created(tool, p.pphImage.value()?, p.pdesc.pointee()?)
    });
    hooks.on_success::<ze_image_view_create_ext_params_t>(|p, tool| {
        created(tool, p.pphImageView.value()?, p.pdesc.pointee()?)
    });
    hooks.on_success::<ze_image_view_create_exp_params_t>(|p, tool| {
        created(tool, p.pphImageView.value()?, p.pdesc.pointee()?)
    });
    hooks.before::<ze_image_destroy_params_t>(|p, tool| tool.images.remove(*p.phImage).map(drop));

    copies::<ze_command_list_append_image_copy_params_t>(hooks, |p, tool| {
        (End::Image, End::Image, pixels(tool, *p.phSrcImage, None))
    });
    copies::<ze_command_list_append_image_copy_region_params_t>(hooks, |p, tool| {
        (
            End::Image,
            End::Image,
            pixels(tool, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_to_memory_params_t>(hooks, |p, tool| {
        (
            End::Image,
            Memory(p.pdstptr.addr()),
            pixels(tool, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_to_memory_ext_params_t>(hooks, |p, tool| {
        (
            End::Image,
            Memory(p.pdstptr.addr()),
            pixels(tool, *p.phSrcImage, p.ppSrcRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_from_memory_params_t>(hooks, |p, tool| {
        (
            Memory(p.psrcptr.addr()),
            End::Image,
            pixels(tool, *p.phDstImage, p.ppDstRegion.pointee()),
        )
    });
    copies::<ze_command_list_append_image_copy_from_memory_ext_params_t>(hooks, |p, tool| {
        (
            Memory(p.psrcptr.addr()),
            End::Image,
            pixels(tool, *p.phDstImage, p.ppDstRegion.pointee()),
        )
    });
}

/// `describe` gives the source, the destination and the bytes.
fn copies<A: Appends>(hooks: &mut Hooks, describe: fn(&A, &Tool) -> (End, End, u64)) {
    appends_operation::<A>(hooks, move |p, tool, list| {
        let is_timed = tool.records(Classes::MEMCPY);
        let (from, to, bytes) = describe(p, tool);
        let places = match is_timed || tool.timer.reader.host_copies.matter() {
            true => [from, to].map(|end| end.place(list.engine.site.context)),
            false => [Place::Device; 2],
        };
        let direction = match places.map(|place| place == Place::Device) {
            [false, false] => Direction::HostToHost,
            [false, true] => Direction::HostToDevice,
            [true, false] => Direction::DeviceToHost,
            [true, true] => Direction::DeviceToDevice,
        };
        let region = tool.regions.commands.of(CommandKind::Copy(direction));
        let command = Command::new(Some(region), Detail::Copy { bytes, direction });
        let is_memory = !matches!(from, End::Image) && !matches!(to, End::Image);
        let role = match (places, bytes) {
            _ if !is_memory => Role::Work,
            (_, 0) => Role::Empty,
            // Intel's driver makes copies of up to these sizes on the host.
            ([Place::OrdinaryHost, Place::Device], ..=0x40_0000)
            | ([Place::Device, Place::OrdinaryHost], ..=0x400) => Role::HostCopy,
            _ => Role::Work,
        };
        Some(Operation {
            command: is_timed.then_some(command),
            role,
            uses_ordinary_host_memory: places.contains(&Place::OrdinaryHost),
        })
    });
}

fn fills<A: Appends>(hooks: &mut Hooks, bytes: fn(&A) -> usize) {
    times::<A>(hooks, Classes::MEMCPY, move |p, tool, _| {
        Some(Command::new(
            Some(tool.regions.commands.of(CommandKind::Fill)),
            Detail::Fill {
                bytes: bytes(p) as u64,
            },
        ))
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Device,
    Host,
    /// The driver has not allocated this memory.
    OrdinaryHost,
}

impl End {
    /// Shared memory counts as being where it was allocated, for a driver does not say where it is.
    fn place(self, context: ze_context_handle_t) -> Place {
        let kind = match self {
            Self::Memory(address) => driver::memory_kind(context, address),
            Self::Foreign(context, _) if context.is_null() => return Place::Host,
            Self::Foreign(context, address) => driver::memory_kind(context, address),
            Self::Image => return Place::Device,
        };
        match kind {
            Ok((ZE_MEMORY_TYPE_DEVICE, _)) => Place::Device,
            Ok((ZE_MEMORY_TYPE_SHARED, device)) if !device.is_null() => Place::Device,
            Ok((ZE_MEMORY_TYPE_UNKNOWN, _)) | Err(_) => Place::OrdinaryHost,
            Ok(_) => Place::Host,
        }
    }
}

/// A two-dimensional region has a depth of 0.
fn volume(region: &ze_copy_region_t) -> u64 {
    (u64::from(region.width) * u64::from(region.height)).saturating_mul(region.depth.max(1).into())
}

fn created(tool: &Tool, image: ze_image_handle_t, desc: &ze_image_desc_t) -> Option<()> {
    tool.images.insert(image, Image::new(desc));
    Some(())
}

fn pixels(tool: &Tool, image: ze_image_handle_t, region: Option<&ze_image_region_t>) -> u64 {
    tool.images
        .get(image)
        .map_or(0, |image| image.bytes(region))
}
