//! Programs on Intel's own drivers over the emulated card, held against the card's log.
//!
//! Each test runs on the packaged driver, and again on the LTS driver if `ZESCORE_TEST_LTS_DRIVER`
//! names its library. See `doc/internals/card.md`.

mod clocks;
mod doctor;
mod events;
mod extensions;
mod graphs;
mod lists;
mod polls;
mod resources;
mod sharing;
mod support;
mod sycl;
mod tiles;
mod undisturbed;
