//! Timestamps as an event holds them, and what their values alone tell.

use level_zero_sys::*;
use zescore_adapter::accounting::Loss;
use zescore_adapter::clock::{DeviceTicks, Timestamp};

use crate::driver::{self, Failure};

/// A start and an end.
pub type Ticks = (DeviceTicks, DeviceTicks);

/// The times of one command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub ticks: Ticks,
    /// When we found the command finished.
    pub seen: Timestamp,
    /// We have kept looking, so the command ended shortly before `seen`.
    pub is_prompt: bool,
}

impl Timing {
    pub fn new(ticks: Ticks, seen: Timestamp, is_prompt: bool) -> Self {
        Self {
            ticks,
            seen,
            is_prompt,
        }
    }
}

pub type Outcome = Result<Timing, Loss>;

/// What an event, or a copy of its timestamps, was found to hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventContent {
    NotSignalled,
    /// The event is signalled, but holds the driver's constants in place of times.
    NoTimes,
    Times(Ticks),
    Error(Loss),
}

/// What Intel's driver writes into each field of an event to reset it.
const CLEARED: u64 = 0xffff_ffff;
/// What Intel's driver writes into each field of an event that the host signals.
const SIGNALLED: u64 = 2;
/// An appended signal or reset writes its constant as 64 bits across both ends, so the global end
/// gets this.
const UPPER_HALF: u64 = 0;

/// The global times count. The context's clock stands still while another process has the device.
pub fn ticks_of(result: &ze_kernel_timestamp_result_t) -> Ticks {
    let global = result.global;
    (
        DeviceTicks(global.kernelStart),
        DeviceTicks(global.kernelEnd),
    )
}

/// Whether the global fields were written by a command, and not by a reset or a signal without times.
fn holds_times(result: &ze_kernel_timestamp_result_t) -> bool {
    match (result.global.kernelStart, result.global.kernelEnd) {
        (CLEARED, _) | (_, CLEARED | UPPER_HALF) | (SIGNALLED, SIGNALLED) => {
            context_confirms(result)
        }
        _ => true,
    }
}

/// Whether the context's fields hold times whose duration is the global one, within a factor of two.
///
/// The global counter passes each constant whenever it wraps. The context's clock has another origin, so
/// it does not pass one at that moment, whereas the driver writes its constants to the fields of both.
#[cold]
fn context_confirms(result: &ze_kernel_timestamp_result_t) -> bool {
    let duration = |data: ze_kernel_timestamp_data_t| {
        let used_bits = u64::MAX >> (data.kernelStart | data.kernelEnd | 1).leading_zeros();
        data.kernelEnd.wrapping_sub(data.kernelStart) & used_bits
    };
    let (global, context) = (duration(result.global), duration(result.context));
    let is_constant = |field| matches!(field, CLEARED | SIGNALLED | UPPER_HALF);
    !is_constant(result.context.kernelStart)
        && !is_constant(result.context.kernelEnd)
        && global.abs_diff(context) <= global.min(context)
}

impl EventContent {
    pub fn of(query: driver::Result<Option<ze_kernel_timestamp_result_t>>) -> Self {
        match query {
            Ok(None) => Self::NotSignalled,
            Ok(Some(result)) if holds_times(&result) => Self::Times(ticks_of(&result)),
            Ok(Some(_)) => Self::NoTimes,
            Err(Failure(_, ZE_RESULT_ERROR_DEVICE_LOST)) => Self::Error(Loss::DeviceLost),
            Err(_) => Self::Error(Loss::Untimed),
        }
    }

    pub fn is_signalled(self) -> bool {
        matches!(self, Self::NoTimes | Self::Times(_))
    }
}

/// Whether the times may be wrong because the counter has wrapped between two tiles' starts or ends.
///
/// The driver then takes the smaller number for the start, or the larger one for the end. No tile's
/// time is further from those than the `elapsed` ticks since the command's submission.
pub fn may_span_a_wrap((start, end): Ticks, valid_bits: u32, elapsed: u64) -> bool {
    let largest = u64::MAX >> (64 - valid_bits.clamp(1, 64));
    start.0 <= elapsed || largest.saturating_sub(end.0) <= elapsed
}

/// The span from the first start to the last end of the tiles' `parts`.
pub fn merge(parts: &[Ticks], valid_bits: u32) -> Option<Ticks> {
    let origin = parts.first()?.0.0;
    let shift = 64 - valid_bits.clamp(1, 64);
    let since = |from: u64, to: DeviceTicks| to.0.wrapping_sub(from) << shift;
    let starts = parts.iter().map(|part| part.0);
    let start = starts.min_by_key(|&start| since(origin, start).cast_signed())?;
    let end = parts
        .iter()
        .map(|part| part.1)
        .max_by_key(|&end| since(start.0, end))?;
    Some((start, end))
}

/// Whether a start or an end may be left over from the `earlier` command. Each tile writes times of
/// its own, and the driver merges whatever it finds.
pub fn is_torn((start, end): Ticks, (first, last): Ticks) -> bool {
    // A counter that has wrapped is far below.
    let is_reversed = (first.0 / 2..first.0).contains(&last.0);
    let is_inside = |DeviceTicks(time)| match first.0 <= last.0 || is_reversed {
        true => (first.0..=last.0).contains(&time),
        false => first.0 <= time || time <= last.0,
    };
    (is_inside(start) && start != last) || is_inside(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span((start, end): (u64, u64)) -> Ticks {
        (DeviceTicks(start), DeviceTicks(end))
    }

    #[test]
    fn times_from_within_the_earlier_span_are_torn() {
        let torn = |this, earlier| is_torn(span(this), span(earlier));
        assert!(torn((110, 400), (100, 200)) && torn((300, 150), (100, 200)));
        assert!(!torn((200, 400), (100, 200)) && !torn((20, 40), (100, 200)));
        let wrapping = (u64::from(u32::MAX) - 10, 20);
        assert!(torn((u32::MAX.into(), 50), wrapping) && torn((30, 15), wrapping));
        assert!(!torn((30, 50), wrapping));
        assert!(
            !torn((300, 400), (100, 99)),
            "a reversed span has no inside"
        );
    }

    #[test]
    fn the_parts_of_two_tiles_are_merged_across_the_wrap() {
        let (early, late) = (span((CLEARED - 50, 300)), span((20, 400)));
        for parts in [[early, late], [late, early]] {
            assert_eq!(merge(&parts, 32), Some((early.0, late.1)));
        }
    }

    #[test]
    fn a_wrap_is_suspected_only_within_the_time_since_the_submission() {
        let suspected = |ticks, elapsed| may_span_a_wrap(span(ticks), 32, elapsed);
        let (late_start, early_end) = ((9_000_000, 9_000_500), (CLEARED - 900, CLEARED - 500));
        assert!(suspected(late_start, 9_001_000) && !suspected(late_start, 1_000));
        assert!(suspected(early_end, 1_000) && !suspected(early_end, 450));
        assert!(!suspected((CLEARED - 5_000, 5_000), 1_000));
    }

    fn content(global: (u64, u64), context: (u64, u64)) -> EventContent {
        let [global, context] = [global, context].map(|(start, end)| ze_kernel_timestamp_data_t {
            kernelStart: start,
            kernelEnd: end,
        });
        EventContent::of(Ok(Some(ze_kernel_timestamp_result_t { global, context })))
    }

    #[test]
    fn the_drivers_constants_are_no_times() {
        for (global, context) in [
            ((CLEARED, CLEARED), (CLEARED, CLEARED)),
            ((2, 2), (2, 2)),
            // The command has begun, or the host has reset the event while the command ran.
            ((500, CLEARED), (90, CLEARED)),
            ((CLEARED, 500), (CLEARED, 90)),
            // A signal or a reset was appended.
            ((CLEARED, 0), (CLEARED, 2)),
            ((500, 0), (90, 2)),
            ((CLEARED - 500, 0), (CLEARED - 400, 2)),
            ((CLEARED - 500, 0), (CLEARED - 400, CLEARED)),
            // The device has one clock only.
            ((CLEARED - 500, 0), (CLEARED - 500, 0)),
            // The host's reset came between the device's writes of the two starts.
            ((CLEARED, 9_000_500), (7_000, 7_500)),
        ] {
            assert_eq!(
                content(global, context),
                EventContent::NoTimes,
                "{global:?}"
            );
        }
        let across_the_wrap = (CLEARED - 900, 2);
        assert_eq!(
            content(across_the_wrap, (0, 0)),
            EventContent::Times(span(across_the_wrap))
        );
    }

    #[test]
    fn a_time_may_equal_a_constant() {
        for (global, duration) in [
            ((CLEARED, 99), 100),
            ((CLEARED - 100, CLEARED), 100),
            ((CLEARED - 99, 0), 60),
            ((0xffff - 99, 0), 100),
            ((CLEARED - 97, 2), 100),
            ((CLEARED, CLEARED), 0),
            ((2, 2), 0),
        ] {
            let found = content(global, (7_000, 7_000 + duration));
            assert_eq!(found, EventContent::Times(span(global)));
        }
    }
}
