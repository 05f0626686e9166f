//! What programs and devices measure besides time.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    /// The bits of an `f64`.
    Real(u64),
}

impl Number {
    pub fn real(value: f64) -> Self {
        Self::Real(value.to_bits())
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Real(bits) => f64::from_bits(bits),
        }
    }

    /// The sum, as a number of this one's kind.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Signed(a), Self::Signed(b)) => Self::Signed(a.saturating_add(b)),
            (Self::Unsigned(a), Self::Unsigned(b)) => Self::Unsigned(a.saturating_add(b)),
            (Self::Signed(a), Self::Unsigned(b)) => Self::Signed(a.saturating_add_unsigned(b)),
            (Self::Unsigned(a), Self::Signed(b)) => Self::Unsigned(a.saturating_add_signed(b)),
            (Self::Signed(a), _) => Self::Signed(a.saturating_add(other.as_f64() as i64)),
            (Self::Unsigned(a), _) => Self::Unsigned(a.saturating_add(other.as_f64() as u64)),
            (Self::Real(_), _) => Self::real(self.as_f64() + other.as_f64()),
        }
    }
}

/// A quantity that the program reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    pub unit: String,
    /// The zero of the kind of number that all values of the metric are.
    pub zero: Number,
}

/// A hardware counter: a quantity that a device measures.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter {
    pub name: String,
    pub description: String,
    /// The unit, such as `bytes`, `ns`, `cycles` or `%`. It may be empty.
    pub unit: String,
    pub rule: Aggregation,
    pub meaning: Option<Meaning>,
}

/// How the values of several stretches of time combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    /// Each value is what has happened in its own stretch, and no running total.
    Sum,
    /// The values are averaged by time: percentages, rates and frequencies.
    Mean,
}

/// What a counter stands for on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meaning {
    /// The sum of the bytes read from the device's memory.
    BytesRead,
    /// The sum of the bytes written to the device's memory.
    BytesWritten,
    /// The mean of the percentage of time in which the device had work.
    Busy,
    /// The sum of the joules that the device has used.
    Energy,
    /// The mean of the device's clock rate, in MHz.
    Frequency,
}
