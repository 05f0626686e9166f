//! A device or a tile, and its clock.

use std::sync::{Arc, OnceLock};

use level_zero_sys::*;
use zescore_adapter::clock::{DeviceClock, DeviceTicks, HostClock, TickCounter};
use zescore_adapter::definitions::{self, DeviceId, Properties};
use zescore_adapter::record::Measurement;
use zescore_level_zero_metrics::{text, uuid};
use zescore_level_zero_setup::SETUP;

use crate::driver;

pub struct Device {
    pub handle: ze_device_handle_t,
    pub id: DeviceId,
    pub uuid: String,
    pub model: String,
    /// For each queue group, whether it runs kernels.
    computes: Vec<bool>,
    /// The device is a card whose tiles share each kernel.
    pub has_tiles: bool,
    /// The device's number on its card, if it is a tile.
    pub tile: Option<u32>,
    pub counter: TickCounter,
    host: HostClock,
    clock: OnceLock<Arc<DeviceClock>>,
}

impl Device {
    pub fn define(handle: ze_device_handle_t, measurement: &Measurement) -> Self {
        let properties = driver::device_properties(handle).unwrap_or_default();
        let pci = driver::pci_address(handle).ok();
        let groups = driver::queue_groups(handle).unwrap_or_default();
        let computes = |group: &ze_command_queue_group_properties_t| {
            group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0
        };
        let (uuid, model) = (uuid(&properties.uuid.id), text(&properties.name));
        Self {
            handle,
            id: measurement.device(definitions::Device {
                api: SETUP.api(),
                uuid: uuid.clone(),
                model: model.clone(),
                properties: describe(&properties, pci),
            }),
            uuid,
            model,
            computes: groups.iter().map(computes).collect(),
            has_tiles: driver::tile_count(handle).is_ok_and(|count| count > 1),
            tile: tile(&properties),
            counter: counter(&properties),
            host: *measurement.clock(),
            clock: OnceLock::new(),
        }
    }

    pub fn is_copy_only(&self, ordinal: u32) -> bool {
        self.computes.get(ordinal as usize) == Some(&false)
    }

    /// The clock, which is first read when the device gets a queue.
    pub fn clock(&self) -> &Arc<DeviceClock> {
        self.clock.get_or_init(|| {
            let (handle, usable) = (self.handle, self.counter.ticks_per_second.is_finite());
            let query = move || {
                let (host, ticks) = driver::global_timestamps(handle).ok().filter(|_| usable)?;
                Some((host, DeviceTicks(ticks)))
            };
            Arc::new(DeviceClock::new(self.host, self.counter, Box::new(query)))
        })
    }

    pub fn started_clock(&self) -> Option<&Arc<DeviceClock>> {
        self.clock.get()
    }
}

/// The bits that events and the global counter have in common, and their rate.
fn counter(properties: &ze_device_properties_t) -> TickCounter {
    let bits = [
        properties.kernelTimestampValidBits,
        properties.timestampValidBits,
    ];
    TickCounter {
        valid_bits: bits
            .into_iter()
            .filter(|&bits| bits > 0)
            .min()
            .unwrap_or(32),
        ticks_per_second: match properties.timerResolution {
            // A driver from before API 1.2 gives nanoseconds per tick, whatever it is asked.
            nanoseconds @ ..10_000 => 1e9 / nanoseconds as f64,
            hertz => hertz as f64,
        },
    }
}

/// Where tiles pose as cards, as they do by default, only the last byte of Intel's UUIDs tells
/// their number. It is one more than that, and 0 for a whole card.
fn tile(device: &ze_device_properties_t) -> Option<u32> {
    match (
        device.flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE,
        device.uuid.id,
    ) {
        (0, [.., last @ 1..=4]) => Some(u32::from(last) - 1),
        (0, _) => None,
        _ => Some(device.subdeviceId),
    }
}

fn describe(device: &ze_device_properties_t, pci: Option<ze_pci_address_ext_t>) -> Properties {
    let engines = [
        device.numSlices,
        device.numSubslicesPerSlice,
        device.numEUsPerSubslice,
    ];
    let mut numbers = vec![
        (
            "Vector engines",
            engines.into_iter().fold(1, u32::saturating_mul),
        ),
        ("Core clock in MHz", device.coreClockRate),
    ];
    if let Some(pci) = pci {
        let names = definitions::Device::PCI_ADDRESS.into_iter();
        numbers.extend(names.zip([pci.domain, pci.bus, pci.device]));
        numbers.push(("PCI Function", pci.function));
    }
    numbers.extend(tile(device).map(|tile| (definitions::Device::TILE, tile)));
    numbers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timers_resolution_is_understood_in_both_units() {
        let rate = |resolution| {
            let properties = ze_device_properties_t {
                timerResolution: resolution,
                ..Default::default()
            };
            counter(&properties).ticks_per_second
        };
        assert_eq!(rate(19_200_000), 19.2e6);
        assert_eq!(rate(80), 12.5e6);
    }
}
