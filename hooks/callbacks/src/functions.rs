//! The exported functions of the callback API, which `include/zescore/callbacks.h` describes.

use std::ffi::{c_char, c_void};

use zescore_client::{Domain, Status};
use zescore_runtime::{Session, is_in_subscriber, nestable_shield};

use crate::listeners::{CFunctions, Callback, Release, bit, subscribers};
use crate::outbox::Outbox;
use crate::report::FOUND;
use crate::{life, threads};

/// The domains whose records can go through the [`Outbox`].
const QUEUED: u32 = FOUND | bit(Domain::WARNING) | bit(Domain::THREAD_STARTED);
const LAST_DOMAIN: Domain = Domain::WARNING;

fn run_shielded(work: impl FnOnce() -> Result<(), Status>) -> Status {
    // Callbacks run inside the shield, and may call these functions too.
    match nestable_shield(work) {
        Some(Ok(())) => Status::OK,
        Some(Err(status)) => status,
        None => Status::INTERNAL,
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
    run_shielded(|| {
        let callback = callback.filter(|_| !subscriber.is_null());
        let callback = callback.ok_or(Status::BAD_ARGUMENT)?;
        require(is_our_dlsym_in_use(), Status::NOT_LOADED)?;
        require(!life::is_exiting(), Status::TOO_LATE)?;
        Session::watch_exit();
        let id = subscribers().add(CFunctions {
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
fn is_our_dlsym_in_use() -> bool {
    let first = zescore_runtime::symbols::global(c"dlsym");
    let theirs = first.and_then(|it| zescore_runtime::library_at(it));
    // Behind another tool's `dlsym`, the program's libraries are bound to ours.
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
    run_shielded(|| {
        let bits = bits(domain)?;
        let is_known = subscribers().change_domains(subscriber, |old| old | bits);
        // The delivering thread announces them, since the subscriber may be holding a lock here
        // that its callback takes.
        if bits & bit(Domain::THREAD_STARTED) != 0 && threads::exist() {
            Outbox::get().run(threads::announce_starts);
        }
        require(is_known, Status::BAD_SUBSCRIBER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_disable(subscriber: u64, domain: Domain) -> Status {
    run_shielded(|| {
        let kept = !bits(domain)?;
        let is_known = subscribers().change_domains(subscriber, |old| old & kept);
        require(is_known, Status::BAD_SUBSCRIBER)
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_unsubscribe(subscriber: u64) -> Status {
    run_shielded(|| {
        let has_queued = subscribers()
            .find(subscriber)
            .is_some_and(|found| found.wants(QUEUED));
        if has_queued && !is_in_subscriber() {
            life::flush();
        }
        let removed = subscribers().remove(subscriber);
        let removed = removed.ok_or(Status::BAD_SUBSCRIBER)?;
        removed.close();
        // At the exit, a callback that is still running has been given up on.
        if !is_in_subscriber() && !life::is_exiting() {
            removed.await_release();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_flush() -> Status {
    run_shielded(|| {
        require(!is_in_subscriber(), Status::IN_CALLBACK)?;
        life::flush();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn zescore_forgo_experiment() -> Status {
    run_shielded(|| require(Session::forgo_experiment(), Status::TOO_LATE))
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
