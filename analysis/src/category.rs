//! The categories into which every table, page and export sorts regions.

use serde::{Deserialize, Serialize};
use zescore_journal::definitions::Role;

/// What a region is to the reader of a report. The JSON has it under the key `kind`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// An instrumented function of the measured program.
    Function,
    /// A region that the program has named.
    Region,
    /// A function found on the stack, or a region of Score-P's. It is recorded only if it led to a
    /// call.
    Caller,
    /// A call of a driver, a runtime or MPI.
    Call,
    Kernel,
    Copy,
    /// Device work other than a kernel or a copy.
    Command,
    /// A region that the measurement itself adds.
    Measurement,
    /// The parent of device work whose call path is not known.
    #[serde(other)]
    Unknown,
}

impl Category {
    pub fn of(role: Role) -> Self {
        match role {
            Role::Function => Self::Function,
            Role::User(_) | Role::Range => Self::Region,
            Role::Caller | Role::Foreign => Self::Caller,
            Role::Call
            | Role::AllocateCall
            | Role::FreeCall
            | Role::CopyCall
            | Role::Communication(_)
            | Role::ForeignCall => Self::Call,
            Role::Kernel => Self::Kernel,
            Role::Copy => Self::Copy,
            Role::Fill | Role::Barrier | Role::Command | Role::Replay => Self::Command,
            Role::Program | Role::Overhead | Role::Pause => Self::Measurement,
        }
    }

    /// Gives the name that the JSON has for the category.
    pub fn name(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Region => "region",
            Self::Caller => "caller",
            Self::Call => "call",
            Self::Kernel => "kernel",
            Self::Copy => "copy",
            Self::Command => "command",
            Self::Measurement => "measurement",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_device_work(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Command)
    }
}
