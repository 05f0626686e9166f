//! The `ENTER`s and `EXIT`s of one call. They nest: what is entered first is left last.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use smallvec::SmallVec;
use zescore_adapter::record::CompletionToken;
use zescore_client::{Call, Cause, CommandList, Domain, ListKind, Phase, Text};

use crate::hub::{Hub, Listeners, Subscriber};
use crate::object::{Facts, Object};
use crate::subject::{Delivery, Operation, Run, Subject, Wait};

pub(crate) struct Occasion(Call<'static>);

impl Occasion {
    pub fn without_call(cause: Cause) -> Self {
        Self(Call {
            cause,
            result: 0,
            name: Text::default(),
            arguments: std::ptr::null(),
        })
    }
}

/// An `ENTER` that has been delivered. Just those who got it get its `EXIT`.
pub(crate) struct Scope {
    domain: Domain,
    subject: Subject,
    listeners: SmallVec<[(Subscriber, u64); 2]>,
}

impl Scope {
    pub fn enter(domain: Domain, subject: Subject, to: Listeners, occasion: &Occasion) -> Self {
        let mut scope = Self {
            domain,
            subject,
            listeners: to.into_iter().map(|listener| (listener, 0)).collect(),
        };
        scope.deliver(Phase::ENTER, occasion);
        scope
    }

    pub fn exit(mut self, occasion: &Occasion) {
        self.listeners.reverse();
        self.deliver(Phase::EXIT, occasion);
    }

    fn deliver(&mut self, phase: Phase, occasion: &Occasion) {
        for (to, slot) in &mut self.listeners {
            self.subject.deliver(Delivery {
                to,
                slot,
                domain: self.domain,
                phase,
                call: occasion.0,
            });
        }
    }
}

/// A call of the program's, from its prologue to its epilogue.
///
/// Each method settles who listens before it introduces the objects that its record names. So a
/// subscriber that another thread is enabling cannot get the record without them.
pub struct Report {
    hub: &'static Hub,
    occasion: Occasion,
    scopes: SmallVec<[Scope; 3]>,
    tokens: SmallVec<[CompletionToken; 1]>,
    doomed: Option<Arc<Object>>,
}

impl Report {
    pub fn begin(name: &'static CStr, arguments: *const c_void) -> Self {
        let mut report = Self {
            hub: Hub::get(),
            occasion: Occasion(Call {
                cause: Cause::CALL,
                result: 0,
                name: name.into(),
                arguments,
            }),
            scopes: SmallVec::new(),
            tokens: SmallVec::new(),
            doomed: None,
        };
        report.enter(Domain::DRIVER_CALL, Subject::Call, || ());
        report
    }

    /// The call is to create an object, whose own handle is still 0 in `facts`.
    pub fn creates(&mut self, facts: Facts, parents: Vec<Arc<Object>>) {
        let draft = Object::draft(facts, parents);
        let subject = Subject::Object(draft.clone());
        self.enter(draft.domains().0, subject, || draft.introduce_parents());
    }

    /// It has done so.
    pub fn has_created(&mut self, object: &Arc<Object>) {
        if !crate::is_wanted() {
            return;
        }
        object.introduce_parents();
        let is_creation = |scope: &&mut Scope| scope.domain == object.domains().0;
        match self.scopes.iter_mut().find(is_creation) {
            Some(scope) => {
                object.is_known_to(scope.listeners.iter().map(|(listener, _)| listener.id));
                scope.subject = Subject::Object(object.clone());
            }
            None => object.is_known_to(std::iter::empty()),
        }
    }

    pub fn destroys(&mut self, object: &Arc<Object>) {
        if let Facts::Context(_) = object.facts {
            self.hub.census.abandon(|other| other.descends_from(object));
        }
        if !object.is_gone() {
            let subject = Subject::Object(object.clone());
            self.enter(object.domains().1, subject, || object.introduce());
            self.doomed = Some(object.clone());
        }
    }

    /// `queue` is the list, if that is an immediate one.
    pub fn appends(
        &mut self,
        operation: &Operation,
        list: CommandList,
        kind: ListKind,
        queue: Option<&Arc<Object>>,
    ) {
        let subject = Subject::Append(operation.clone(), list, kind);
        self.enter(Domain::OPERATION_APPENDED, subject, || {
            (queue.into_iter().chain(&operation.kernel)).for_each(Object::introduce)
        });
    }

    /// Gives a token if somebody wants to hear how the run ends.
    pub fn dispatches(&mut self, run: Run) -> Option<CompletionToken> {
        let (token, mail) = (CompletionToken::fresh(), &self.hub.mail);
        let introduce = || {
            let objects = [&run.queue].into_iter().chain(&run.operation.kernel);
            objects.for_each(Object::introduce)
        };
        let listeners = self.hub.listeners(Domain::OPERATION_COMPLETED);
        let is_followed = !listeners.is_empty();
        if is_followed {
            introduce();
            mail.expect(token, run.clone(), listeners);
            self.tokens.push(token);
        }
        let subject = Subject::Dispatch(run.clone(), token.number());
        self.enter(Domain::OPERATION_DISPATCHED, subject, introduce);
        is_followed.then_some(token)
    }

    /// `object` is what it waits for, if that is a queue or a device.
    pub fn waits(&mut self, wait: Wait, object: Option<Arc<Object>>) {
        self.enter(Domain::HOST_SYNCHRONIZED, Subject::Wait(wait), || {
            object.iter().for_each(Object::introduce)
        });
    }

    pub fn end(mut self, result: u32) {
        self.occasion.0.result = result;
        if let Some(object) = self.doomed.filter(|_| result == 0) {
            object.bury();
        }
        // Dispatches stand side by side and last, and keep their order.
        let is_dispatch = |scope: &Scope| scope.domain == Domain::OPERATION_DISPATCHED;
        let first = self.scopes.partition_point(|scope| !is_dispatch(scope));
        self.scopes[..first].reverse();
        self.scopes.rotate_left(first);
        for scope in self.scopes {
            scope.exit(&self.occasion);
        }
        if !self.tokens.is_empty() {
            self.hub.mail.confirm(&self.tokens, result == 0);
        }
    }

    fn enter(&mut self, domain: Domain, subject: Subject, introduce: impl FnOnce()) {
        let listeners = self.hub.listeners(domain);
        if !listeners.is_empty() {
            introduce();
            let scope = Scope::enter(domain, subject, listeners, &self.occasion);
            self.scopes.push(scope);
        }
    }
}
