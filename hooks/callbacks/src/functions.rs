//! The exported functions. The header describes them.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use zescore_client::{Domain, Status};
use zescore_process::{Session, shield};

use crate::hub::{Callback, Client, Hub, Release, bit};

const LAST_DOMAIN: Domain = Domain::WARNING;

#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Outside,
    /// It must not wait for any callback.
    InCallback,
}

fn serve(work: impl Fn(&'static Hub, Caller) -> Result<(), Status>) -> Status {
    let attempt = |caller| catch_unwind(AssertUnwindSafe(|| work(Hub::get(), caller)));
    // Callbacks run inside the shield, which therefore refuses their calls.
    let outcome = shield(|| attempt(Caller::Outside));
    match outcome.unwrap_or_else(|| attempt(Caller::InCallback)) {
        Ok(Ok(())) => Status::OK,
        Ok(Err(status)) => status,
        Err(_) => Status::INTERNAL,
    }
}

fn require(condition: bool, otherwise: Status) -> Result<(), Status> {
    condition.then_some(()).ok_or(otherwise)
}

/// # Safety
/// `subscriber` is null or valid for writing, and the functions are what the header says.
#[unsafe(no_mangle)]
unsafe extern "C" fn zescore_subscribe(
    callback: Option<Callback>,
    release: Option<Release>,
    data: *mut c_void,
    subscriber: *mut u64,
) -> Status {
    serve(|hub, _| {
        let callback = callback.filter(|_| !subscriber.is_null());
        let callback = callback.ok_or(Status::BAD_ARGUMENT)?;
        require(is_in_front(), Status::NOT_LOADED)?;
        require(!hub.is_exiting(), Status::TOO_LATE)?;
        zescore_process::watch_exit();
        let id = hub.subscribers.add(Client {
            callback,
            release,
            data: data.expose_provenance(),
        });
        // SAFETY: the caller's promise.
        unsafe { subscriber.write(id) };
        Ok(())
    })
}

/// Whether the process uses our `dlsym`, without which we never see a loader.
fn is_in_front() -> bool {
    // SAFETY: the name is terminated.
    let dlsym = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"dlsym".as_ptr()) };
    let theirs = zescore_process::library_at(dlsym);
    // Another tool's `dlsym` may well pass its calls on to ours.
    !theirs.is_some_and(|path| path.ends_with("libc.so.6") || path.ends_with("libdl.so.2"))
}

fn bits(domain: Domain) -> Result<u32, Status> {
    require(domain <= LAST_DOMAIN, Status::BAD_DOMAIN)?;
    Ok(match domain {
        Domain::ALL => 2 * bit(LAST_DOMAIN) - 2,
        _ => bit(domain),
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_enable(subscriber: u64, domain: Domain) -> Status {
    serve(|hub, _| {
        let bits = bits(domain)?;
        let is_known = hub.subscribers.change_domains(subscriber, |old| old | bits);
        hub.threads.announce_starts();
        require(is_known, Status::BAD_SUBSCRIBER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_disable(subscriber: u64, domain: Domain) -> Status {
    serve(|hub, _| {
        let kept = !bits(domain)?;
        let is_known = hub.subscribers.change_domains(subscriber, |old| old & kept);
        require(is_known, Status::BAD_SUBSCRIBER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_unsubscribe(subscriber: u64) -> Status {
    serve(|hub, caller| {
        let wants_mail = hub.subscribers.find(subscriber).is_some_and(|found| {
            found.wants(bit(Domain::OPERATION_COMPLETED) | bit(Domain::WARNING))
        });
        if wants_mail && caller == Caller::Outside && !hub.is_exiting() {
            hub.flush(Duration::MAX);
        }
        let removed = hub.subscribers.remove(subscriber);
        let removed = removed.ok_or(Status::BAD_SUBSCRIBER)?;
        removed.dismiss();
        if caller == Caller::Outside {
            removed.await_release();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_flush() -> Status {
    serve(|hub, caller| {
        require(caller == Caller::Outside, Status::IN_CALLBACK)?;
        if !hub.is_exiting() {
            hub.flush(Duration::MAX);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_forgo_experiment() -> Status {
    serve(|_, _| require(Session::forgo_experiment(), Status::TOO_LATE))
}

#[unsafe(no_mangle)]
extern "C" fn zescore_now() -> u64 {
    zescore_client::now()
}

#[unsafe(no_mangle)]
extern "C" fn zescore_status_message(status: Status) -> *const c_char {
    status.message().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn zescore_domain_name(domain: Domain) -> *const c_char {
    domain.name().as_ptr()
}
