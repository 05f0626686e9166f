//! Why a launch has no values.

use zescore_level_zero_metrics::Failure;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissingReason {
    Failed(Failure),
    /// The driver says that the report is not to be used.
    InvalidReport,
    Unfinished,
    TooManyQueries,
    /// Nothing may be appended next to the launch.
    NoRoom,
    /// A query would hold commands back that the program may be waiting for.
    WouldBlock,
    Overwritten,
    /// The allocator has been stopped, and the user has been told why.
    Stopped,
}

impl MissingReason {
    /// The message for the user.
    pub fn explain(self, launches: u64) -> Option<String> {
        const ALONE: &str =
            "see that nothing else reads the device's counters, and run `zescore doctor`";
        const SAMPLE: &str = "--sample-counters has no such limit";
        let (cause, remedy) = match self {
            Self::Failed(failure) => (&*format!("the query failed ({failure})"), ALONE),
            Self::InvalidReport => ("the query failed (the driver has lost its report)", ALONE),
            Self::Unfinished => (
                "the query had not ended in time",
                "wait for all queues before destroying their context or exiting",
            ),
            Self::TooManyQueries => (
                "too many were unfinished or recorded in lists at once",
                "leave some kernels out with a filter",
            ),
            Self::NoRoom => (
                "a mutable command or a captured event left no room for a query",
                SAMPLE,
            ),
            Self::WouldBlock => (
                "a query could have blocked an engine on which a command was waiting",
                SAMPLE,
            ),
            Self::Overwritten => (
                "a list or graph ran again before its queries could be read",
                SAMPLE,
            ),
            Self::Stopped => return None,
        };
        let subject = match launches {
            1 => "1 kernel launch has".to_owned(),
            _ => format!("{launches} kernel launches have"),
        };
        Some(format!("{subject} no hardware counters: {cause}; {remedy}"))
    }
}
