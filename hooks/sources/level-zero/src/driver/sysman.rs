//! A device's energy and frequency, through Sysman.

use std::ptr::null_mut;

use level_zero_sys::*;
use zescore_runtime::device::{EnergyMeter, EnergyReading};

use super::{FUNCTIONS, Failure, Result, check, device_properties, result_name};

/// The domains that stand for one card or one tile.
#[derive(Clone, Copy)]
struct Domains {
    power: zes_pwr_handle_t,
    frequency: Option<zes_freq_handle_t>,
}

/// Makes the meter of a device, which is this `tile` of its card if it has a number.
pub fn meter(device: ze_device_handle_t, tile: Option<u32>) -> EnergyMeter {
    let mut domains = None;
    Box::new(move || {
        let found = *domains.get_or_insert_with(|| Domains::find(device, tile));
        found
            .and_then(Domains::read)
            .map_err(|Failure(call, result)| match result {
                ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS => {
                    "Sysman lacks the permission to read the device's energy counter".to_owned()
                }
                _ => format!("{call} gave {}", result_name(result)),
            })
    })
}

impl Domains {
    fn find(device: ze_device_handle_t, tile: Option<u32>) -> Result<Self> {
        let card = card_of(device)?;
        let is_own = |is_tile: ze_bool_t, number| tile == (is_tile != 0).then_some(number);
        let is_power = |&domain: &zes_pwr_handle_t| {
            let mut it = zes_power_properties_t {
                stype: ZES_STRUCTURE_TYPE_POWER_PROPERTIES,
                ..Default::default()
            };
            ask!(zesPowerGetProperties(domain, &mut it)).is_ok()
                && is_own(it.onSubdevice, it.subdeviceId)
        };
        let is_frequency = |&domain: &zes_freq_handle_t| {
            let mut it = zes_freq_properties_t {
                stype: ZES_STRUCTURE_TYPE_FREQ_PROPERTIES,
                ..Default::default()
            };
            // A card with tiles has no frequency of its own, so that of its first tile stands for it.
            ask!(zesFrequencyGetProperties(domain, &mut it)).is_ok()
                && it.type_ == ZES_FREQ_DOMAIN_GPU
                && (tile.is_none() || is_own(it.onSubdevice, it.subdeviceId))
        };
        let powers = all(|count, out| ask!(zesDeviceEnumPowerDomains(card, count, out)))?;
        let frequencies = all(|count, out| ask!(zesDeviceEnumFrequencyDomains(card, count, out)));
        let absent = Failure("zesDeviceEnumPowerDomains", ZE_RESULT_ERROR_NOT_AVAILABLE);
        Ok(Self {
            power: powers.into_iter().find(is_power).ok_or(absent)?,
            frequency: frequencies.into_iter().flatten().find(is_frequency),
        })
    }

    fn read(self) -> Result<EnergyReading> {
        let mut counter = zes_power_energy_counter_t::default();
        ask!(zesPowerGetEnergyCounter(self.power, &mut counter))?;
        let megahertz = self.frequency.and_then(|domain| {
            let mut state = zes_freq_state_t {
                stype: ZES_STRUCTURE_TYPE_FREQ_STATE,
                ..Default::default()
            };
            ask!(zesFrequencyGetState(domain, &mut state)).ok()?;
            Some(state.actual).filter(|&actual| actual >= 0.0)
        });
        Ok(EnergyReading {
            microjoules: counter.energy,
            watts: None,
            megahertz,
        })
    }
}

/// Gives Sysman's handle for a device's card. With `ZES_ENABLE_SYSMAN=1` that is the device's own,
/// and the driver refuses `zesInit`.
fn card_of(device: ze_device_handle_t) -> Result<zes_device_handle_t> {
    if std::env::var_os("ZES_ENABLE_SYSMAN").is_some_and(|value| value == "1") {
        return Ok(device);
    }
    ask!(zesInit(0))?;
    let uuid = zes_uuid_t {
        id: device_properties(device)?.uuid.id,
    };
    let mut found = Err(Failure("zesDriverGet", ZE_RESULT_ERROR_NOT_AVAILABLE));
    for driver in all(|count, out| ask!(zesDriverGet(count, out)))? {
        let (mut card, mut is_tile, mut tile) = (zes_device_handle_t::NULL, 0, 0);
        let asked = ask!(zesDriverGetDeviceByUuidExp(
            driver,
            uuid,
            &mut card,
            &mut is_tile,
            &mut tile
        ));
        found = found.or(asked.map(|()| card));
    }
    found
}

/// Asks for the number of some handles, and then for those.
fn all<T: Clone + Default>(list: impl Fn(*mut u32, *mut T) -> Result) -> Result<Vec<T>> {
    let mut count = 0;
    list(&mut count, null_mut())?;
    let mut handles = vec![T::default(); count as usize];
    list(&mut count, handles.as_mut_ptr())?;
    handles.truncate(count as usize);
    Ok(handles)
}
