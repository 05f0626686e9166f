//! zescore's callback API: what a program does with Level Zero, as it happens.
//!
//! ```no_run
//! use zescore_client::{Domain, Record, subscribe};
//!
//! let subscription = subscribe(|record, _slot| {
//!     if let Record::Completion(done) = record {
//!         println!("{} took {} ns", done.operation.name, done.end - done.start);
//!     }
//! })?;
//! subscription.enable(Domain::OPERATION_COMPLETED)?;
//! # Ok::<(), zescore_client::Status>(())
//! ```
//!
//! Nothing is linked. The crate finds the `libzescore.so` that `zescore run` or `LD_PRELOAD` has put
//! into the process, and fails with [`Status::NOT_LOADED`] without one. `doc/user/callbacks.md` is
//! the manual. Every function may be called from any thread, and from a callback.

mod library;
mod records;
mod values;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use library::Library;
pub use records::*;
pub use values::*;

/// A subscriber. Dropping it unsubscribes. Outside a callback, that first delivers the completions
/// of finished work, and waits for running callbacks.
#[must_use = "dropping a subscription ends it"]
pub struct Subscription {
    library: &'static Library,
    handle: usize,
}

/// Adds a subscriber with no domain enabled.
///
/// The callback's second argument is 0 at an `ENTER`, and at the `EXIT` is what the `ENTER` has
/// left. A panic in it ends that one call. It is dropped after its last call, at the latest when
/// the process begins to exit.
pub fn subscribe<F>(callback: F) -> Result<Subscription, Status>
where
    F: Fn(Record, &mut u64) + Send + Sync + 'static,
{
    unsafe extern "C" fn call<F: Fn(Record, &mut u64)>(
        head: *const Head,
        slot: *mut u64,
        data: *mut c_void,
    ) {
        // SAFETY: the library passes a record, this call's own slot, and the box from below.
        let (record, slot, callback) =
            unsafe { (Record::at(head), &mut *slot, &*data.cast::<F>()) };
        _ = catch_unwind(AssertUnwindSafe(|| {
            record.map(|record| callback(record, slot))
        }));
    }

    unsafe extern "C" fn release<F>(data: *mut c_void) {
        // SAFETY: this is the box from below, which no callback uses any more.
        let callback = unsafe { Box::from_raw(data.cast::<F>()) };
        _ = catch_unwind(AssertUnwindSafe(|| drop(callback)));
    }

    let (library, mut handle) = (Library::get()?, 0);
    let data = Box::into_raw(Box::new(callback)).cast();
    // SAFETY: both functions take `data` for what it is. After a failure the library calls neither.
    unsafe {
        check((library.subscribe)(
            call::<F>,
            release::<F>,
            data,
            &mut handle,
        ))
        .inspect_err(|_| release::<F>(data))?;
    }
    Ok(Subscription { library, handle })
}

impl Subscription {
    pub fn enable(&self, domain: Domain) -> Result<(), Status> {
        check((self.library.enable)(self.handle, domain))
    }

    /// Disables a domain. An `ENTER` that has been delivered still gets its `EXIT`.
    pub fn disable(&self, domain: Domain) -> Result<(), Status> {
        check((self.library.disable)(self.handle, domain))
    }

    /// Stays subscribed until the process begins to exit.
    pub fn detach(self) {
        std::mem::forget(self);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        (self.library.unsubscribe)(self.handle);
    }
}

/// Delivers the completions of all work that has finished, and all warnings. It does not wait for
/// the device. From a callback it fails with [`Status::IN_CALLBACK`].
pub fn flush() -> Result<(), Status> {
    check((Library::get()?.flush)())
}

/// Asks that this process write no experiment, unless the user has asked for one. It fails with
/// [`Status::TOO_LATE`] once the measurement has begun.
pub fn forgo_experiment() -> Result<(), Status> {
    check((Library::get()?.forgo_experiment)())
}

/// Reads the clock of all records: nanoseconds of `CLOCK_MONOTONIC_RAW`.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Runs a `fn()` when the library or program that holds it is loaded.
#[macro_export]
macro_rules! on_load {
    ($start:path) => {
        const _: () = {
            extern "C" fn constructor() {
                $start();
            }
            #[used]
            #[unsafe(link_section = ".init_array")]
            static CONSTRUCTOR: extern "C" fn() = constructor;
        };
    };
}

fn check(status: Status) -> Result<(), Status> {
    match status {
        Status::OK => Ok(()),
        _ => Err(status),
    }
}
