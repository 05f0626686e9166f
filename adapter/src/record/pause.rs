//! Switches recording on and off, for all threads.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Measurement;
use super::switch::Switch;
use crate::clock::Timestamp;
use crate::definitions::Definition;

/// Without a trace a journal must not grow with time, so it holds only this many switches. The last
/// of them turns recording on.
const MOST_PROFILED_SWITCHES: u64 = 4096;

impl Measurement {
    /// Switches recording on the program's behalf, and says whether it was on.
    pub fn set_recording(&self, recording: bool) -> bool {
        self.switch(self.clock().now(), |it| {
            it.is_paused_by_program = !recording
        })
    }

    /// Notes that the part of the run which the user has chosen began or ended some time `ago`.
    pub fn set_window(&self, is_inside: bool, ago: Duration) {
        let clock = self.clock();
        let time = Timestamp(clock.now().0.saturating_sub(clock.ticks(ago)));
        self.switch(time, |it| it.is_outside_window = !is_inside);
    }

    /// Switches recording off as of the process's start, until the program switches it on.
    pub fn start_paused(&self) {
        self.switch(Timestamp(0), |it| it.is_paused_by_program = true);
    }

    fn switch(&self, time: Timestamp, change: impl FnOnce(&mut Switch)) -> bool {
        let switch = &mut *self.switch.lock();
        change(switch);
        let is_on = !switch.is_paused_by_program && !switch.is_outside_window;
        let was_on = self.recording.swap(is_on, Relaxed);
        if is_on != was_on {
            switch.count += 1;
            switch.last = time.max(switch.last).max(self.clock().start.ticks);
            if self.tracing || switch.count <= MOST_PROFILED_SWITCHES {
                self.define(Definition::Recording(switch.last, is_on));
            } else if switch.count == MOST_PROFILED_SWITCHES + 1 {
                self.notice("there were too many pauses, so further ones count as idle time");
            }
        }
        was_on
    }
}
