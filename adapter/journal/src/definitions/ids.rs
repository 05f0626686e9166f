//! The ids of definitions.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Names a [`Region`](super::Region).
    RegionId;
    /// Names a [`Device`](super::Device).
    DeviceId;
    /// Names a [`Context`](super::Context).
    ContextId;
    /// Names a [`Queue`](super::Queue).
    QueueId;
    /// Names a [`Location`](super::Location). Location 0 is the process's master thread.
    LocationId;
    /// Names recorded work that can be replayed, such as a command list or a graph.
    GraphId;
    /// Names a string, such as the name or the value of a parameter.
    TextId;
    /// Names a [`Metric`](super::Metric).
    MetricId;
    /// Names a [`Counter`](super::Counter).
    CounterId;
    /// Names a [`Communicator`](super::Communicator).
    CommunicatorId;
}

impl CommunicatorId {
    /// A communicator that is not defined. Its records count in the profile, but are in no trace.
    pub const UNKNOWN: Self = Self(u32::MAX);
}

impl MetricId {
    /// The bytes that MPI calls have sent, and those that they have received. A call tree sums these
    /// like the program's metrics, but they need no definition.
    pub const TRANSFERRED: [Self; 2] = [Self(u32::MAX - 1), Self(u32::MAX)];

    pub fn is_predefined(self) -> bool {
        Self::TRANSFERRED.contains(&self)
    }
}
