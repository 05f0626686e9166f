//! Our own threads, and who knows of them.

use std::ffi::CString;

use parking_lot::Mutex;
use zescore_client::{Domain, Phase, ThreadRecord};
use zescore_runtime::PerProcess;

use crate::listeners::{Subscriber, deliver_to, head, listeners};
use crate::subject::c_string;

/// A thread of ours, with the subscribers that have been told of it.
type Announced = (OwnThread, Vec<u64>);

fn all() -> &'static Mutex<Vec<Announced>> {
    static ALL: PerProcess<Mutex<Vec<Announced>>> = PerProcess::new();
    ALL.get_or_init(Mutex::default)
}

#[derive(Clone)]
struct OwnThread {
    name: CString,
    id: u32,
}

/// Announces the calling thread, which is new.
pub fn start(name: &str) {
    let thread = OwnThread {
        name: c_string(name),
        // SAFETY: the call has no arguments and cannot fail.
        id: unsafe { libc::syscall(libc::SYS_gettid) } as u32,
    };
    let mut threads = all().lock();
    let listeners = listeners(Domain::THREAD_STARTED);
    threads.push((thread.clone(), listeners.iter().map(|it| it.id).collect()));
    drop(threads);
    for listener in &listeners {
        thread.deliver_to(listener, Domain::THREAD_STARTED);
    }
}

pub fn exist() -> bool {
    !all().lock().is_empty()
}

/// Announces the threads that started before a subscriber was listening.
pub fn announce_starts() {
    for listener in listeners(Domain::THREAD_STARTED) {
        let mut unannounced = Vec::new();
        for (thread, told) in &mut *all().lock() {
            if !told.contains(&listener.id) {
                told.push(listener.id);
                unannounced.push(thread.clone());
            }
        }
        for thread in unannounced {
            thread.deliver_to(&listener, Domain::THREAD_STARTED);
        }
    }
}

pub fn announce_ends() {
    let threads = std::mem::take(&mut *all().lock());
    for (thread, _) in threads.iter().rev() {
        for listener in listeners(Domain::THREAD_ENDED) {
            thread.deliver_to(&listener, Domain::THREAD_ENDED);
        }
    }
}

impl OwnThread {
    fn deliver_to(&self, listener: &Subscriber, domain: Domain) {
        let record = ThreadRecord {
            head: head::<ThreadRecord>(domain, Phase::INSTANT),
            name: self.name.as_c_str().into(),
            thread_id: self.id,
        };
        deliver_to(listener, &record, &mut 0);
    }
}
