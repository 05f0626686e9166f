//! What a measurement stores, and how it is encoded. The recorder writes these types, and the
//! analysis reads them. [`file`](mod@file) draws the format, and says how a type may change.
//!
//! | Module | Holds |
//! |---|---|
//! | [`definitions`] | What records refer to: regions, devices, queues, locations, metrics, counters |
//! | [`event`], [`counters`] | The records: host events, device spans, counters' values and samples |
//! | [`communication`] | The records of messages and collective operations |
//! | [`clock`] | Host timestamps, and what relates them to other clocks |
//! | [`call_tree`], [`profile`] | The records in summary, which is all that a run without a trace stores |
//! | [`accounting`] | How many operations were recorded, filtered and lost |
//! | [`settings`], [`scorep`] | The names of the variables and annotations that a reader acts on |
//! | [`file`](mod@file) | The journal's writer, reader and codec |
//! | [`write_ahead`] | The shared memory from which a killed process's last work is recovered |

pub mod accounting;
pub mod call_tree;
pub mod clock;
pub mod communication;
pub mod counters;
pub mod definitions;
pub mod event;
pub mod file;
pub mod profile;
pub mod region_totals;
pub mod scorep;
pub mod settings;
pub mod write_ahead;
