//! The metrics. Their names are Score-P's, as are the ids of the first six.

use zescore_adapter::call_tree::{Key, Values};
use zescore_adapter::definitions::Role;
use zescore_adapter::event::Direction::{self, *};

pub struct Metric {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub quantity: Quantity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantity {
    Visits,
    Time,
    MinTime,
    MaxTime,
    /// Bytes of the copies in these directions.
    Copied([Direction; 2]),
    /// Bytes of the regions with this role.
    Bytes(Role),
}

#[rustfmt::skip]
pub const METRICS: [Metric; 9] = [
    metric("visits", "Visits", Quantity::Visits,
        "Number of visits"),
    metric("time", "Time", Quantity::Time,
        "Time on a host thread or a device stream"),
    metric("min_time", "Minimum Inclusive Time", Quantity::MinTime,
        "Time of the shortest visit"),
    metric("max_time", "Maximum Inclusive Time", Quantity::MaxTime,
        "Time of the longest visit"),
    metric("bytes_put", "bytes_put", Quantity::Copied([DeviceToHost, HostToHost]),
        "Bytes copied to host memory"),
    metric("bytes_get", "bytes_get", Quantity::Copied([HostToDevice, DeviceToDevice]),
        "Bytes copied to device memory"),
    metric("bytes_filled", "bytes_filled", Quantity::Bytes(Role::Fill),
        "Bytes filled with a pattern"),
    metric("allocation_size", "ALLOCATION_SIZE", Quantity::Bytes(Role::AllocateCall),
        "Bytes asked for"),
    metric("deallocation_size", "DEALLOCATION_SIZE", Quantity::Bytes(Role::FreeCall),
        "Bytes given back"),
];

const fn metric(
    name: &'static str,
    title: &'static str,
    quantity: Quantity,
    description: &'static str,
) -> Metric {
    Metric {
        name,
        title,
        description,
        quantity,
    }
}

impl Quantity {
    /// Whether Cube takes a value to include those of the children.
    pub fn is_inclusive(self) -> bool {
        self == Self::Time
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::MinTime | Self::MaxTime)
    }

    /// Cube's names for the data type and the unit.
    pub fn type_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::Visits => ("UINT64", "occ"),
            Self::Time => ("DOUBLE", "sec"),
            Self::MinTime => ("MINDOUBLE", "sec"),
            Self::MaxTime => ("MAXDOUBLE", "sec"),
            Self::Copied(_) | Self::Bytes(_) => ("UINT64", "bytes"),
        }
    }

    /// The amount for one call path on one location. Times are timer ticks.
    pub fn amount(self, key: &Key, role: Role, values: &Values) -> u64 {
        match self {
            Self::Visits => values.visits,
            Self::Time => values.time,
            Self::MinTime => values.min_time,
            Self::MaxTime => values.max_time,
            Self::Copied(ways) if key.direction.is_some_and(|d| ways.contains(&d)) => values.bytes,
            Self::Bytes(wanted) if role == wanted => values.bytes,
            Self::Copied(_) | Self::Bytes(_) => 0,
        }
    }
}
