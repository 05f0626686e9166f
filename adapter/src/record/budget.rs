//! Shares `SCOREP_TOTAL_MEMORY` among buffers whose number is not known in advance.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) struct Budget {
    total: usize,
    granted: Arc<AtomicUsize>,
}

/// Memory that goes back to its [`Budget`] when dropped.
pub(super) struct Grant {
    bytes: usize,
    granted: Arc<AtomicUsize>,
}

impl Budget {
    /// Even an exhausted budget grants this much, for a measurement must go on.
    const LEAST: usize = 1 << 10;
    /// No grant is larger than this, since a larger buffer would not fit the processor's cache.
    const MOST: usize = 1 << 20;

    pub fn new(total: u64) -> Self {
        Self {
            total: usize::try_from(total).unwrap_or(usize::MAX),
            granted: Arc::default(),
        }
    }

    /// Grants a 32nd of what is left, so that there is something for whoever asks next.
    pub fn grant(&self) -> Grant {
        let left = self.total.saturating_sub(self.granted.load(Relaxed));
        let bytes = (left / 32).clamp(Self::LEAST, Self::MOST);
        self.granted.fetch_add(bytes, Relaxed);
        Grant {
            bytes,
            granted: self.granted.clone(),
        }
    }
}

impl Grant {
    /// How many `T` fit.
    pub fn count<T>(&self) -> usize {
        self.bytes / size_of::<T>()
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.granted.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_stay_within_the_total_and_come_back() {
        let budget = Budget::new(16 << 20);
        let first = budget.grant().bytes;
        let grants: Vec<_> = (0..200).map(|_| budget.grant()).collect();
        assert!(grants.iter().map(|grant| grant.bytes).sum::<usize>() <= 16 << 20);
        drop(grants);
        assert_eq!(budget.grant().bytes, first);
    }
}
