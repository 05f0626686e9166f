//! Level Zero's metric API in the terms of zescore's counters, for both the measured process and
//! the `zescore` command.
//!
//! | Module | Job |
//! |---|---|
//! | `switch` | Switches metrics on before the driver starts, if it survives that |
//! | `api` | The calls |
//! | `group` | A device's groups, and their metrics as counters |
//! | `names` | The API's strings and UUIDs as text |
//! | `presets` | What the presets stand for |
//! | `report` | From raw data to numbers |
//! | `diagnosis` | From an error to its cause and remedy |

mod api;
pub mod diagnosis;
mod group;
mod names;
mod presets;
mod report;
pub mod switch;

pub use api::{Failure, MetricApi, loader};
pub use group::{DeviceMetrics, Group};
pub use names::{text, uuid};
pub use report::{Calculator, MetricReport};
