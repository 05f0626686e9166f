//! The write-ahead log: finished device work, and other records, that are not in the journal yet.
//!
//! It lies in memory that the process shares with the `zescore run` on its node. If the process
//! dies, that launcher adds them to the journal. Up to its tail, the log is an array of 64-bit words:
//!
//! ```text
//! log      version   has ended   chunks in use   ...   counts*   chunk*   tail
//! counts   submitted   filtered   ...                  for the process, and then for each queue
//! chunk    queue + 1, or 0 if it is free   entry*   0
//! entry    bytes + 256 * (ordinal + 1)   (start, ticks, `Operation`) in the postcard format
//! tail     frames   checkpoint   checkpoint            as in the journal
//! ```
//!
//! An entry gets its ordinal when its span is passed to the journal, and counts the spans that its
//! queue has passed before. So the journal lacks exactly those entries that have no ordinal, or one
//! that is not below its number of that queue's spans. The first word of an entry is written last.

mod memory;
mod queue;
mod tail;

pub use memory::Chunk;
pub use memory::{Log, SubmissionCount};
pub use queue::{EntryPosition, QueueLog, entries};
