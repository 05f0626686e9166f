//! An image, as far as the size of a copy depends on it.

use level_zero_sys::*;

#[derive(Clone, Copy)]
pub struct Image {
    pixels: u64,
    bits_per_pixel: u64,
}

impl Image {
    pub fn new(desc: &ze_image_desc_t) -> Self {
        let (rows, slices) = match desc.type_ {
            ZE_IMAGE_TYPE_1DARRAY => (desc.arraylevels, 1),
            ZE_IMAGE_TYPE_2D => (desc.height, 1),
            ZE_IMAGE_TYPE_2DARRAY => (desc.height, desc.arraylevels),
            ZE_IMAGE_TYPE_3D => (desc.height, desc.depth),
            _ => (1, 1),
        };
        Self {
            pixels: desc
                .width
                .saturating_mul(u64::from(rows) * u64::from(slices)),
            bits_per_pixel: bits_per_pixel(desc.format.layout),
        }
    }

    /// The bytes in a region or, with none, in the whole image.
    pub fn bytes(&self, region: Option<&ze_image_region_t>) -> u64 {
        let volume = |region: &ze_image_region_t| {
            let sides = [region.width, region.height.max(1), region.depth.max(1)];
            sides
                .map(u64::from)
                .into_iter()
                .fold(1, u64::saturating_mul)
        };
        region
            .map_or(self.pixels, volume)
            .saturating_mul(self.bits_per_pixel)
            / 8
    }
}

/// Gives 0 for the video layouts, whose size depends on more than the number of pixels.
fn bits_per_pixel(layout: ze_image_format_layout_t) -> u64 {
    match layout {
        ZE_IMAGE_FORMAT_LAYOUT_8 => 8,
        ZE_IMAGE_FORMAT_LAYOUT_16
        | ZE_IMAGE_FORMAT_LAYOUT_8_8
        | ZE_IMAGE_FORMAT_LAYOUT_5_6_5
        | ZE_IMAGE_FORMAT_LAYOUT_5_5_5_1
        | ZE_IMAGE_FORMAT_LAYOUT_4_4_4_4 => 16,
        ZE_IMAGE_FORMAT_LAYOUT_8_8_8 => 24,
        ZE_IMAGE_FORMAT_LAYOUT_32
        | ZE_IMAGE_FORMAT_LAYOUT_16_16
        | ZE_IMAGE_FORMAT_LAYOUT_8_8_8_8
        | ZE_IMAGE_FORMAT_LAYOUT_10_10_10_2
        | ZE_IMAGE_FORMAT_LAYOUT_11_11_10 => 32,
        ZE_IMAGE_FORMAT_LAYOUT_16_16_16 => 48,
        ZE_IMAGE_FORMAT_LAYOUT_32_32 | ZE_IMAGE_FORMAT_LAYOUT_16_16_16_16 => 64,
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32 => 96,
        ZE_IMAGE_FORMAT_LAYOUT_32_32_32_32 => 128,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_type_layout_and_region() {
        let mut desc = ze_image_desc_t {
            type_: ZE_IMAGE_TYPE_2D,
            width: 640,
            height: 480,
            depth: 7,
            ..Default::default()
        };
        desc.format.layout = ZE_IMAGE_FORMAT_LAYOUT_16_16;
        let image = Image::new(&desc);
        let row = ze_image_region_t {
            width: 10,
            ..Default::default()
        };
        assert_eq!(image.bytes(None), 640 * 480 * 4);
        assert_eq!(image.bytes(Some(&row)), 40);
    }
}
