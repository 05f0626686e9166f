//! What the user API does on the calling thread.

mod ids;
mod local;

use std::mem::discriminant;

use zescore_adapter::definitions::RegionId;
use zescore_adapter::event::{Note, Number, Parameter, ParameterValue};
use zescore_adapter::record::RegionRef;
use zescore_runtime::Session;

use crate::metric::UserMetric;
use crate::misuse::{Misuse, Result};
use crate::region::{RegionArguments, UserRegion};
use ids::Ids;
pub use local::{serve, serve_end};

pub struct UserThread {
    session: &'static Session,
    ids: Ids,
    /// The regions that the program has begun and not ended, except for filtered ones.
    open: Vec<OpenVisit>,
    /// This is set on the thread that has switched recording off.
    pause: Option<Pause>,
    /// The thread's destructors are running, and may end regions that its end has closed.
    is_ending: bool,
}

struct OpenVisit {
    region: UserRegion,
    /// The recorded region, or `None` once the recorder no longer has the visit open, through no
    /// fault of the program's.
    entered: Option<RegionId>,
}

struct Pause {
    region: RegionRef,
    /// How many visits lie outside the pause.
    depth: usize,
}

impl UserThread {
    fn new(session: &'static Session) -> Self {
        Self {
            session,
            ids: Ids::new(session),
            open: Vec::new(),
            pause: None,
            is_ending: false,
        }
    }

    /// Goes on in a forked child, which may still end the regions that its parent has begun.
    #[cold]
    fn move_to(&mut self, session: &'static Session) {
        self.mark_left(0);
        *self = Self {
            open: std::mem::take(&mut self.open),
            ..Self::new(session)
        };
    }

    /// Gives what [`UserRegion::named`] gives, from the thread's cache if it can.
    pub fn region_named(&mut self, arguments: RegionArguments) -> UserRegion {
        let region = self
            .ids
            .named(arguments.name, || Some(UserRegion::named(arguments)));
        region.expect("it has just been made")
    }

    pub fn begin(&mut self, region: UserRegion) {
        let known = self.ids.region(region);
        let Some(defined) = known.defined else {
            return;
        };
        known.visits += 1;
        let instance = ParameterValue::Signed(known.visits);
        let instance = region.is_dynamic().then(|| Parameter {
            name: self.ids.text(b"instance"),
            value: instance,
        });
        self.open.push(OpenVisit {
            region,
            entered: Some(defined.id),
        });
        zescore_runtime::functions::enter_call(self.session, Some(defined), |recorder, _| {
            recorder.enter(defined, Note::None);
            if let Some(instance) = instance {
                recorder.parameter(instance);
            }
        });
    }

    pub fn end_named<'a>(&mut self, name: &'a [u8]) -> Result<'a> {
        match self.ids.named(name, || UserRegion::find(name)) {
            Some(region) => self.end(region),
            None => Err(Misuse::NotOpen(name)),
        }
    }

    pub fn end(&mut self, region: UserRegion) -> Result<'static> {
        let not_open = Err(Misuse::NotOpen(region.name().as_bytes()));
        let is_same_region = |visit: &OpenVisit| visit.region.index == region.index;
        let Some(depth) = self.open.iter().rposition(is_same_region) else {
            let known = self.ids.region(region);
            let excused = known.defined.is_none() || known.was_cut_short || self.is_ending;
            return if excused { Ok(()) } else { not_open };
        };

        let mut result = Ok(());
        let inside = self.open.drain(depth + 1..);
        for inner in inside.filter(|visit| visit.entered.is_some()) {
            self.ids.region(inner.region).was_cut_short = true;
            let (outer, inner) = (region.name(), inner.region.name());
            result = Err(Misuse::Overlap { outer, inner });
        }
        let entered = self.open.pop().and_then(|visit| visit.entered);
        // An instrumented function takes the regions that it has begun with it when it returns.
        if entered.is_some_and(|id| !self.leave(id)) {
            result = result.and(not_open);
        }
        // A pause that began inside the region goes on outside it.
        if let Some(pause) = self.pause.take_if(|pause| pause.depth > depth) {
            self.leave(pause.region.id);
            self.begin_pause(pause.region);
        }
        result
    }

    pub fn parameter(&mut self, name: &[u8], value: ParameterValue) {
        let name = self.ids.text(name);
        let parameter = Parameter { name, value };
        self.session
            .on_thread(|recorder| recorder.parameter(parameter));
    }

    pub fn text_parameter(&mut self, name: &[u8], value: &[u8]) {
        if self.is_recording() {
            let value = ParameterValue::Text(self.ids.text(value));
            self.parameter(name, value);
        }
    }

    pub fn metric(&mut self, handle: u64, value: Number) -> Result<'static> {
        let metric = UserMetric::of_handle(handle).ok_or(Misuse::UnsetMetric)?;
        let (id, zero) = (self.ids.metric(metric), metric.key.zero);
        let fits = discriminant(&zero) == discriminant(&value);
        let value = if fits { value } else { zero.plus(value) };
        self.session
            .on_thread(|recorder| recorder.metric(id, value));
        fits.then_some(())
            .ok_or(Misuse::WrongType(&metric.key.name))
    }

    pub fn is_recording(&self) -> bool {
        self.session.measurement.is_recording()
    }

    pub fn set_recording(&mut self, recording: bool) {
        let was_recording = self.session.measurement.set_recording(recording);
        if was_recording && !recording && self.pause.is_none() {
            let region = self.ids.pause();
            self.begin_pause(region);
        }
        self.end_pause_if_over();
    }

    fn begin_pause(&mut self, region: RegionRef) {
        self.session
            .on_thread(|recorder| recorder.enter(region, Note::None));
        let depth = self.open.len();
        self.pause = Some(Pause { region, depth });
    }

    /// Ends this thread's pause if recording is on. Any thread may have switched recording on
    /// again, but only this one can note it here.
    #[inline]
    fn end_pause_if_over(&mut self) {
        let measurement = &self.session.measurement;
        if let Some(pause) = self.pause.take_if(|_| measurement.is_recording())
            && self.leave(pause.region.id)
        {
            self.mark_left(pause.depth);
        }
    }

    /// Notes that the recorder has left the visits from this depth on.
    fn mark_left(&mut self, depth: usize) {
        for visit in &mut self.open[depth..] {
            visit.entered = None;
        }
    }

    fn leave(&self, region: RegionId) -> bool {
        self.session
            .on_thread(|recorder| recorder.leave_region(region))
    }
}
