//! Finds the runtime, and keeps clear of it when it cannot be used.

use super::api::{self, Api, Id};
use crate::driver::driver;
use crate::ffi::{os, process};
use crate::lock::Lock;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{OnceLock, PoisonError, RwLock};

pub const SHUT_DOWN: &str = "the OpenCL runtime has shut down, as the process exits";
const NOBODY: usize = usize::MAX;

static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
/// The generation of the process that opened the runtime, whose threads a fork leaves behind.
static OWNER: AtomicUsize = AtomicUsize::new(NOBODY);
/// Whether the runtime is about to be destroyed. Every use of it holds this for reading.
static EXITING: RwLock<bool> = RwLock::new(false);

pub struct Runtime {
    pub api: Api,
    pub platform: Id,
    pub device: Id,
    pub context: Id,
    /// Each running kernel has a queue to itself.
    pub idle_queues: Lock<Vec<Id>>,
}

/// Runs `work` on the runtime, with signals blocked for the threads that it may start.
pub fn with<T>(work: impl FnOnce(&Runtime) -> Result<T, String>) -> Result<T, String> {
    let generation = process::generation();
    if OWNER
        .compare_exchange(NOBODY, generation, SeqCst, SeqCst)
        .is_err_and(|owner| owner != generation)
    {
        return Err(
            "OpenCL cannot be used in the forked child of a process that has used it".into(),
        );
    }
    let exiting = EXITING.read().unwrap_or_else(PoisonError::into_inner);
    if *exiting {
        return Err(SHUT_DOWN.into());
    }
    os::without_signals(|| work(RUNTIME.get_or_init(find).as_ref().map_err(String::clone)?))
}

pub fn has_shut_down() -> bool {
    OWNER.load(SeqCst) == process::generation()
        && *EXITING.read().unwrap_or_else(PoisonError::into_inner)
}

/// Makes exit wait for running kernels before the destructors that exist by now, and start no
/// others. The runtime makes some of its static objects only when it first needs them.
pub fn guard_exit() {
    extern "C" fn on_exit() {
        if OWNER.load(SeqCst) == process::generation() {
            *EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
        }
    }
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::atexit(on_exit) };
}

fn find() -> Result<Runtime, String> {
    let mut reasons = String::new();
    for path in candidates() {
        match Runtime::open(&path) {
            Ok(runtime) => return Ok(runtime),
            Err(reason) => reasons += &format!("\n  {reason}"),
        }
    }
    Err(format!(
        "SPIR-V needs an OpenCL runtime for the CPU, such as Intel's: put its folder on \
         LD_LIBRARY_PATH, or its library in ZESCORE_SOFT_OPENCL{reasons}"
    ))
}

/// Lists the libraries to try. Intel's runtime comes before the ICD loader, which would start every
/// vendor's driver.
fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = &driver().settings.opencl {
        return vec![chosen.clone()];
    }
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let conda = std::env::split_paths(&search_path)
        .map(|folder| folder.join("intel-ocl-cpu/libintelocl.so"));
    let usual = ["libintelocl.so", "libOpenCL.so.1"].map(PathBuf::from);
    conda.filter(|path| path.exists()).chain(usual).collect()
}

impl Runtime {
    fn open(path: &Path) -> Result<Self, String> {
        let api = Api::open(path).map_err(|error| error.to_string())?;
        let (mut platforms, mut count) = ([Id::default(); 16], 0);
        // SAFETY: there is room for as many platforms as are asked for.
        unsafe {
            (api.clGetPlatformIDs)(platforms.len() as u32, platforms.as_mut_ptr(), &mut count)
        };
        let (platform, device) = platforms
            .into_iter()
            .take(count as usize)
            .find_map(|platform| Some((platform, spirv_cpu(&api, platform)?)))
            .ok_or_else(|| format!("{}: no CPU device takes SPIR-V", path.display()))?;
        // SAFETY: the list of devices has one element.
        let context = api::create("clCreateContext", |status| unsafe {
            (api.clCreateContext)(0, 1, &device, 0, 0, status)
        })?;
        Ok(Self {
            api,
            platform,
            device,
            context,
            idle_queues: Lock::default(),
        })
    }
}

fn spirv_cpu(api: &Api, platform: Id) -> Option<Id> {
    let mut device = Id::default();
    // SAFETY: there is room for one device.
    let status =
        unsafe { (api.clGetDeviceIDs)(platform, api::DEVICE_TYPE_CPU, 1, &mut device, null_mut()) };
    api::check(status, "clGetDeviceIDs").ok()?;
    // SAFETY: `text` passes a buffer with its size.
    let languages = api::text(|size, text, needed| unsafe {
        (api.clGetDeviceInfo)(device, api::DEVICE_IL_VERSION, size, text, needed)
    });
    languages.contains("SPIR-V").then_some(device)
}
