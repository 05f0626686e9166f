//! NVIDIA's CUPTI, found at run time and safe to call. Both the measured process and the `zescore`
//! command use it.
//!
//! | Module | Job |
//! |---|---|
//! | `driver` | The CUDA driver, and what it says of devices and streams |
//! | `library`, `dynamic` | Finds and opens CUPTI |
//! | `functions` | What each function of the runtime and the driver is for |
//! | `callbacks` | What CUPTI tells its one subscriber |
//! | `activity` | Records of finished device work |
//! | `metrics` | The Profiler Host API: names, configurations and values |
//! | `catalog`, `presets` | Those names as a catalogue |
//! | `ranges` | The Range Profiler, around one kernel at a time |
//! | `sampling` | PM sampling |
//! | `nvml` | A device's energy, power and frequency |

/// Calls a function of CUPTI's, and gives a `Result<(), Failure>`. It needs an `unsafe` block.
macro_rules! call {
    ($cupti:expr, $name:ident($($argument:expr),*)) => {
        $cupti.check(stringify!($name), $cupti.functions.$name.map(|call| call($($argument),*)))
    };
}

/// Calls a function that takes one struct, with these fields set, and gives that struct back.
macro_rules! ask {
    ($cupti:expr, $name:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut parameters = $crate::library::parameters_of($cupti.functions.$name);
        $(parameters.$field = $value;)*
        call!($cupti, $name(&mut parameters)).map(|()| parameters)
    }};
}

mod activity;
mod callbacks;
mod catalog;
mod driver;
mod dynamic;
mod functions;
mod library;
mod metrics;
mod nvml;
mod presets;
mod ranges;
mod sampling;

pub use activity::{ActivityKind, ActivityRecord, BufferHandler, GraphNode};
pub use callbacks::{
    Call, Context, CuptiSubscriber, Notification, StreamHandle, StreamId, Subscription,
};
pub use catalog::{CounterDevice, catalog};
pub use driver::Driver;
pub use functions::{CudaApi, Function, Memory, Purpose};
pub use library::{Cupti, CuptiMissing, FILE, Failure};
pub use nvml::NvmlDevice;
pub use ranges::RangeProfiler;
pub use sampling::{PmSample, PmSampler};
