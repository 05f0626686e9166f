//! Host events: what is open on a thread, and which of that is recorded.

use std::sync::Arc;

use super::defined::Nature;
use super::ring::Ring;
use super::{Measurement, RegionRef};
use crate::clock::Timestamp;
use crate::definitions::{LocationId, MetricId, RegionId};
use crate::event::{Callsite, EventKind, Note, Number, Origin, Parameter};

/// A call that submits device work.
#[derive(Clone, Copy, Debug)]
pub struct Submission {
    pub origin: Origin,
    /// When the call began.
    pub time: Timestamp,
}

/// An open region.
#[derive(Clone, Copy)]
struct Frame {
    region: RegionId,
    state: State,
    /// The path that its children continue.
    path: Path,
    within: Within,
    /// That of an instrumented function, else 0.
    address: usize,
}

bitflags::bitflags! {
    /// What a frame, or one above it, is.
    #[derive(Clone, Copy, Default)]
    struct Within: u8 {
        /// A function of the program's.
        const FUNCTION = 1;
        /// A [`State::Source`].
        const SOURCE = 1 << 1;
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum State {
    Recorded,
    /// Entered while recording was off.
    Hidden,
    /// Entered at this time, and recorded only if something inside it is.
    Deferred(Timestamp),
    /// Recorded, and left together with the frame inside it.
    Caller,
    /// A recorded runtime call, with the serial and the callsite that the work inside it gets.
    Source(Option<Callsite>, u64),
}

#[derive(Clone, Copy, Default)]
struct Path {
    callsite: Callsite,
    depth: u32,
}

pub struct ThreadRecorder {
    measurement: Arc<Measurement>,
    ring: Ring,
    frames: Vec<Frame>,
    /// No frame before this index is deferred.
    settled: usize,
}

impl ThreadRecorder {
    pub(super) fn new(measurement: Arc<Measurement>, ring: Ring) -> Self {
        Self {
            measurement,
            ring,
            frames: Vec::with_capacity(32),
            settled: 0,
        }
    }

    pub fn location(&self) -> LocationId {
        self.ring.seat.location
    }

    /// [Prepares](super::spsc::Producer::prefetch) for the next few events.
    #[inline]
    pub fn prefetch(&mut self) {
        self.ring.prefetch();
    }

    /// The time of the last event.
    #[inline]
    pub fn latest(&self) -> Timestamp {
        self.ring.seat.last
    }

    /// Whether a submitting call needs no callers: a function of the program's is open, or a
    /// runtime call that has them already.
    #[inline]
    pub fn knows_call_path(&self) -> bool {
        !self.within().is_empty()
    }

    #[inline(always)]
    pub fn enter(&mut self, region: RegionRef, note: Note) -> Timestamp {
        self.enter_as(region, note, State::Recorded)
    }

    /// Enters the region of the function at `address`.
    #[inline(always)]
    pub fn enter_function(&mut self, region: RegionRef, address: usize) {
        self.enter(region, Note::None);
        if let Some(frame) = self.frames.last_mut() {
            frame.address = address;
        }
    }

    /// Leaves the function at `address` if that is the innermost open region, and says so. The
    /// caller is spared looking its region up.
    #[inline(always)]
    pub fn leave_function(&mut self, address: usize) -> bool {
        let is_innermost = self
            .frames
            .last()
            .is_some_and(|frame| frame.address == address);
        if is_innermost {
            self.pop(Note::None);
        }
        is_innermost
    }

    /// Enters a region of another tool's. It is recorded only if something inside it is.
    #[inline]
    pub fn enter_deferred(&mut self, region: RegionRef) {
        self.push(region, State::Deferred(self.ring.now()));
    }

    /// Enters a call that submits device work, or only numbers it if it has no `region`.
    ///
    /// `callers` are the functions on its stack, outermost first. They are left when it is.
    /// Inside a [runtime call](Self::enter_runtime_call), the work is that call's.
    #[inline]
    pub fn enter_submitting(
        &mut self,
        region: Option<RegionRef>,
        callers: &[RegionRef],
        callsite: bool,
    ) -> Submission {
        if self.within().contains(Within::SOURCE)
            && let Some(submission) = self.enter_for_runtime(region)
        {
            return submission;
        }
        let (serial, callsite) = self.number(region, callers, callsite);
        let time = match region {
            Some(region) => self.enter(region, Note::Submits { serial, callsite }),
            None => {
                // The work is attributed to the path so far, which therefore has to be there.
                if callsite.is_some() && self.measurement.is_recording() {
                    self.record_deferred();
                }
                self.leave_callers();
                self.ring.now()
            }
        };
        let thread = self.location();
        let origin = Origin {
            thread,
            serial,
            callsite,
        };
        Submission { origin, time }
    }

    /// Enters a call of a runtime above the driver. It is the source of all work that is submitted
    /// on this thread until it is [left](Self::leave_runtime_call), which may be none.
    ///
    /// For a call that is filtered, or whose class is off, call neither. The driver's calls then
    /// are the sources, as they are if recording is off. Of nested runtime calls the innermost
    /// counts. `callers` and `callsite` are as for [`Self::enter_submitting`].
    #[inline]
    pub fn enter_runtime_call(&mut self, region: RegionRef, callers: &[RegionRef], callsite: bool) {
        let (serial, callsite) = self.number(Some(region), callers, callsite);
        self.enter(region, Note::Submits { serial, callsite });
        if let Some(frame) = self.frames.last_mut()
            && frame.state == State::Recorded
        {
            frame.state = State::Source(callsite, serial);
            frame.within |= Within::SOURCE;
        }
    }

    /// Leaves that runtime call, with its callers and whatever is still open inside it.
    #[inline(always)]
    pub fn leave_runtime_call(&mut self, region: RegionRef) {
        match self.frames.last() {
            Some(innermost) if innermost.region == region.id => self.leave(Note::None),
            _ => self.leave_outer_call(region.id),
        }
    }

    #[cold]
    fn leave_outer_call(&mut self, region: RegionId) {
        if self.leave_region(region) {
            self.leave_callers();
        }
    }

    /// Leaves the innermost open region, if there is one.
    #[inline(always)]
    pub fn leave(&mut self, note: Note) {
        self.pop(note);
        self.leave_callers();
    }

    /// Leaves `region`, and all inside it that a `longjmp` or a missing end has left open.
    /// Says whether it was open.
    #[inline(always)]
    pub fn leave_region(&mut self, region: RegionId) -> bool {
        let Some(index) = self.frames.iter().rposition(|frame| frame.region == region) else {
            return false;
        };
        while self.frames.len() > index {
            self.pop(Note::None);
        }
        true
    }

    /// Gives the present visit of the innermost region a parameter.
    pub fn parameter(&mut self, parameter: Parameter) {
        self.record_inside(EventKind::Parameter(parameter));
    }

    pub fn metric(&mut self, metric: MetricId, value: Number) {
        self.record_inside(EventKind::Metric(metric, value));
    }

    /// Notes that another tool has recorded `count` events for this thread so far.
    #[inline]
    pub fn set_position(&mut self, count: u64) {
        self.ring.position = count;
    }

    /// Enters the callers of a submitting call, and gives its serial and its callsite.
    #[inline(always)]
    fn number(
        &mut self,
        region: Option<RegionRef>,
        callers: &[RegionRef],
        callsite: bool,
    ) -> (u64, Option<Callsite>) {
        for &caller in callers {
            self.enter_caller(caller);
        }
        let path = self.path().callsite;
        let callsite = callsite.then(|| region.map_or(path, |region| path.then(region.hash)));
        let serial = self.ring.seat.submissions;
        self.ring.seat.submissions += 1;
        (serial, callsite)
    }

    #[cold]
    fn enter_caller(&mut self, caller: RegionRef) {
        self.enter_as(caller, Note::None, State::Caller);
    }

    /// Enters a driver call that submits work for the innermost runtime call.
    #[inline(always)]
    fn enter_for_runtime(&mut self, region: Option<RegionRef>) -> Option<Submission> {
        let thread = self.location();
        let origin = self
            .frames
            .iter()
            .rev()
            .find_map(|frame| match frame.state {
                State::Source(callsite, serial) => Some(Origin {
                    thread,
                    serial,
                    callsite,
                }),
                _ => None,
            })?;
        let time = match region {
            Some(region) => self.enter(region, Note::None),
            None => self.ring.now().max(self.ring.seat.last),
        };
        Some(Submission { origin, time })
    }

    #[inline(always)]
    fn enter_as(&mut self, region: RegionRef, note: Note, state: State) -> Timestamp {
        if !self.measurement.is_recording() && region.nature != Nature::Pause {
            // A hidden caller would not be left with its call.
            if state != State::Caller {
                self.push(region, State::Hidden);
            }
            return self.ring.now();
        }
        self.prepare();
        self.push(region, state);
        self.settled = self.frames.len();
        self.ring
            .record(EventKind::Enter(region.id, note), &self.measurement)
    }

    fn record_inside(&mut self, kind: EventKind) {
        if self.measurement.is_recording() {
            self.prepare();
            self.ring.record(kind, &self.measurement);
        }
    }

    #[inline(always)]
    fn prepare(&mut self) {
        if self.settled < self.frames.len() {
            self.record_deferred();
        }
        self.ring.keep_headroom(&self.measurement);
    }

    #[inline(never)]
    fn record_deferred(&mut self) {
        for frame in &mut self.frames[self.settled..] {
            if let State::Deferred(time) = frame.state {
                frame.state = State::Recorded;
                self.ring.record_at(
                    time,
                    EventKind::Enter(frame.region, Note::None),
                    &self.measurement,
                );
            }
        }
        self.settled = self.frames.len();
    }

    #[inline]
    fn path(&self) -> Path {
        self.frames
            .last()
            .map_or_else(Path::default, |frame| frame.path)
    }

    #[inline]
    fn within(&self) -> Within {
        let innermost = self.frames.last();
        innermost.map_or_else(Within::empty, |frame| frame.within)
    }

    #[inline(always)]
    fn push(&mut self, region: RegionRef, state: State) {
        let mut path = self.path();
        // Like the call tree, a path stops growing at the greatest depth.
        if state != State::Hidden && path.depth < self.measurement.max_depth() {
            path.callsite = path.callsite.then(region.hash);
            path.depth += 1;
        }
        let mut within = self.within();
        if region.nature == Nature::Function {
            within |= Within::FUNCTION;
        }
        self.frames.push(Frame {
            region: region.id,
            state,
            path,
            address: 0,
            within,
        });
    }

    #[inline(always)]
    fn pop(&mut self, note: Note) {
        if let Some(Frame {
            state: State::Recorded | State::Caller | State::Source(..),
            ..
        }) = self.frames.pop()
        {
            self.ring.record(EventKind::Leave(note), &self.measurement);
        }
        self.settled = self.settled.min(self.frames.len());
    }

    #[inline(always)]
    fn leave_callers(&mut self) {
        while self
            .frames
            .last()
            .is_some_and(|frame| frame.state == State::Caller)
        {
            self.leave_caller();
        }
    }

    #[cold]
    fn leave_caller(&mut self) {
        self.pop(Note::None);
    }
}

impl Drop for ThreadRecorder {
    fn drop(&mut self) {
        while !self.frames.is_empty() {
            self.pop(Note::None);
        }
        self.ring.close(&self.measurement);
    }
}
