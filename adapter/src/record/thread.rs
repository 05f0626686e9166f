//! Host events: what is open on a thread, and which of that is recorded.

use std::sync::Arc;

use super::ring::Ring;
use super::tables::RegionKind;
use super::{Measurement, RegionRef};
use crate::clock::Timestamp;
use crate::communication::Communication;
use crate::definitions::{LocationId, MetricId, RegionId};
use crate::event::{Callsite, EventKind, Note, Number, Origin, Parameter};

/// A call that submits device work.
#[derive(Clone, Copy, Debug)]
pub struct Submission {
    pub origin: Origin,
    /// When the call began.
    pub time: Timestamp,
}

/// A region that is open on a thread: one frame of its stack.
#[derive(Clone, Copy)]
struct OpenRegion {
    region: RegionId,
    state: RegionState,
    /// The path that its children continue.
    path: PathPrefix,
    enclosing: Enclosing,
    /// The address of an instrumented function, or 0 for any other region.
    address: usize,
}

bitflags::bitflags! {
    /// The kinds of region that are among a frame and those around it.
    #[derive(Clone, Copy, Default)]
    struct Enclosing: u8 {
        /// A function of the measured program.
        const FUNCTION = 1;
        /// A runtime call in the state [`RegionState::Source`].
        const SOURCE = 1 << 1;
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
enum RegionState {
    Recorded,
    /// The region was entered while recording was off.
    Hidden,
    /// The region was entered at this time, and is recorded only if something inside it is.
    Deferred(Timestamp),
    /// The region is recorded, and is left together with the frame inside it.
    Caller,
    /// The region is a recorded runtime call. The work inside it gets this callsite and serial.
    Source(Option<Callsite>, u64),
}

/// The hash and the length of a call path so far.
#[derive(Clone, Copy, Default)]
struct PathPrefix {
    callsite: Callsite,
    depth: u32,
}

/// Records the events of one host thread. When it is dropped, it leaves all open regions.
pub struct ThreadRecorder {
    measurement: Arc<Measurement>,
    ring: Ring,
    frames: Vec<OpenRegion>,
    /// No frame before this index is deferred.
    settled: usize,
}

impl Measurement {
    /// Makes a location for the calling thread.
    pub fn thread(self: &Arc<Self>) -> ThreadRecorder {
        let mut threads = self.threads.lock();
        let location = threads.assign(|it| self.location(it));
        let ring = Ring::new(location, self.clock().timer, self.budget.grant());
        threads.running.push(ring.reader.clone());
        ThreadRecorder {
            measurement: self.clone(),
            ring,
            frames: Vec::with_capacity(32),
            settled: 0,
        }
    }
}

impl ThreadRecorder {
    pub fn location(&self) -> LocationId {
        self.ring.location.id
    }

    /// [Prefetches](super::spsc::Producer::prefetch) the memory for the next few events.
    #[inline]
    pub fn prefetch(&mut self) {
        self.ring.prefetch();
    }

    /// The time of the last event.
    #[inline]
    pub fn latest(&self) -> Timestamp {
        self.ring.location.last
    }

    /// Whether a runtime call is open, which stands for all that is submitted inside it.
    pub fn is_in_runtime_call(&self) -> bool {
        self.enclosing().contains(Enclosing::SOURCE)
    }

    /// Enters the functions that are on the stack, outermost first, unless they are open already or
    /// the program's functions are instrumented. They are left with the region that is entered next.
    pub fn enter_callers(&mut self, callers: &[RegionRef]) {
        if self.enclosing().contains(Enclosing::FUNCTION) {
            return;
        }
        // A function that has begun a region may have returned, and is then passed over.
        let mut open = self
            .frames
            .iter()
            .filter(|it| it.state == RegionState::Caller);
        let is_open = |caller: &&RegionRef| open.any(|it| it.region == caller.id);
        let known = callers.iter().take_while(is_open).count();
        for &caller in &callers[known..] {
            self.enter_as(caller, Note::None, RegionState::Caller);
        }
    }

    /// Has the innermost visit left by the id of `region`, though it was entered as another.
    pub fn leave_innermost_as(&mut self, region: RegionRef) {
        if let Some(frame) = self.frames.last_mut() {
            frame.region = region.id;
        }
    }

    /// Enters `region`, and gives the time of that.
    #[inline(always)]
    pub fn enter(&mut self, region: RegionRef, note: Note) -> Timestamp {
        self.enter_as(region, note, RegionState::Recorded)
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

    /// Enters a region that is recorded only if something inside it is.
    #[inline]
    pub fn enter_deferred(&mut self, region: RegionRef) {
        self.push(region, RegionState::Deferred(self.ring.now()));
    }

    /// Records the open regions that were [deferred](Self::enter_deferred).
    #[inline]
    pub fn confirm(&mut self) {
        if self.measurement.is_recording() {
            self.prepare();
        }
    }

    /// Enters a call that submits device work, or only numbers it if it has no `region`.
    ///
    /// Inside a [runtime call](Self::enter_runtime_call), the work is that call's.
    #[inline]
    pub fn enter_submitting(&mut self, region: Option<RegionRef>, callsite: bool) -> Submission {
        if self.is_in_runtime_call()
            && let Some(submission) = self.enter_for_runtime(region)
        {
            return submission;
        }
        let (serial, callsite) = self.number_submission(region, callsite);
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
    /// on this thread until it is [left](Self::leave_call), which may be none.
    ///
    /// For a call that is filtered, or whose class is off, call neither. The driver's calls then
    /// are the sources, as they are if recording is off. Of nested runtime calls the innermost
    /// counts. `callsite` is as for [`Self::enter_submitting`].
    #[inline]
    pub fn enter_runtime_call(&mut self, region: RegionRef, callsite: bool) {
        let (serial, callsite) = self.number_submission(Some(region), callsite);
        self.enter(region, Note::Submits { serial, callsite });
        if let Some(frame) = self.frames.last_mut()
            && frame.state == RegionState::Recorded
        {
            frame.state = RegionState::Source(callsite, serial);
            frame.enclosing |= Enclosing::SOURCE;
        }
    }

    /// Leaves the call `region`, with its callers and whatever is still open inside it.
    #[inline(always)]
    pub fn leave_call(&mut self, region: RegionRef, note: Note) {
        match self.frames.last() {
            Some(innermost) if innermost.region == region.id => self.leave(note),
            _ => _ = self.leave_region(region.id),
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
    #[inline]
    pub fn leave_region(&mut self, region: RegionId) -> bool {
        let Some(index) = self.frames.iter().rposition(|frame| frame.region == region) else {
            return false;
        };
        while self.frames.len() > index {
            self.pop(Note::None);
        }
        self.leave_callers();
        true
    }

    /// Gives the present visit of the innermost region a parameter.
    pub fn parameter(&mut self, parameter: Parameter) {
        self.record_inside(EventKind::Parameter(parameter));
    }

    /// Records a value of a metric in the innermost region.
    pub fn metric(&mut self, metric: MetricId, value: Number) {
        self.record_inside(EventKind::Metric(metric, value));
    }

    /// Records a message or a collective operation in the innermost region. The start of one gets the
    /// time of the last event, which is its call's Enter. Says whether recording is on.
    #[inline(always)]
    pub fn communicate(&mut self, record: Communication) -> bool {
        let is_recording = self.measurement.is_recording();
        if is_recording {
            if self.settled < self.frames.len() {
                self.record_deferred();
            }
            let time = match record {
                Communication::Send(_)
                | Communication::ReceivePosted(_)
                | Communication::CollectiveBegin(_) => self.latest(),
                _ => self.ring.now(),
            };
            (self.ring).record_at(time, EventKind::Communication(record), &self.measurement);
        }
        is_recording
    }

    /// Leaves `region` at the time of the last event, if it is the innermost and recorded. Says
    /// whether it was.
    #[inline(always)]
    pub fn leave_with_last_event(&mut self, region: RegionRef) -> bool {
        let is_it =
            |it: &mut OpenRegion| it.region == region.id && it.state == RegionState::Recorded;
        let is_left = self.frames.pop_if(is_it).is_some();
        if is_left {
            (self.ring).record_at(
                self.latest(),
                EventKind::Leave(Note::None),
                &self.measurement,
            );
            self.settled = self.settled.min(self.frames.len());
            self.leave_callers();
        }
        is_left
    }

    /// Notes that another tool has recorded `count` events for this thread so far.
    #[inline]
    pub fn set_position(&mut self, count: u64) {
        self.ring.position = count;
    }

    /// Gives the serial and the callsite of a submitting call.
    #[inline(always)]
    fn number_submission(
        &mut self,
        region: Option<RegionRef>,
        callsite: bool,
    ) -> (u64, Option<Callsite>) {
        let path = self.path().callsite;
        let callsite = callsite.then(|| region.map_or(path, |region| path.then(region.hash)));
        let serial = self.ring.location.submissions;
        self.ring.location.submissions += 1;
        (serial, callsite)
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
                RegionState::Source(callsite, serial) => Some(Origin {
                    thread,
                    serial,
                    callsite,
                }),
                _ => None,
            })?;
        let time = match region {
            Some(region) => self.enter(region, Note::None),
            None => self.ring.now().max(self.ring.location.last),
        };
        Some(Submission { origin, time })
    }

    #[inline(always)]
    fn enter_as(&mut self, region: RegionRef, note: Note, state: RegionState) -> Timestamp {
        if !self.measurement.is_recording() && region.kind != RegionKind::Pause {
            // A hidden caller would not be left with its call.
            if state != RegionState::Caller {
                self.push(region, RegionState::Hidden);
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
            if let RegionState::Deferred(time) = frame.state {
                frame.state = RegionState::Recorded;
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
    fn path(&self) -> PathPrefix {
        self.frames
            .last()
            .map_or_else(PathPrefix::default, |frame| frame.path)
    }

    #[inline]
    fn enclosing(&self) -> Enclosing {
        let innermost = self.frames.last();
        innermost.map_or_else(Enclosing::empty, |frame| frame.enclosing)
    }

    #[inline(always)]
    fn push(&mut self, region: RegionRef, state: RegionState) {
        let mut path = self.path();
        // Like the call tree, a path stops growing at the greatest depth.
        if state != RegionState::Hidden && path.depth < self.measurement.max_depth() {
            path.callsite = path.callsite.then(region.hash);
            path.depth += 1;
        }
        let mut enclosing = self.enclosing();
        if region.kind == RegionKind::Function {
            enclosing |= Enclosing::FUNCTION;
        }
        self.frames.push(OpenRegion {
            region: region.id,
            state,
            path,
            address: 0,
            enclosing,
        });
    }

    #[inline(always)]
    fn pop(&mut self, note: Note) {
        if let Some(OpenRegion {
            state: RegionState::Recorded | RegionState::Caller | RegionState::Source(..),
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
            .is_some_and(|frame| frame.state == RegionState::Caller)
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
