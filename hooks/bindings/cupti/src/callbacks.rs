//! What CUPTI tells its one subscriber.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use cupti_sys::*;
use zescore_adapter::definitions::{KernelResources, Properties};

use crate::dynamic::text;
use crate::functions::StreamArgument;
use crate::{CudaApi, Cupti, Driver, Failure, Function, Memory, Purpose};

/// What CUPTI calls back. The functions are called on the program's own thread, and must not
/// unwind.
pub trait CuptiSubscriber {
    fn enter(call: Call);
    fn exit(call: Call);
    fn notify(event: Notification);
}

pub enum Notification<'a> {
    ContextCreated(Context<'a>),
    ContextEnds(Context<'a>),
    StreamEnds(StreamId),
    ModuleEnds,
    /// The call that this thread is in adds to a graph.
    NodeCreated,
    /// CUPTI has given up, for this reason.
    Fatal(String),
}

/// A context, which lasts at least as long as the callback.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    cupti: &'a Cupti,
    pub(crate) handle: CUcontext,
    pub id: u32,
}

/// A stream as the program names it. The name may be given to another once the stream has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamHandle {
    context: u32,
    handle: usize,
    is_per_thread: bool,
}

/// A stream as records name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId {
    pub context: u32,
    pub stream: u32,
}

/// One end of a call of the program's.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub function: &'a Function,
    cupti: &'a Cupti,
    data: &'a CUpti_CallbackData,
}

pub struct Subscription {
    cupti: &'static Cupti,
    functions: Vec<Option<Function>>,
    handle: OnceLock<usize>,
}

const RESOURCES: [CUpti_CallbackId; 5] = [
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
];

impl Subscription {
    /// Subscribes `S`, which gets no callback until [`Self::enable`].
    pub fn new<S: CuptiSubscriber>(cupti: &'static Cupti) -> Result<&'static Self, Failure> {
        unsafe extern "C" fn notify<S: CuptiSubscriber>(
            subscription: *mut c_void,
            domain: CUpti_CallbackDomain,
            id: CUpti_CallbackId,
            data: *const c_void,
        ) {
            // SAFETY: the first is what we gave, and CUPTI passes the data of that domain.
            unsafe {
                let subscription = &*subscription.cast::<Subscription>();
                match subscription.call(domain, id, data) {
                    Some(call) if call.data.callbackSite == CUPTI_API_ENTER => S::enter(call),
                    Some(call) => S::exit(call),
                    None => subscription.notify_of::<S>(domain, id, data),
                }
            }
        }
        let this = &*Box::leak(Box::new(Self {
            cupti,
            functions: Function::all(cupti),
            handle: OnceLock::new(),
        }));
        let (mut handle, user) = (std::ptr::null_mut(), std::ptr::from_ref(this).cast_mut());
        // SAFETY: the handle is valid for writing, and `user` lasts for good.
        unsafe {
            call!(
                cupti,
                cuptiSubscribe(&mut handle, Some(notify::<S>), user.cast())
            )
        }?;
        this.handle.get_or_init(|| handle.expose_provenance());
        Ok(this)
    }

    /// Switches on the events that are no calls, and the calls of the `wanted` functions.
    pub fn enable(&self, wanted: impl Fn(&Function) -> bool) {
        let functions = self.functions.iter().flatten().filter(|f| wanted(f));
        let calls = functions.map(|function| (function.api.domain(), function.id()));
        let others = RESOURCES.map(|id| (CUPTI_CB_DOMAIN_RESOURCE, id));
        let fatal = (CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
        for (domain, id) in calls.chain(others).chain([fatal]) {
            // SAFETY: the handle is CUPTI's own. It refuses an id that it does not know.
            _ = unsafe {
                call!(
                    self.cupti,
                    cuptiEnableCallback(1, self.handle(), domain, id)
                )
            };
        }
    }

    /// Makes room for another subscriber.
    pub fn cancel(&self) {
        // SAFETY: the handle is CUPTI's own.
        _ = unsafe { call!(self.cupti, cuptiUnsubscribe(self.handle())) };
    }

    fn handle(&self) -> CUpti_SubscriberHandle {
        std::ptr::with_exposed_provenance_mut(self.handle.get().copied().unwrap_or(0))
    }

    /// # Safety
    /// `data` must be null, or what CUPTI passes for this domain and id.
    #[inline(always)]
    unsafe fn call(&self, domain: u32, id: u32, data: *const c_void) -> Option<Call<'_>> {
        let api = match domain {
            CUPTI_CB_DOMAIN_DRIVER_API => CudaApi::Driver,
            CUPTI_CB_DOMAIN_RUNTIME_API => CudaApi::Runtime,
            _ => return None,
        };
        Some(Call {
            function: self.functions.get(Function::index_of(api, id)?)?.as_ref()?,
            cupti: self.cupti,
            // SAFETY: the caller vouches for the data.
            data: unsafe { data.cast::<CUpti_CallbackData>().as_ref() }?,
        })
    }

    /// # Safety
    /// As for [`Self::call`].
    #[inline(never)]
    unsafe fn notify_of<S: CuptiSubscriber>(&self, domain: u32, id: u32, data: *const c_void) {
        // SAFETY: the caller vouches for the data, and a message is null or terminated.
        let event = unsafe {
            match domain {
                CUPTI_CB_DOMAIN_RESOURCE => (data.cast::<CUpti_ResourceData>().as_ref())
                    .and_then(|data| self.resource(id, data)),
                CUPTI_CB_DOMAIN_STATE => (data.cast::<CUpti_StateData>().as_ref())
                    .map(|state| state.__bindgen_anon_1.notification.message)
                    .map(|message| Notification::Fatal(text(message).unwrap_or_default())),
                _ => None,
            }
        };
        event.into_iter().for_each(S::notify);
    }

    fn resource(&self, id: u32, data: &CUpti_ResourceData) -> Option<Notification<'_>> {
        let context = || {
            let (cupti, handle, mut id) = (self.cupti, data.context, 0);
            // SAFETY: the context is the one that the event is about.
            unsafe { call!(cupti, cuptiGetContextId(handle, &mut id)) }.ok()?;
            Some(Context { cupti, handle, id })
        };
        Some(match id {
            CUPTI_CBID_RESOURCE_CONTEXT_CREATED => Notification::ContextCreated(context()?),
            CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING => Notification::ContextEnds(context()?),
            CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING => {
                // SAFETY: the event has a stream, which exists until the callback returns.
                let id = unsafe { context()?.stream_id(data.resourceHandle.stream, false) };
                Notification::StreamEnds(id?)
            }
            CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING => Notification::ModuleEnds,
            CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED => Notification::NodeCreated,
            _ => return None,
        })
    }
}

impl Context<'_> {
    /// The ordinal of its device.
    pub fn device(&self) -> u32 {
        let mut device = 0;
        // SAFETY: the context is alive, and the number is valid for writing.
        _ = unsafe { call!(self.cupti, cuptiGetDeviceId(self.handle, &mut device)) };
        device
    }

    /// # Safety
    /// The stream must be alive.
    unsafe fn stream_id(&self, handle: CUstream, is_per_thread: bool) -> Option<StreamId> {
        let (context, mut stream, flag) = (self.id, 0, is_per_thread.into());
        // SAFETY: context and stream are alive, and the number is valid for writing.
        unsafe {
            call!(
                self.cupti,
                cuptiGetStreamIdEx(self.handle, handle, flag, &mut stream)
            )
        }
        .ok()?;
        Some(StreamId { context, stream })
    }
}

impl<'a> Call<'a> {
    /// Gives the call's correlation id. The records of its work have the same number.
    #[inline]
    pub fn correlation(&self) -> u32 {
        self.data.correlationId
    }

    pub fn context(&self) -> Option<Context<'a>> {
        (!self.data.context.is_null()).then_some(Context {
            cupti: self.cupti,
            handle: self.data.context,
            id: self.data.contextUid,
        })
    }

    /// Whether this is the exit of a call to the driver that has succeeded.
    #[inline]
    pub fn succeeded(&self) -> bool {
        self.result() == Some(CUDA_SUCCESS)
    }

    /// Whether a capture is over, even if it has given no graph.
    pub fn ended_capture(&self) -> bool {
        const ENDS: [CUresult; 3] = [
            CUDA_SUCCESS,
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
        ];
        self.result().is_some_and(|result| ENDS.contains(&result))
    }

    /// CUPTI's structure of the function's arguments.
    pub fn arguments(&self) -> *const c_void {
        self.data.functionParams
    }

    /// The error code that the function has returned, at its exit.
    #[inline]
    pub fn result(&self) -> Option<CUresult> {
        let has_one = self.data.callbackSite == CUPTI_API_EXIT && self.function.returns_code;
        // SAFETY: the codes of the driver and of the runtime are both 32-bit integers.
        has_one.then(|| unsafe {
            self.data
                .functionReturnValue
                .cast::<CUresult>()
                .as_ref()
                .copied()
        })?
    }

    /// The code of a call that has failed. `cudaGetLastError` only repeats that of another.
    #[inline]
    pub fn error(&self) -> Option<CUresult> {
        let is_error = |code: &_| {
            !matches!(*code, CUDA_SUCCESS | CUDA_ERROR_NOT_READY)
                && !self.function.name.ends_with("LastError")
        };
        self.result().filter(is_error)
    }

    /// Gives a number that identifies the [kernel](Self::kernel) until a module ends, and costs no
    /// pass over its name.
    #[inline]
    pub fn kernel_key(&self) -> usize {
        self.data.symbolName.addr()
    }

    /// The mangled name of the kernel that the call launches.
    pub fn kernel(&self) -> Option<&'a CStr> {
        let is_named = self.function.names_kernel && !self.data.symbolName.is_null();
        // SAFETY: for a launch, CUPTI gives a terminated name.
        is_named.then(|| unsafe { CStr::from_ptr(self.data.symbolName) })
    }

    /// What the driver says of the [kernel](Self::kernel).
    pub fn resources(&self, driver: &Driver) -> Option<KernelResources> {
        let device = self.kernel().and(self.context())?.device();
        let offset = match self.function.stream {
            StreamArgument::InConfig => size_of::<*const c_void>(),
            _ => 0,
        };
        // SAFETY: a launch has its function first, or after its configuration. CUPTI has just read
        // that function's name.
        unsafe { driver.resources(self.argument(offset), device) }
    }

    /// The stream that a call to the driver has submitted to, if it has succeeded.
    #[inline]
    pub fn stream(&self) -> Option<StreamHandle> {
        // SAFETY: the function has these arguments, and the driver has followed the pointer too.
        let handle = self.succeeded().then(|| unsafe {
            match self.function.stream {
                StreamArgument::None => 0,
                StreamArgument::At(offset) => self.argument(offset),
                StreamArgument::InConfig => {
                    let config: *const usize = self.argument(0);
                    config.byte_add(STREAM_IN_LAUNCH_CONFIG).read()
                }
            }
        })?;
        Some(StreamHandle {
            context: self.data.contextUid,
            handle,
            is_per_thread: self.function.is_per_thread,
        })
    }

    /// The [stream](Self::stream) as records name it, and what else there is to say of it.
    pub fn identify_stream(&self, driver: &Driver) -> Option<(StreamId, Properties)> {
        const LEGACY: usize = 1;
        const PER_THREAD: usize = 2;
        let stream = self.stream()?;
        let handle = std::ptr::with_exposed_provenance_mut(stream.handle);
        let only = |name: &str| vec![(name.to_owned(), "yes".to_owned())];
        // SAFETY: the driver has just taken the stream.
        unsafe {
            let id = self.context()?.stream_id(handle, stream.is_per_thread)?;
            let properties = match (stream.handle, stream.is_per_thread) {
                (0, false) | (LEGACY, _) => only("CUDA_NULL_STREAM"),
                (0, true) | (PER_THREAD, _) => only("CUDA_PER_THREAD_STREAM"),
                _ => driver.stream_properties(handle),
            };
            Some((id, properties))
        }
    }

    /// The bytes that an allocating call asks for.
    pub fn size(&self) -> Option<u64> {
        // SAFETY: the functions with these purposes have these arguments.
        unsafe {
            match self.function.purpose {
                Purpose::Allocate(Memory::Pitched) => {
                    Some(self.argument::<u64>(16).saturating_mul(self.argument(24)))
                }
                Purpose::Allocate(_) => Some(self.argument(8)),
                _ => None,
            }
        }
    }

    /// What a call frees, or has allocated.
    pub fn address(&self) -> Option<u64> {
        // SAFETY: the functions with these purposes have these arguments. The driver has written
        // through the pointer.
        unsafe {
            match self.function.purpose {
                Purpose::Allocate(_) if self.succeeded() => {
                    self.argument::<*const u64>(0).as_ref().copied()
                }
                Purpose::Free => Some(self.argument(0)),
                _ => None,
            }
        }
    }

    /// # Safety
    /// The function must have an argument of this type at this offset.
    #[inline]
    unsafe fn argument<T>(&self, offset: usize) -> T {
        // SAFETY: the caller vouches for it.
        unsafe { self.data.functionParams.byte_add(offset).cast::<T>().read() }
    }
}
