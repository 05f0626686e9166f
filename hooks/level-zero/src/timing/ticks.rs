//! What the timestamps in an event can be told to be, from their values alone.

use level_zero_sys::ze_kernel_timestamp_result_t;
use zescore_adapter::clock::DeviceTicks;

/// A start and an end.
pub type Ticks = (DeviceTicks, DeviceTicks);

/// The global times. The context's clock stands still while another process has the device.
pub fn ticks_of(timestamps: &ze_kernel_timestamp_result_t) -> Ticks {
    let global = timestamps.global;
    (
        DeviceTicks(global.kernelStart),
        DeviceTicks(global.kernelEnd),
    )
}

/// Whether these look like the constants that an event holds in place of times: 1 after a reset
/// and 2 after a signal from the host. A command that ends just as the counter wraps has such an
/// end too, but then its start is just before the wrap.
pub fn are_constants((DeviceTicks(start), DeviceTicks(end)): Ticks) -> bool {
    let is_before_wrap = start > 2 && (start << start.leading_zeros()).leading_ones() >= 6;
    end <= 2 && (start == end || (end == 1 && start > 2 && !is_before_wrap))
}

/// Of two times that are close together. A counter that has wrapped is far below.
pub fn is_later(DeviceTicks(this): DeviceTicks, DeviceTicks(that): DeviceTicks) -> bool {
    (this / 2..this).contains(&that)
}

/// Of two times that are less than half a wrap period apart.
pub fn follows(
    DeviceTicks(this): DeviceTicks,
    DeviceTicks(that): DeviceTicks,
    valid_bits: u32,
) -> bool {
    (this.wrapping_sub(that) << (64 - valid_bits.clamp(1, 64))).cast_signed() > 0
}

/// Whether a start or an end may be left over from the `earlier` command. Each tile writes times of
/// its own, and the driver merges whatever it finds.
pub fn is_torn((start, end): Ticks, (first, last): Ticks) -> bool {
    let is_inside = |DeviceTicks(time)| match first.0 <= last.0 || is_later(first, last) {
        true => (first.0..=last.0).contains(&time),
        false => first.0 <= time || time <= last.0,
    };
    (is_inside(start) && start != last) || is_inside(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_after_the_wrap_is_not_taken_for_an_earlier_one() {
        let later = |this, that| is_later(DeviceTicks(this), DeviceTicks(that));
        assert!(later(5001, 5000) && !later(5000, 5000) && !later(5000, 5001));
        assert!(!later(u64::from(u32::MAX) - 10, 20));
    }

    #[test]
    fn with_known_bits_a_time_follows_across_the_wrap() {
        let follows = |this, that| follows(DeviceTicks(this), DeviceTicks(that), 32);
        let last = u64::from(u32::MAX);
        assert!(follows(100, 10) && follows(20, last));
        assert!(!follows(10, 10) && !follows(10, 100) && !follows(last, 20));
    }

    #[test]
    fn times_from_within_the_earlier_span_are_torn() {
        let span = |(start, end)| (DeviceTicks(start), DeviceTicks(end));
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
    fn a_command_that_ends_at_the_wrap_is_not_taken_for_a_reset() {
        let constants = |start, end| are_constants((DeviceTicks(start), DeviceTicks(end)));
        assert!(constants(1, 1) && constants(2, 2) && constants(0x8765_4321, 1));
        for start in [u64::from(u32::MAX) - 900, (1 << 26) - 1, 0] {
            assert!(!constants(start, 1) && !constants(start, 2));
        }
    }
}
