//! The driver's settings, devices, handles, clocks and logs in one process.

use crate::clock::Clock;
use crate::context::Context;
use crate::counts::{CallCounter, Counts};

use crate::error::{Result, print_message};
use crate::faults::Faults;
use crate::ffi::os::now;
use crate::ffi::process::{self, PerProcess};
use crate::handles::{self, Handle, Handles};

use crate::oracle::JsonLines;
use crate::settings::Settings;
use crate::topology::{Device, Topology};
use level_zero_sys::*;
use std::path::PathBuf;

pub struct Driver {
    pub pid: u32,
    pub settings: Settings,
    pub topology: Topology,
    pub handles: Handles,
    pub default_context: ze_context_handle_t,

    pub faults: Faults,
    pub log: Option<JsonLines>,
    pub blocks: Option<JsonLines>,
    pub counts: Option<Counts>,
    /// The clock of each card.
    clocks: Vec<Clock>,
}

/// The driver, or `None` if it could not be initialised. The reason for that is printed once.
pub static DRIVER: PerProcess<Option<Driver>> = PerProcess::new(|| {
    Driver::new(process::generation())
        .inspect_err(|reason| print_message(reason))
        .ok()
});

/// The driver of this process, which exists before the body of any entry point runs.
pub fn driver() -> &'static Driver {
    DRIVER.as_ref().expect("the driver is initialised")
}

impl Driver {
    /// `generation` is the number of forks that lie between this process and the first.
    fn new(generation: usize) -> std::result::Result<Self, String> {
        let settings = Settings::from_environment()?;
        let open = |variable, path: &Option<PathBuf>| {
            path.as_ref()
                .map(|path| JsonLines::open(variable, path))
                .transpose()
        };
        let handles = Handles::new(generation, settings.reuse_handles);
        let clock = |card| Clock::new(&settings.clock, card, now());
        Ok(Self {
            pid: std::process::id(),
            topology: Topology::new(&settings.layout),
            default_context: handles.add(Context::default()),
            handles,

            faults: Faults::new(&settings.faults),
            log: open("ZESCORE_SOFT_LOG", &settings.log)?,
            blocks: open("ZESCORE_SOFT_BLOCKS", &settings.blocks)?,
            counts: open("ZESCORE_SOFT_COUNTS", &settings.counts)?.map(Counts::new),
            clocks: (0..settings.layout.cards).map(clock).collect(),
            settings,
        })
    }

    pub fn device(&self, handle: ze_device_handle_t) -> Result<&Device> {
        let mut devices = self.topology.devices.iter();
        devices
            .find(|device| device_handle(device.index) == handle)
            .ok_or_else(|| handles::unknown(handle))
    }

    pub fn clock(&self, device: &Device) -> &Clock {
        &self.clocks[usize::from(device.card)]
    }

    pub fn count(&self, counter: CallCounter, entry_point: &'static str) {
        if let Some(counts) = &self.counts {
            counts.add(counter, entry_point);
        }
    }

    /// Whether the driver implements what came with API 1.`minor`.
    pub fn has_api(&self, minor: u32) -> bool {
        self.settings.api >= api_version(minor)
    }
}

pub const fn api_version(minor: u32) -> ze_api_version_t {
    ZE_API_VERSION_1_0 + minor
}

pub fn device_handle(index: usize) -> ze_device_handle_t {
    Handle::from_number(handles::FIRST_DEVICE + index * handles::STRIDE)
}
