//! The `ENTER`s and `EXIT`s of one call. They nest: what is entered first is left last.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use smallvec::SmallVec;
use zescore_adapter::clock::Timestamp;
use zescore_adapter::record::CompletionToken;
use zescore_client::{Call, Cause, CommandList, Domain, ListKind};

use crate::announce;
use crate::listeners::{bit, is_any_wanted, listeners};
use crate::object::{Object, ObjectInfo};
use crate::outbox::Outbox;
use crate::scope::Scope;
use crate::subject::{Dispatch, Operation, Subject, Wait};

/// A call of the program's, from its prologue to its epilogue.
///
/// Each method chooses the listeners before it announces the objects that its record names. So a
/// subscriber that another thread is enabling cannot get the record without them.
pub struct CallReport {
    call: Call<'static>,
    scopes: SmallVec<[Scope; 3]>,
    tokens: SmallVec<[CompletionToken; 1]>,
    destroyed: Option<Arc<Object>>,
}

impl CallReport {
    pub fn begin(name: &'static CStr, arguments: *const c_void) -> Self {
        let mut report = Self {
            call: Call {
                cause: Cause::CALL,
                result: 0,
                name: name.into(),
                arguments,
            },
            scopes: SmallVec::new(),
            tokens: SmallVec::new(),
            destroyed: None,
        };
        report.enter(Domain::DRIVER_CALL, Subject::Call, || ());
        report
    }

    /// Reports that the call is to create an object, whose own handle is still 0 in `info`.
    pub fn creates(&mut self, info: ObjectInfo, parents: Vec<Arc<Object>>) {
        let draft = Object::draft(info, parents);
        let subject = Subject::Object(draft.clone());
        self.enter(draft.domains().0, subject, || draft.announce_parents());
    }

    /// Notes that the call has created `object`, which replaces the draft.
    pub fn has_created(&mut self, object: &Arc<Object>) {
        if !crate::is_wanted() {
            return;
        }
        object.announce_parents();
        let is_creation = |scope: &&mut Scope| scope.domain == object.domains().0;
        match self.scopes.iter_mut().find(is_creation) {
            Some(scope) => {
                object.note_announced_to(scope.listeners.iter().map(|(listener, _)| listener.id));
                scope.subject = Subject::Object(object.clone());
            }
            None => object.note_announced_to(std::iter::empty()),
        }
    }

    pub fn destroys(&mut self, object: &Arc<Object>) {
        if let ObjectInfo::Context(_) = object.info {
            announce::abandon(|other| other.descends_from(object));
        }
        if !object.is_destroyed() {
            let subject = Subject::Object(object.clone());
            self.enter(object.domains().1, subject, || object.announce());
            self.destroyed = Some(object.clone());
        }
    }

    /// Reports that the call appends `operation`. `queue` is the list's object, if the list is an
    /// immediate one.
    pub fn appends(
        &mut self,
        operation: &Operation,
        list: CommandList,
        kind: ListKind,
        queue: Option<&Arc<Object>>,
    ) {
        let subject = Subject::Append(operation.clone(), list, kind);
        self.enter(Domain::OPERATION_APPENDED, subject, || {
            (queue.into_iter().chain(&operation.kernel)).for_each(Object::announce)
        });
    }

    /// Reports that the call dispatches an operation. Gives a token if a subscriber wants to hear
    /// how the run ends.
    pub fn dispatches(&mut self, dispatch: Dispatch) -> Option<CompletionToken> {
        let (token, outbox) = (CompletionToken::fresh(), Outbox::get());
        let announce = || {
            let objects = [&dispatch.queue]
                .into_iter()
                .chain(&dispatch.operation.kernel);
            objects.for_each(Object::announce)
        };
        let listeners = listeners(Domain::OPERATION_COMPLETED);
        let is_followed = !listeners.is_empty();
        if is_followed {
            announce();
            outbox.expect(token, dispatch.clone(), listeners);
            self.tokens.push(token);
        }
        let subject = Subject::Dispatch(dispatch.clone(), token.number(), None);
        self.enter(Domain::OPERATION_DISPATCHED, subject, announce);
        is_followed.then_some(token)
    }

    /// Reports that the call waits. `object` is what it waits for, if that is a queue or a device.
    pub fn waits(&mut self, wait: Wait, object: Option<Arc<Object>>) {
        self.enter(Domain::HOST_SYNCHRONIZED, Subject::Wait(wait), || {
            object.iter().for_each(Object::announce)
        });
    }

    pub fn end(mut self, result: u32) {
        self.call.result = result;
        if let Some(object) = self.destroyed.filter(|_| result == 0) {
            object.mark_destroyed();
        }
        // Dispatches do not nest in each other. They are entered last, and are left in the same
        // order.
        let is_dispatch = |scope: &Scope| scope.domain == Domain::OPERATION_DISPATCHED;
        let first = self.scopes.partition_point(|scope| !is_dispatch(scope));
        self.scopes[..first].reverse();
        self.scopes.rotate_left(first);
        for scope in self.scopes {
            scope.exit(self.call);
        }
        if !self.tokens.is_empty() {
            Outbox::get().confirm(&self.tokens, result == 0);
        }
    }

    fn enter(&mut self, domain: Domain, subject: Subject, announce: impl FnOnce()) {
        let listeners = listeners(domain);
        if !listeners.is_empty() {
            announce();
            let scope = Scope::enter(domain, subject, listeners, self.call);
            self.scopes.push(scope);
        }
    }
}

/// The domains whose subscribers hear of [`report_found`].
pub(crate) const FOUND: u32 = bit(Domain::QUEUE_CREATED)
    | bit(Domain::OPERATION_DISPATCHED)
    | bit(Domain::OPERATION_COMPLETED);

/// Whether anybody would hear of [`report_found`].
pub fn wants_operations() -> bool {
    is_any_wanted(FOUND)
}

/// Waits for subscribers that are far behind. A source that uses [`report_found`] calls this in each
/// call that submits work.
pub fn await_backlog() {
    Outbox::get().await_backlog();
}

/// Reports a dispatch for a source that learns what an operation is only when it has finished. No
/// subscriber runs inside this, so the source may hold its locks.
pub fn report_found(dispatch: Dispatch, submitted: Timestamp) -> CompletionToken {
    let token = CompletionToken::fresh();
    Outbox::get().post_found(
        token,
        (dispatch, submitted),
        listeners(Domain::OPERATION_COMPLETED),
    );
    token
}
