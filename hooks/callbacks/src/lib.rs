//! The library's side of the callback API, which `include/zescore/callbacks.h` declares.
//!
//! A source of events asks [`is_wanted`] in each call, and only then tells a [`CallReport`] what
//! the call is about. No lock of a source's may be held meanwhile, for subscribers run inside. A
//! source that learns of device work only afterwards uses [`report_found`].
//!
//! Each module uses only those below it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `functions` | What subscribers call |
//! | `life` | Flushes, and ends all subscriptions at the exit |
//! | `report` | The `ENTER`s and `EXIT`s of one call |
//! | `outbox` | Completions and warnings, and the thread that delivers them |
//! | `announce`, `threads` | Tell subscribers of objects, and of our own threads |
//! | `scope` | Pairs an `ENTER` with its `EXIT` |
//! | `subject`, `object` | What a record is about, and its layout |
//! | `listeners` | The subscribers of this process |
//! | `subscribers` | When a subscriber's callback may run |

mod announce;
mod functions;
mod life;
mod listeners;
mod object;
mod outbox;
mod report;
mod scope;
mod subject;
mod subscribers;
mod threads;

pub use life::load;
pub use listeners::is_wanted;
pub use object::{Object, ObjectInfo};
pub use report::{CallReport, await_backlog, report_found, wants_operations};
pub use subject::{Dispatch, Operation, Wait};
