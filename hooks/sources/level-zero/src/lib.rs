//! The Level Zero source of events.
//!
//! | Module | Job |
//! |---|---|
//! | `attach` | Puts a tracer on the loader's tracing layer, before the program's first call |
//! | `bypass` | Takes the calls that we do not need past that layer |
//! | `main_thread` | Keeps that tracer called while the process exits |
//! | `calls` | The callbacks: a region for each call, and what else some calls mean to us and to subscribers |
//! | `objects` | What we know of the program's devices, contexts, pools and kernels, and the objects that we create |
//! | `timing` | Gets each command's timestamps, from its append to its queue's timeline |
//! | `counters` | Reads hardware counters for each kernel, or over time |
//! | `metrics_user` | Notices that the program wants those counters for itself |
//! | `names`, `regions` | The calls by number, and their roles and classes |
//! | `driver` | The calls that we make ourselves |
//! | `validation` | What the loader's checkers ask of us |
//! | `state` | Holds all this for one process, polls it, and winds it down |

mod attach;
mod bypass;
mod calls;
mod counters;
mod driver;
mod main_thread;
mod metrics_user;
mod names;
mod objects;
mod regions;
mod state;
mod timing;
mod validation;

use zescore_runtime::Source;

pub static SOURCE: Source = Source {
    optional_exports: metrics_user::EXPORTS,
    symbol_prefixes: &["ze"],
    observe_lookup: attach::observe_lookup,
    report_all_calls: bypass::end_bypass,
    explain_gaps: attach::explain_gaps,
    ..Source::new(&zescore_level_zero_setup::SETUP)
};
