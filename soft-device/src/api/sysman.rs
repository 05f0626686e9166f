//! Sysman's energy and frequency. A card and each of its tiles have a domain of both kinds.

use crate::driver::{device_handle, driver};
use crate::error::{Error, Result, require};
use crate::ffi::os::now;
use crate::ffi::{Out, ThisDriver};
use crate::handles::{self, Handle};
use crate::topology::Device;
use level_zero_sys::*;

const WATTS_OF_A_TILE: u64 = 150;
/// A card draws this much besides its tiles.
const WATTS_OF_A_CARD: u64 = 40;
const MEGAHERTZ: f64 = 1600.0;

/// A power or a frequency domain, of this tile or else of the whole card. Cards do not differ.
#[derive(Clone, Copy)]
struct Domain(Option<u32>);

impl Domain {
    const FIRST: usize = handles::DRIVER + (1 << 30);

    fn of(handle: impl Handle) -> Result<Self> {
        let index = handle.number().wrapping_sub(Self::FIRST) / handles::STRIDE;
        Self::all()
            .nth(index)
            .ok_or_else(|| handles::unknown(handle))
    }

    fn all() -> impl Iterator<Item = Self> {
        let tiles = u32::from(driver().settings.layout.tiles);
        let of_tiles = (0..tiles).filter(move |_| tiles > 1).map(Some);
        [None].into_iter().chain(of_tiles).map(Self)
    }
}

pub fn domains<H: Handle>(_: &Device, count: Out<u32>, out: Out<H>) -> Result {
    let handle = |index| H::from_number(Domain::FIRST + index * handles::STRIDE);
    out.list(
        count,
        &(0..Domain::all().count()).map(handle).collect::<Vec<_>>(),
    )
}

pub fn device_by_uuid(
    _: ThisDriver,
    uuid: zes_uuid_t,
    handle: Out<zes_device_handle_t>,
    is_tile: Out<ze_bool_t>,
    tile: Out<u32>,
) -> Result {
    let found = driver()
        .topology
        .devices
        .iter()
        .find(|it| it.uuid() == uuid.id);
    let device = found.ok_or(Error::answer(ZE_RESULT_ERROR_INVALID_ARGUMENT))?;
    is_tile.set(device.tile.is_some().into())?;
    tile.set(device.tile.map_or(0, u32::from))?;
    handle.set(device_handle(device.index))
}

pub fn power_properties(domain: zes_pwr_handle_t, out: Out<zes_power_properties_t>) -> Result {
    let Domain(tile) = Domain::of(domain)?;
    out.describe(zes_power_properties_t {
        onSubdevice: tile.is_some().into(),
        subdeviceId: tile.unwrap_or(0),
        ..Default::default()
    })
}

pub fn energy(domain: zes_pwr_handle_t, out: Out<zes_power_energy_counter_t>) -> Result {
    let Domain(tile) = Domain::of(domain)?;
    let settings = &driver().settings;
    require(
        settings.energy,
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS,
        "ZESCORE_SOFT_ENERGY is 0",
    )?;
    let watts = match tile {
        Some(_) => WATTS_OF_A_TILE,
        None => WATTS_OF_A_CARD + WATTS_OF_A_TILE * u64::from(settings.layout.tiles),
    };
    let timestamp = now() / 1000;
    out.set(zes_power_energy_counter_t {
        energy: watts * timestamp,
        timestamp,
    })
}

pub fn frequency_properties(domain: zes_freq_handle_t, out: Out<zes_freq_properties_t>) -> Result {
    let Domain(tile) = Domain::of(domain)?;
    out.describe(zes_freq_properties_t {
        type_: ZES_FREQ_DOMAIN_GPU,
        onSubdevice: tile.is_some().into(),
        subdeviceId: tile.unwrap_or(0),
        ..Default::default()
    })
}

pub fn frequency(domain: zes_freq_handle_t, out: Out<zes_freq_state_t>) -> Result {
    Domain::of(domain)?;
    out.describe(zes_freq_state_t {
        actual: MEGAHERTZ,
        ..Default::default()
    })
}
