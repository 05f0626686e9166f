//! The releases of Intel's driver that the device can imitate, and the quirks in which they differ.

use level_zero_sys::*;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Release {
    /// The long-term release.
    V25_18,
    V25_27,
    V26_27,
}

impl Release {
    /// The newest API version whose entry points the release has.
    pub fn api(self) -> ze_api_version_t {
        match self {
            Self::V25_18 => ZE_API_VERSION_1_12,
            Self::V25_27 => ZE_API_VERSION_1_13,
            Self::V26_27 => ZE_API_VERSION_CURRENT,
        }
    }

    /// What `zeDriverGetApiVersion` gives if the entry points are those of `api`.
    pub fn reported_api(self, api: ze_api_version_t) -> ze_api_version_t {
        api.min(ZE_API_VERSION_1_0 + self.version().0)
    }

    /// The `driverVersion` among the driver's properties, which tells only the build.
    pub fn driver_version(self) -> u32 {
        0x0103_0000 + self.version().1
    }

    /// What `zeIntelGetDriverVersionString` gives. SYCL chooses its features by it.
    pub fn version_string(self) -> String {
        let (minor, build) = self.version();
        format!("1.{minor}.{build}")
    }

    /// The minor version and the build number of the release's library.
    fn version(self) -> (u32, u32) {
        match self {
            Self::V25_18 => (6, 33578),
            Self::V25_27 => (6, 34303),
            Self::V26_27 => (15, 39122),
        }
    }

    /// Whether `zeEventHostSynchronize` spins past its timeout on a pending counter-based event
    /// with timestamps.
    pub fn synchronize_spins(self) -> bool {
        self < Self::V26_27
    }

    /// Whether `zeEventQueryStatus` spins on a pending counter-based event with timestamps.
    /// `by_kernel` says whether a kernel is to signal it.
    pub fn status_spins(self, by_kernel: bool) -> bool {
        match self {
            Self::V25_18 => false,
            Self::V25_27 => true,
            Self::V26_27 => by_kernel,
        }
    }

    /// Whether a successful query of an event waits for commands that use ordinary host memory.
    pub fn query_waits_for_copies(self) -> bool {
        self < Self::V26_27
    }

    /// Whether an appended timestamp query takes each pointer for the start of its allocation.
    pub fn query_rounds_pointers_down(self) -> bool {
        self < Self::V26_27
    }

    /// Whether a barrier is skipped even behind a kernel that has not written the list's counter.
    pub fn skips_needed_barriers(self) -> bool {
        self < Self::V26_27
    }
}
