//! The CUDA source of events.
//!
//! ```text
//! callback ─ call's region     callback ─ launch ─ launch queue ─┐
//!                                                                ├─ matcher ─ stream's window
//! CUPTI's thread ─ buffer ─ records ─────────────────────────────┘
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `attach` | Has the driver call us when it starts |
//! | `other_clients` | Hands CUPTI over to any other client |
//! | `calls` | The callbacks: a region for each call, and what else some calls mean to us |
//! | `handling` | What is done at the calls of each function |
//! | `threads` | What a thread has launched, and what it remembers of streams and kernels |
//! | `buffers` | The memory that CUPTI writes its records into |
//! | `matcher` | Matches records with launches, and accounts for both |
//! | `contexts` | The definitions of devices and contexts |
//! | `regions` | The names and classes of calls and device work |
//! | `kernel_counters`, `sampling` | Hardware counters for each kernel, and over time |
//! | `client` | The connection to CUPTI, which the state and the counters share |
//! | `state` | Holds all this for one process, polls it, and winds it down |
//!
//! Locks are taken in this order: calling, kernel counters, samplers, matcher, buffers, launch
//! queues, contexts, regions. CUPTI is never flushed under the lock of the matcher or of the
//! buffers.

mod attach;
mod buffers;
mod calls;
mod client;
mod contexts;
mod energy;
mod handling;
mod kernel_counters;
mod matcher;
mod other_clients;
mod regions;
mod sampling;
mod state;
mod threads;

use zescore_runtime::Source;

pub static SOURCE: Source = Source {
    load: attach::load,
    optional_exports: other_clients::EXPORTS,
    symbol_prefixes: &["cup"],
    observe_lookup: |_, name| {
        other_clients::observe_lookup(name);
        None
    },
    report_all_calls: attach::report_all_calls,
    explain_gaps: attach::explain_gaps,
    ..Source::new(&zescore_cuda_setup::SETUP)
};
