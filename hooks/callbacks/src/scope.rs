//! Pairs each `ENTER` with its `EXIT`.

use smallvec::SmallVec;
use zescore_client::{Call, Cause, Domain, Phase, Text};

use crate::listeners::{Listeners, Subscriber};
use crate::subject::{Recipient, Subject};

/// An `ENTER` that has been delivered. Only the subscribers that got it get its `EXIT`.
pub struct Scope {
    pub domain: Domain,
    pub subject: Subject,
    pub listeners: SmallVec<[(Subscriber, u64); 2]>,
}

impl Scope {
    pub fn enter(domain: Domain, subject: Subject, to: Listeners, call: Call<'static>) -> Self {
        let mut scope = Self {
            domain,
            subject,
            listeners: to.into_iter().map(|listener| (listener, 0)).collect(),
        };
        scope.deliver(Phase::ENTER, call);
        scope
    }

    /// Delivers both phases of something that no call of the program's is doing now.
    pub fn without_call(domain: Domain, subject: Subject, to: Listeners, cause: Cause) {
        let call = Call {
            cause,
            result: 0,
            name: Text::default(),
            arguments: std::ptr::null(),
        };
        Self::enter(domain, subject, to, call).exit(call);
    }

    pub fn exit(mut self, call: Call<'static>) {
        self.listeners.reverse();
        self.deliver(Phase::EXIT, call);
    }

    fn deliver(&mut self, phase: Phase, call: Call<'static>) {
        for (to, slot) in &mut self.listeners {
            self.subject.deliver(Recipient {
                to,
                slot,
                domain: self.domain,
                phase,
                call,
                time: self.subject.past_time(),
            });
        }
    }
}
