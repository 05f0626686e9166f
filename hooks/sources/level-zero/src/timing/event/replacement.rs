//! Puts another event in the place of one of the program's, where the timestamps that we have added
//! would do harm. The driver gets the replacement in every call from then on.

use std::sync::{Arc, OnceLock};

use level_zero_sys::ze_event_handle_t;
use parking_lot::Mutex;
use zescore_adapter::cache::prefetch_shared;

use super::{Conversion, Event, Signaller, State};
use crate::objects::{Context, EventKind, PlainEvent, Timestamps};

impl Event {
    /// The event that the driver is to get when the program names this one.
    pub fn resolve(self: &Arc<Self>) -> Arc<Self> {
        // Most callers go on to use the event and its timestamps, which are seldom cached by now.
        prefetch_shared(self);
        self.timestamps.iter().for_each(prefetch_shared);
        (self.replacement.get()).map_or_else(|| self.clone(), Self::resolve)
    }

    /// Gives the event that the driver is to get for a command that ends this one's conversion.
    ///
    /// A converted event with timestamps is signalled in storage of its own, which the driver then
    /// drops, and the signal with it. If we have added the timestamps, that must not happen. So the
    /// substitute, which has the same signal, replaces the event.
    pub fn resolve_for_ordinary_use(self: &Arc<Self>) -> Arc<Self> {
        let mut state = self.state.lock();
        if let Some(substitute) = state.substitute_for_waits(self.kind) {
            let (old, new) = (self.handle, substitute.handle);
            log::debug!("The converted event {old:?} is replaced by {new:?} from now on.");
            let state = State {
                conversion: Conversion::Impossible,
                substitute: None,
                was_borrowed: true,
                ..std::mem::take(&mut *state)
            };
            _ = self.replacement.set(Arc::new(Self {
                handle: substitute.handle,
                kind: self.kind,
                pool: self.pool.clone(),
                timestamps: Some(substitute),
                replacement: OnceLock::new(),
                state: Mutex::new(state),
            }));
        }
        self.resolve()
    }

    /// Takes back the timestamps that we have added. With them the driver gives no device address,
    /// and a signal that we do not see could convert the event. Gives the replacement, unless
    /// something still uses this event.
    pub fn replace_by_plain_event(&self, context: &Context) -> Option<ze_event_handle_t> {
        let is_queried = self.timestamps().is_some_and(|it| it.is_queried());
        let is_added = self.kind.timestamps == Timestamps::Added;
        let mut state = (self.state.lock().of_replacement()).filter(|_| is_added && !is_queried)?;
        let is_signalled = !matches!(state.signal, Signaller::Nobody);
        let plain_event = PlainEvent::create(context.handle, is_signalled).ok()?;
        let (old, handle) = (self.handle, plain_event.handle);
        if state.conversion == Conversion::Impossible
            && let Some(device_context) = context.device_contexts().first()
        {
            let _ = device_context.resources.keep_ordinary(&[handle]);
        }
        log::debug!("The event {old:?} is replaced by {handle:?}, which has no timestamps.");
        state.plain_event = Some(plain_event);
        let kind = EventKind {
            timestamps: Timestamps::None,
            readable: false,
            ..self.kind
        };
        let replacement = Self::new(handle, kind, self.pool.clone());
        *replacement.state.lock() = state;
        Some(self.replacement.get_or_init(|| replacement).handle)
    }
}

impl State {
    /// The state in which another ordinary event can take over, once no command uses this one.
    fn of_replacement(&self) -> Option<Self> {
        let is_in_use =
            self.is_recorded || self.open_wait.is_some() || !self.signals.are_finished();
        (!is_in_use).then(|| Self {
            conversion: match self.conversion {
                Conversion::Done => Conversion::Possible,
                other => other,
            },
            signal: self.signal.clone(),
            possible_signals: self.possible_signals,
            ..Self::default()
        })
    }
}
