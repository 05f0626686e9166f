//! Our own threads, and who knows of them.

use std::ffi::CString;

use parking_lot::Mutex;
use zescore_client::{Domain, Phase, ThreadRecord};

use crate::hub::{Hub, Subscriber, head, show};
use crate::subject::c_string;

#[derive(Default)]
pub struct Threads(Mutex<Vec<(Thread, Vec<u64>)>>);

#[derive(Clone)]
struct Thread {
    name: CString,
    id: u32,
}

impl Threads {
    /// To be called on the new thread.
    pub fn start(&self, name: &str) {
        let thread = Thread {
            name: c_string(name),
            // SAFETY: the call has no arguments and cannot fail.
            id: unsafe { libc::syscall(libc::SYS_gettid) } as u32,
        };
        let mut threads = self.0.lock();
        let listeners = Hub::get().listeners(Domain::THREAD_STARTED);
        threads.push((thread.clone(), listeners.iter().map(|it| it.id).collect()));
        drop(threads);
        for listener in &listeners {
            thread.show(listener, Domain::THREAD_STARTED);
        }
    }

    pub fn exist(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Tells of the threads that started before a subscriber was listening.
    pub fn announce_starts(&self) {
        for listener in Hub::get().listeners(Domain::THREAD_STARTED) {
            let mut news = Vec::new();
            for (thread, told) in &mut *self.0.lock() {
                if !told.contains(&listener.id) {
                    told.push(listener.id);
                    news.push(thread.clone());
                }
            }
            for thread in news {
                thread.show(&listener, Domain::THREAD_STARTED);
            }
        }
    }

    pub fn announce_ends(&self) {
        let threads = std::mem::take(&mut *self.0.lock());
        for (thread, _) in threads.iter().rev() {
            for listener in Hub::get().listeners(Domain::THREAD_ENDED) {
                thread.show(&listener, Domain::THREAD_ENDED);
            }
        }
    }
}

impl Thread {
    fn show(&self, listener: &Subscriber, domain: Domain) {
        let record = ThreadRecord {
            head: head::<ThreadRecord>(domain, Phase::INSTANT),
            name: self.name.as_c_str().into(),
            thread_id: self.id,
        };
        show(listener, &record, &mut 0);
    }
}
