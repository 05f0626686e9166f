//! The settings that all property tests share.

use proptest::test_runner::{Config, RngSeed};

/// A test gets the same `cases` on every run, and leaves no files behind.
pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x2e5c_04e5),
        failure_persistence: None,
        ..Default::default()
    }
}
