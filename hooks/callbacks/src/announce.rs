//! Tells each subscriber of an object once, before any record names it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use zescore_client::{Cause, Domain};
use zescore_runtime::PerProcess;

use crate::listeners::{Listeners, listeners};
use crate::object::{Announcements, Object};
use crate::scope::Scope;
use crate::subject::Subject;

/// The objects that have been announced to a subscriber, and have not been destroyed.
fn live_objects() -> &'static Mutex<BTreeMap<u64, Arc<Object>>> {
    static ALL: PerProcess<Mutex<BTreeMap<u64, Arc<Object>>>> = PerProcess::new();
    ALL.get_or_init(Mutex::default)
}

impl Object {
    /// Announces the object to each subscriber that wants its kind and has not heard of it.
    pub fn announce(self: &Arc<Self>) {
        self.announce_parents();
        let (domain, _) = self.domains();
        let mut untold = listeners(domain);
        let mut announcements = self.announcements.lock();
        untold.retain(|it| {
            !announcements.is_destroyed && !announcements.subscribers.contains(&it.id)
        });
        self.note_told(&mut announcements, untold.iter().map(|it| it.id));
        self.deliver_without_call(domain, Cause::FOUND, untold);
    }

    pub(crate) fn announce_parents(&self) {
        self.parents.iter().for_each(Self::announce);
    }

    /// Notes that these subscribers are about to hear of the object's creation.
    pub(crate) fn note_announced_to(self: &Arc<Self>, subscribers: impl Iterator<Item = u64>) {
        self.note_told(&mut self.announcements.lock(), subscribers);
    }

    fn note_told(
        self: &Arc<Self>,
        announcements: &mut Announcements,
        ids: impl Iterator<Item = u64>,
    ) {
        announcements.subscribers.extend(ids);
        if !std::mem::replace(&mut announcements.is_listed, true) {
            live_objects().lock().insert(self.id, self.clone());
        }
    }

    pub(crate) fn is_destroyed(&self) -> bool {
        self.announcements.lock().is_destroyed
    }

    /// Marks the object as destroyed, and says whether it was alive until now.
    pub(crate) fn mark_destroyed(&self) -> bool {
        let mut announcements = self.announcements.lock();
        if std::mem::replace(&mut announcements.is_listed, true) {
            live_objects().lock().remove(&self.id);
        }
        !std::mem::replace(&mut announcements.is_destroyed, true)
    }

    fn deliver_without_call(self: &Arc<Self>, domain: Domain, cause: Cause, listeners: Listeners) {
        Scope::without_call(domain, Subject::Object(self.clone()), listeners, cause);
    }
}

/// Reports the chosen objects as destroyed, the newest first.
pub fn abandon(is_chosen: impl Fn(&Object) -> bool) {
    let objects = live_objects().lock();
    let chosen = objects.values().filter(|object| is_chosen(object));
    let chosen: Vec<_> = chosen.cloned().collect();
    drop(objects);
    for object in chosen.iter().rev() {
        let (_, domain) = object.domains();
        let listeners = listeners(domain);
        object.announce();
        if object.mark_destroyed() {
            object.deliver_without_call(domain, Cause::ABANDONED, listeners);
        }
    }
}
