//! Aligns the clocks of a job's hosts over the program's own MPI.
//!
//! | Module | Job |
//! |---|---|
//! | `rank` | What a rank does before and after `MPI_Init`, and in `MPI_Finalize` |
//! | `tree` | Who measures whose clock |
//! | `exchange`, `estimate` | The messages of a measurement, and what their times say |
//! | `channel` | Our own communicator |

mod channel;
mod estimate;
mod exchange;
mod rank;
mod tree;

pub use rank::Starting;
