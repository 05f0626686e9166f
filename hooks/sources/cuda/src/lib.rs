//! The CUDA source of events.
//!
//! ```text
//! callback ─ call's region          callback ─ launch ─ thread's desk ─┐
//!                                                                      ├─ ledger ─ stream's window
//! CUPTI's thread ─ buffer ─ records ───────────────────────────────────┘
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `attach` | Has the driver call us when it starts |
//! | `rivals` | Makes way for any other client of CUPTI |
//! | `calls` | The callbacks: a region for each call, and what else some calls mean to us |
//! | `desk` | What a thread has launched, and what it remembers of streams and kernels |
//! | `buffers` | The memory that CUPTI writes its records into |
//! | `ledger` | Matches records with launches, and accounts for both |
//! | `places` | Devices, contexts and their memory |
//! | `regions` | The names and classes of calls and device work |
//! | `counting`, `sampling` | Hardware counters for each kernel, and over time |
//! | `tool` | Holds all this for one process, polls it, and winds it down |
//!
//! Locks are taken in this order: calling, counting, sampling, ledger, buffers, desks, places, regions.
//! CUPTI is never flushed under the ledger's or the buffers'.

mod attach;
mod buffers;
mod calls;
mod counting;
mod desk;
mod ledger;
mod places;
mod plan;
mod regions;
mod rivals;
mod sampling;
mod tool;

pub use attach::{load, unload};
pub use rivals::{EXPORTS, observe_lookup};
