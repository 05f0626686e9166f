//! Flushes for the subscribers, and ends their subscriptions when the process exits.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use zescore_client::Domain;
use zescore_runtime::{Observer, PerProcess, Session, is_in_subscriber, sources};

use crate::listeners::{is_domain_wanted, request_all_calls, subscribers};
use crate::outbox::Outbox;
use crate::report::wants_operations;
use crate::{announce, threads};

/// At exit, a callback that takes longer is not waited for.
const LONGEST_CALLBACK: Duration = Duration::from_secs(5);

static IS_EXITING: PerProcess<AtomicBool> = PerProcess::new();

/// Connects the callback API to the runtime and the sources. The library's constructor calls this,
/// and a tool's constructor may have run before it.
pub fn load() {
    zescore_runtime::set_observer(&RuntimeObserver);
    request_all_calls();
}

pub fn is_exiting() -> bool {
    IS_EXITING.get().is_some_and(|it| it.load(SeqCst))
}

/// Has the completions of all finished work delivered.
pub fn flush() {
    if !is_exiting() {
        collect();
        Outbox::get().await_delivery(Duration::MAX);
    }
}

fn collect() {
    if wants_operations() || Outbox::get().awaits_completions() {
        Session::running().map(Session::collect);
    }
}

/// Ends all subscriptions while their owners' static objects are still whole.
fn end_subscriptions() {
    let was_exiting = IS_EXITING
        .get_or_init(AtomicBool::default)
        .swap(true, SeqCst);
    if was_exiting || subscribers().snapshot().is_empty() {
        return;
    }
    // The callback that has called `exit` will not return, and may hold a lock that others need.
    if is_in_subscriber() {
        return close_subscribers();
    }
    sources().iter().for_each(|it| (it.explain_gaps)());
    collect();
    let outbox = Outbox::get();
    outbox.give_up_on_completions();
    // The last callbacks run on the delivering thread, since this one's thread-local objects are
    // gone.
    outbox.run(|| {
        announce::abandon(|_| true);
        threads::announce_ends();
        close_subscribers();
        subscribers()
            .snapshot()
            .iter()
            .for_each(|it| it.await_release());
    });
    outbox.await_delivery(LONGEST_CALLBACK);
    close_subscribers();
}

/// Ends all callbacks. The subscribers stay known, so that their owners can still unsubscribe.
fn close_subscribers() {
    for subscriber in subscribers().snapshot().iter().rev() {
        subscribers().change_domains(subscriber.id, |_| 0);
        subscriber.close();
    }
}

struct RuntimeObserver;

impl Observer for RuntimeObserver {
    fn thread_starts(&self, name: &str) {
        threads::start(name);
    }

    fn warning(&self, message: &std::fmt::Arguments) {
        if is_domain_wanted(Domain::WARNING) {
            Outbox::get().warn(&message.to_string());
        }
    }

    fn exit_begins(&self) {
        end_subscriptions();
    }
}
