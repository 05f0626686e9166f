//! The C boundary: four functions that stand between the runtime and its XPTI framework.
//!
//! A subscriber would switch on the whole framework, which then makes an event and takes shared
//! locks for every call of the runtime's. But the runtime finds the framework's functions with
//! `dlsym`, so we can listen in front of it. It stays as idle as it was, and the user's own
//! subscribers get what they would get without us.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};

use zescore_runtime::{library_at, shield};

use crate::calls::{self, Call};

type XptiEvent = *mut c_void;
type XptiPayload = *mut c_void;

type RegisterStream = unsafe extern "C-unwind" fn(*const c_char) -> u8;
type CheckTraceEnabled = unsafe extern "C-unwind" fn(u16, u16) -> bool;
type MakeEvent =
    unsafe extern "C-unwind" fn(*const c_char, XptiPayload, u16, i32, *mut u64) -> XptiEvent;
type Notify = unsafe extern "C-unwind" fn(u8, u16, XptiEvent, XptiEvent, u64, *const c_void) -> i32;

/// `function_with_args_begin` and `function_with_args_end`, which come with a [`Call`].
const BEGIN: u16 = 28;
const END: u16 = 29;
const SUCCESS: i32 = 0;

const REGISTER_STREAM: &CStr = c"xptiRegisterStream";
const CHECK_TRACE_ENABLED: &CStr = c"xptiCheckTraceEnabled";
const MAKE_EVENT: &CStr = c"xptiMakeEvent";
const NOTIFY: &CStr = c"xptiNotifySubscribers";

struct Framework {
    library: usize,
    register_stream: RegisterStream,
    check_trace_enabled: CheckTraceEnabled,
    make_event: MakeEvent,
    notify: Notify,
}

static FRAMEWORK: OnceLock<Framework> = OnceLock::new();
/// The ids of the stream of calls, and of the one that takes its place if it has a subscriber.
static CALLS: AtomicU16 = AtomicU16::new(u16::MAX);
static DEBUG_CALLS: AtomicU16 = AtomicU16::new(u16::MAX);
static WAS_NOTIFIED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// For each open call, the innermost lowest, whether the framework has been told of its begin.
    /// Subscribers come and go, and must not get an end alone.
    static PASSED_ON: Cell<u64> = const { Cell::new(0) };
}

/// Whether the runtime has announced any call.
pub fn was_notified() -> bool {
    WAS_NOTIFIED.load(Relaxed)
}

/// A `dlsym` that answers with [`replacement_for`], if `library` is the process's first framework.
///
/// # Safety
/// `library` is open, and the thread is inside the shield.
pub unsafe fn dlsym_for(library: *mut c_void) -> Option<*mut c_void> {
    unsafe extern "C" fn answer(_: *mut c_void, name: *const c_char) -> *const () {
        // SAFETY: the name is the one that was looked at before.
        replacement_for(unsafe { CStr::from_ptr(name) }).unwrap_or_default()
    }
    if FRAMEWORK.get().is_none() {
        // SAFETY: the caller's promise.
        _ = FRAMEWORK.set(unsafe { Framework::of(library) }?);
    }
    (FRAMEWORK.get()?.library == library.addr()).then_some(answer as *mut c_void)
}

/// Our function in the place of the framework's of that name.
pub fn replacement_for(name: &CStr) -> Option<*const ()> {
    let ours = [
        (REGISTER_STREAM, register_stream as RegisterStream as _),
        (CHECK_TRACE_ENABLED, check as CheckTraceEnabled as _),
        (MAKE_EVENT, make_event as MakeEvent as _),
        (NOTIFY, notify as Notify as _),
    ];
    let found = ours.into_iter().find(|(known, _)| *known == name);
    found.map(|(_, function)| function)
}

impl Framework {
    /// # Safety
    /// As for [`dlsym_for`].
    unsafe fn of(library: *mut c_void) -> Option<Self> {
        /// # Safety
        /// `library` is open, and `F` is the type of the function of that name.
        unsafe fn find<F>(library: *mut c_void, name: &CStr) -> Option<F> {
            // SAFETY: the caller's promise, and a null address becomes `None`.
            unsafe { std::mem::transmute_copy(&libc::dlsym(library, name.as_ptr())) }
        }
        // SAFETY: the types are those of XPTI's header, and the path is terminated as the linker's
        // own copy. The runtime closes its framework at exit, but our functions still lead there.
        unsafe {
            let framework = Self {
                library: library.addr(),
                register_stream: find(library, REGISTER_STREAM)?,
                check_trace_enabled: find(library, CHECK_TRACE_ENABLED)?,
                make_event: find(library, MAKE_EVENT)?,
                notify: find(library, NOTIFY)?,
            };
            let path = library_at(framework.notify as _)?
                .into_os_string()
                .into_vec();
            let path = std::ffi::CString::new(path).ok()?;
            let kept = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            (kept == library).then_some(framework)
        }
    }

    /// Gives the framework, which is known before any of the functions below is handed out.
    #[inline]
    fn get() -> &'static Self {
        FRAMEWORK.wait()
    }

    #[inline]
    fn has_subscriber(&self, stream: u16) -> bool {
        // SAFETY: any numbers may be asked about. The type 0 stands for all.
        unsafe { (self.check_trace_enabled)(stream, 0) }
    }
}

/// # Safety
/// `text` is null or terminated.
unsafe fn is(text: *const c_char, known: &CStr) -> bool {
    // SAFETY: the caller's promise.
    !text.is_null() && unsafe { libc::strcmp(text, known.as_ptr()) } == 0
}

unsafe extern "C-unwind" fn register_stream(name: *const c_char) -> u8 {
    // SAFETY: the runtime's argument is passed on, and is terminated.
    unsafe {
        let id = (Framework::get().register_stream)(name);
        if is(name, c"ur.call") || is(name, c"ur") {
            CALLS.store(id.into(), Relaxed);
        } else if is(name, c"ur.call.debug") {
            DEBUG_CALLS.store(id.into(), Relaxed);
        }
        id
    }
}

unsafe extern "C-unwind" fn check(stream: u16, kind: u16) -> bool {
    // SAFETY: the runtime's arguments are passed on.
    stream == CALLS.load(Relaxed) || unsafe { (Framework::get().check_trace_enabled)(stream, kind) }
}

/// Replaces `xptiMakeEvent`. A call needs no event, and gets none if it is announced only for our
/// sake.
unsafe extern "C-unwind" fn make_event(
    name: *const c_char,
    payload: XptiPayload,
    kind: u16,
    activity: i32,
    instance: *mut u64,
) -> XptiEvent {
    let framework = Framework::get();
    // SAFETY: the runtime's arguments are passed on, and the name is terminated.
    unsafe {
        if is(name, c"Unified Runtime call") && !framework.has_subscriber(CALLS.load(Relaxed)) {
            return null_mut();
        }
        (framework.make_event)(name, payload, kind, activity, instance)
    }
}

/// Replaces `xptiNotifySubscribers`. Subscribers run outside the recorded call, so that it does not
/// get their time or their work.
unsafe extern "C-unwind" fn notify(
    stream: u8,
    kind: u16,
    parent: XptiEvent,
    event: XptiEvent,
    instance: u64,
    data: *const c_void,
) -> i32 {
    let framework = Framework::get();
    // SAFETY: the runtime's arguments are passed on.
    let pass_on = || unsafe { (framework.notify)(stream, kind, parent, event, instance, data) };
    let stream = u16::from(stream);
    let has_calls = stream == CALLS.load(Relaxed) || stream == DEBUG_CALLS.load(Relaxed);
    if !has_calls || !matches!(kind, BEGIN | END) || data.is_null() {
        return pass_on();
    }
    // SAFETY: that is what comes with these kinds, and it lasts as long as the notification.
    let call = unsafe { &*data.cast::<Call>() };
    if kind == END {
        if call.may_submit() {
            shield(|| calls::leave(call));
        }
        let is_wanted = PASSED_ON.with(|open| open.replace(open.get() >> 1)) & 1 != 0;
        return if is_wanted { pass_on() } else { SUCCESS };
    }
    if !was_notified() {
        WAS_NOTIFIED.store(true, Relaxed);
    }
    let is_wanted = framework.has_subscriber(stream);
    PASSED_ON.with(|open| open.set(open.get() << 1 | u64::from(is_wanted)));
    let result = if is_wanted { pass_on() } else { SUCCESS };
    if call.may_submit() {
        shield(|| calls::enter(call));
    }
    result
}
