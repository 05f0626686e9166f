//! Notices kernels that are in each other's values. A tile has one set of counters, and a query
//! keeps only the commands of its own list away.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use level_zero_sys::*;

use super::Counters;

const NOTICE: &str = "kernels of several queues ran on one device at the same time, so the \
    hardware counters of each include some of the others' work; one queue keeps them apart";
const KEPT: usize = 1024;
/// In nanoseconds. Queries of one list may touch, to within a tick.
const SLACK: u64 = 1_000;

#[derive(Default)]
pub(super) struct Overlaps {
    /// The latest queries: the device, begin and end on its metric clock, and when it was read.
    recent: VecDeque<(ze_device_handle_t, u64, u64, Instant)>,
    is_known: bool,
}

impl Counters {
    pub(super) fn note_window(&self, device: ze_device_handle_t, (begin, length): (u64, u64)) {
        let mut overlaps = self.overlaps.lock();
        if overlaps.is_known {
            return;
        }
        let (end, now) = (begin.saturating_add(length), Instant::now());
        // What was read long before this one began may have the same times, a wrap earlier.
        let reach = Duration::from_nanos(length) + Duration::from_millis(100);
        let latest_first = overlaps.recent.iter().rev();
        let mut near = latest_first.take_while(|(.., read)| now - *read < reach);
        overlaps.is_known = near.any(|&(other_device, other_begin, other_end, _)| {
            other_device == device
                && end.min(other_end).saturating_sub(begin.max(other_begin)) > SLACK
        });
        if overlaps.is_known {
            self.notice(NOTICE);
        } else if overlaps.recent.len() == KEPT {
            overlaps.recent.pop_front();
        }
        overlaps.recent.push_back((device, begin, end, now));
    }
}
