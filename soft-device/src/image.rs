//! An image: tightly packed pixels that can be copied, and that no kernel can use.

use crate::command::Pitched;
use crate::error::{Error, Result, require};
use crate::handles::Object;
use crate::memory::MEMORY;
use crate::topology::Device;
use level_zero_sys::*;

/// The most pixels along any axis.
pub const MAX_SIDE: u32 = 16384;

pub struct Image {
    pub pixels: Pitched,
    pixel_size: usize,
    sides: [usize; 3],
}

impl Object for Image {
    type Handle = ze_image_handle_t;
}

impl Image {
    pub fn new(device: &'static Device, desc: &ze_image_desc_t) -> Result<Self> {
        let (width, height, depth) = (desc.width, u64::from(desc.height), u64::from(desc.depth));
        let sides = match desc.type_ {
            ZE_IMAGE_TYPE_1D => [width, 1, 1],
            ZE_IMAGE_TYPE_2D => [width, height, 1],
            ZE_IMAGE_TYPE_3D => [width, height, depth],
            _ => {
                return Err(Error::unsupported(
                    "only plain 1D, 2D and 3D images are supported",
                ));
            }
        };
        let fits = sides
            .iter()
            .all(|side| (1..=u64::from(MAX_SIDE)).contains(side));
        require(
            fits,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "an image's sides must be 1 to 16384 pixels",
        )?;
        let (sides, pixel_size) = (
            sides.map(|side| side as usize),
            pixel_size(desc.format.layout)?,
        );
        let row = sides[0] * pixel_size;
        let slice = row * sides[1];
        let start = MEMORY.allocate(ZE_MEMORY_TYPE_DEVICE, Some(device), slice * sides[2], 0)?;
        Ok(Self {
            pixels: Pitched { start, row, slice },
            pixel_size,
            sides,
        })
    }

    /// The corner and the extent of a region, or of the whole image.
    pub fn part(&self, region: Option<ze_image_region_t>) -> Result<(Pitched, [usize; 3])> {
        let (origin, sides) = region.map_or(([0; 3], self.sides), |region| {
            let origin = [region.originX, region.originY, region.originZ];
            let sides = [region.width, region.height.max(1), region.depth.max(1)];
            (origin.map(|n| n as usize), sides.map(|n| n as usize))
        });
        let inside = (0..3).all(|axis| origin[axis] + sides[axis] <= self.sides[axis]);
        require(
            inside,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the region is not inside the image",
        )?;
        let in_bytes = |[x, y, z]: [usize; 3]| [x * self.pixel_size, y, z];
        Ok((self.pixels.at(in_bytes(origin)), in_bytes(sides)))
    }
}

fn pixel_size(layout: ze_image_format_layout_t) -> Result<usize> {
    match layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => Ok(1),
        ZE_IMAGE_FORMAT_LAYOUT_16 | ZE_IMAGE_FORMAT_LAYOUT_8_8 => Ok(2),
        ZE_IMAGE_FORMAT_LAYOUT_32
        | ZE_IMAGE_FORMAT_LAYOUT_16_16
        | ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8 => Ok(4),
        ZE_IMAGE_FORMAT_LAYOUT_32_32 | ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => Ok(8),
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => Ok(16),
        _ => Err(Error::refusal(
            ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT,
            "a pixel must have 1, 2 or 4 channels of 8, 16 or 32 bits",
        )),
    }
}
