//! Of all processes that use a device, one samples its counters. When it ends, another takes over.

use std::path::Path;
use std::time::{Duration, Instant};

use zescore_experiment::{SamplingClaim, claim_sampling};

/// One process's attempts to become a device's sampler.
pub struct SamplerElection {
    since: Instant,
    next_attempt: Instant,
    has_lost: bool,
}

impl Default for SamplerElection {
    fn default() -> Self {
        let now = Instant::now();
        Self {
            since: now,
            next_attempt: now,
            has_lost: false,
        }
    }
}

impl SamplerElection {
    /// The pause between two attempts grows within these limits, since each reads a shared file
    /// system.
    const PAUSE: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

    /// Makes an attempt, if one is due.
    pub fn try_to_win(&mut self, journal_folder: &Path, uuid: &str) -> Option<SamplingClaim> {
        (self.next_attempt <= Instant::now()).then_some(())?;
        let claim = claim_sampling(journal_folder, uuid);
        if claim.is_none() {
            let pause = (self.since.elapsed() / 4).clamp(Self::PAUSE.0, Self::PAUSE.1);
            (self.next_attempt, self.has_lost) = (Instant::now() + pause, true);
        }
        claim
    }

    /// Whether another sampler has come before, so that samples are missing between its last one
    /// and our first.
    pub fn is_takeover(&self) -> bool {
        self.has_lost
    }

    /// Makes the next attempt due at once.
    pub fn retry_now(&mut self) {
        self.next_attempt = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loser_takes_over_when_the_winner_stops() {
        let folder = tempfile::tempdir().unwrap();
        let (mut first, mut second) = <(SamplerElection, SamplerElection)>::default();
        let claim = first.try_to_win(folder.path(), "device").unwrap();
        assert!(second.try_to_win(folder.path(), "device").is_none());
        drop(claim);
        second.retry_now();
        assert!(second.try_to_win(folder.path(), "device").is_some());
        assert!(second.is_takeover() && !first.is_takeover());
    }
}
