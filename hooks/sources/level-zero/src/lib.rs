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
//! | `rival` | Notices that the program wants those counters for itself |
//! | `regions` | The names, roles and classes of calls and device work |
//! | `driver` | The calls that we make ourselves |
//! | `validation` | What the loader's checkers ask of us |
//! | `tool` | Holds all this for one process, polls it, and winds it down |

mod attach;
mod bypass;
mod calls;
mod counters;
mod driver;
mod main_thread;
mod objects;
mod regions;
mod rival;
mod timing;
mod tool;
mod validation;

pub use attach::{dlsym_that_bypasses, load, observe_lookup, take_stock};
pub use bypass::end_bypass;
pub use rival::EXPORTS;
