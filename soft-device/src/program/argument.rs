//! The value that a program has set for a kernel's parameter.

use crate::ffi::Address;
use std::sync::Arc;

#[derive(Clone)]
pub enum Argument {
    Unset,
    /// A null value of some size: local memory for a parameter that points there, else zeros.
    Null(usize),
    Value(Arc<[u8]>),
}

impl Argument {
    pub fn read(value: Address, size: usize) -> Self {
        if value.is_null() {
            Self::Null(size)
        } else {
            Self::Value(value.to_vec(size).into())
        }
    }

    pub fn number(&self) -> u64 {
        let mut bytes = self.padded();
        u64::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
    }

    pub fn address(&self) -> Address {
        Address::from_argument(self.number())
    }

    /// The bytes, and then zeros without end.
    pub(super) fn padded(&self) -> impl Iterator<Item = u8> {
        let bytes: &[u8] = match self {
            Self::Value(bytes) => bytes,
            Self::Unset | Self::Null(_) => &[],
        };
        bytes.iter().copied().chain(std::iter::repeat(0))
    }
}
