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
//! | `other_clients` | Makes way for any other client of CUPTI |
//! | `calls` | The callbacks: a region for each call, and what else some calls mean to us |
//! | `desk` | What a thread has launched, and what it remembers of streams and kernels |
//! | `buffers` | The memory that CUPTI writes its records into |
//! | `ledger` | Matches records with launches, and accounts for both |
//! | `contexts` | The definitions of devices and contexts |
//! | `regions` | The names and classes of calls and device work |
//! | `counting`, `sampling` | Hardware counters for each kernel, and over time |
//! | `client` | What those need of the process's use of CUPTI |
//! | `tool` | Holds all this for one process, polls it, and winds it down |
//!
//! Locks are taken in this order: calling, counting, sampling, ledger, buffers, desks, contexts, regions.
//! CUPTI is never flushed under the ledger's or the buffers'.

mod attach;
mod buffers;
mod calls;
mod client;
mod contexts;
mod counting;
mod desk;
mod ledger;
mod other_clients;
mod plan;
mod regions;
mod sampling;
mod tool;

use zescore_runtime::Source;

pub static SOURCE: Source = Source {
    load: attach::load,
    optional_exports: other_clients::EXPORTS,
    symbol_prefixes: &["cup"],
    observe_lookup: |_, name| {
        other_clients::observe_lookup(name);
        None
    },
    explain_gaps: attach::explain_gaps,
    ..Source::new(&zescore_cuda_setup::SETUP)
};
