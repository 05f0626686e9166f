//! The library's side of the callback API, which `include/zescore/callbacks.h` declares.
//!
//! A source of events asks [`is_wanted`] in each call, and only then tells a [`Report`] what the
//! call is about. No lock of a source's may be held meanwhile, for subscribers run inside.
//!
//! | Module | Job |
//! |---|---|
//! | `functions` | What subscribers call |
//! | `subscribers` | Who is subscribed, and when a callback may run |
//! | `hub` | Holds all this for one process, and ends it when that exits |
//! | `report` | The `ENTER`s and `EXIT`s of one call |
//! | `subject` | What a record is about, and its layout |
//! | `object` | Devices, contexts, queues, modules and kernels, and who knows of them |
//! | `mail` | Completions and warnings, and the thread that delivers them |
//! | `threads` | Our own threads |

mod functions;
mod hub;
mod mail;
mod object;
mod report;
mod subject;
mod subscribers;
mod threads;

pub use hub::{Collector, Sources, is_wanted, load, serve_as_source};
pub use object::{Facts, Object};
pub use report::Report;
pub use subject::{Operation, Run, Wait};
