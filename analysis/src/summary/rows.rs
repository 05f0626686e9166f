//! The rows of a summary that say what kernels and calls did, and where. As in the model, the fields
//! are keys of the JSON.

use serde::{Deserialize, Serialize};
use zescore_journal::definitions::Region;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeStatistics {
    pub count: u64,
    /// The total time.
    pub seconds: f64,
    pub mean_seconds: f64,
    pub min_seconds: f64,
    pub max_seconds: f64,
}

impl TimeStatistics {
    pub fn add(&mut self, other: &Self) {
        let least = if self.count == 0 {
            f64::INFINITY
        } else {
            self.min_seconds
        };
        self.count = self.count.saturating_add(other.count);
        self.seconds += other.seconds;
        self.mean_seconds = self.seconds / self.count.max(1) as f64;
        self.min_seconds = least.min(other.min_seconds);
        self.max_seconds = self.max_seconds.max(other.max_seconds);
    }
}

/// Where something is in the program's source, if that is known.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourcePlace {
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SourcePlace {
    pub(super) fn of(region: &Region) -> Self {
        let (file, line) = region.place().unzip();
        let file = file.map(str::to_owned);
        Self { file, line }
    }

    /// The file without its folders, and the line.
    pub fn brief(&self) -> Option<String> {
        let name = self.file.as_ref()?.rsplit('/').next()?;
        Some(format!("{name}:{}", self.line?))
    }
}

/// A kernel, over all processes. Where they differ, a resource is the largest.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelRow {
    pub name: String,
    pub short_name: String,
    #[serde(flatten)]
    pub times: TimeStatistics,
    /// The kernel's share of the time of all device work, from 0 to 1.
    pub share: f64,
    /// The place of the kernel's first launch.
    #[serde(flatten)]
    pub source: SourcePlace,
    /// The launch with the fewest work items.
    pub smallest_launch: Option<LaunchRow>,
    pub largest_launch: Option<LaunchRow>,
    pub simd_width: Option<u32>,
    pub registers: Option<u32>,
    pub spill_bytes: Option<u32>,
    pub private_bytes: Option<u32>,
    pub local_bytes: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LaunchRow {
    pub groups: [u32; 3],
    pub group_size: [u32; 3],
}

impl KernelRow {
    /// The number of groups and the size of a group, as in `64×2 of 32`, or a range of those.
    pub fn launch_sizes(&self) -> Option<String> {
        let text = |LaunchRow { groups, group_size }| {
            let sizes = |all: [u32; 3]| {
                let count = all
                    .iter()
                    .rposition(|&it| it != 1)
                    .map_or(1, |last| last + 1);
                all.map(|it| it.to_string())[..count].join("×")
            };
            format!("{} of {}", sizes(groups), sizes(group_size))
        };
        Some(match (self.smallest_launch?, self.largest_launch?) {
            (smallest, largest) if smallest == largest => text(largest),
            (smallest, largest) => format!("{} to {}", text(smallest), text(largest)),
        })
    }
}

/// A call of a driver, a runtime or MPI, over all processes.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRow {
    pub name: String,
    #[serde(flatten)]
    pub times: TimeStatistics,
    pub is_mpi: bool,
    /// The part of the time that lies inside other calls.
    pub nested_seconds: f64,
    /// The number of calls that returned an error.
    pub failed: u64,
    pub errors: Vec<CallErrors>,
}

/// How often a call returned one error.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct CallErrors {
    pub code: String,
    pub count: u64,
}

/// The time that a thread spent in three kinds of call. Of nested calls, the outermost counts.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostTime {
    pub mpi_seconds: f64,
    /// The time in calls that wait for a device.
    pub wait_seconds: f64,
    /// The time in calls that compile kernels.
    pub jit_seconds: f64,
}

impl HostTime {
    pub fn sum(&self) -> f64 {
        self.mpi_seconds + self.wait_seconds + self.jit_seconds
    }
}

/// Where the run's time went. The host's times add up to `seconds`, and the devices work meanwhile.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct TimeSpent {
    /// The length of the run, as far as it was recorded.
    pub seconds: f64,
    /// The host's times are means over so many processes, which ran at the same time.
    pub processes: usize,
    #[serde(flatten)]
    pub host_time: HostTime,
    pub other_seconds: f64,
    /// The times of kernels and copies are means over so many devices.
    pub devices: usize,
    pub kernel_seconds: f64,
    pub copy_seconds: f64,
}

impl TimeSpent {
    /// The host's times with their names.
    pub fn of_host(&self) -> [(&'static str, f64); 4] {
        let HostTime {
            mpi_seconds,
            wait_seconds,
            jit_seconds,
        } = self.host_time;
        [
            ("MPI", mpi_seconds),
            ("waits", wait_seconds),
            ("JIT", jit_seconds),
            ("other work", self.other_seconds),
        ]
    }

    pub fn of_device(&self) -> [(&'static str, f64); 2] {
        [
            ("kernels", self.kernel_seconds),
            ("copies", self.copy_seconds),
        ]
    }
}

/// The ranks that the others wait for in MPI.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct MpiWait {
    pub ranks: Vec<u32>,
    /// The call in which the others wait the longest.
    pub call: String,
    /// The mean time of the other ranks in that call.
    pub seconds: f64,
    /// The mean time of `ranks` in that call.
    pub own_seconds: f64,
}

/// A device on its host.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DevicePlace {
    pub host: String,
    /// The card's PCI address, or else the device's UUID.
    pub card: String,
    /// The tile's number, or `None` for a whole card.
    pub tile: Option<u32>,
    pub uuid: String,
}

impl std::fmt::Display for DevicePlace {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.tile
            .iter()
            .try_for_each(|tile| write!(f, "tile {tile} of "))?;
        write!(f, "card {} on {}", self.card, self.host)
    }
}

/// One process's use of one device.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct PlacementRow {
    /// An index into the summary's processes.
    pub process: usize,
    pub rank: Option<u32>,
    #[serde(flatten)]
    pub device: DevicePlace,
    pub operations: u64,
    /// The time during which the process's queues on the device were busy, summed over those.
    pub busy_seconds: f64,
    /// The most memory that the process has had allocated on the device, if that was recorded.
    pub peak_bytes: Option<u64>,
}

/// A device that ranks share while others of its host have no work.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct SharedDevice {
    #[serde(flatten)]
    pub device: DevicePlace,
    pub ranks: Vec<u32>,
    /// For how long several of those ranks were running.
    pub seconds: f64,
    pub empty_devices: usize,
}

/// What a device has used while it was sampled.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct EnergyRow {
    #[serde(flatten)]
    pub device: DevicePlace,
    pub seconds: f64,
    pub joules: f64,
    pub mean_watts: f64,
    pub mean_megahertz: Option<f64>,
}
