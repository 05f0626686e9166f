//! What each function of the runtime and the driver is for.
//!
//! CUPTI is asked for the names, and going by the name covers functions yet to come.

use cupti_sys::*;

use crate::Cupti;
use crate::dynamic::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CudaApi {
    Driver,
    Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Launch,
    /// The function launches a graph.
    Replay,
    /// The function copies or fills.
    Transfer,
    /// Only the driver's functions have this purpose and the next three.
    Allocate(Memory),
    Free,
    BeginCapture,
    EndCapture,
    Wait,
    /// The function is the driver's, and switches a profiler on or off.
    Profile(bool),
    /// The function only asks, and is called in great numbers.
    Query,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Host,
    Device,
    /// The memory is on the device, in rows.
    Pitched,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamArgument {
    None,
    /// The stream is at this offset among the arguments.
    At(usize),
    /// The stream is in the launch configuration that the first argument points at.
    InConfig,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// A unique number below [`Self::COUNT`].
    pub index: usize,
    pub api: CudaApi,
    /// The name as the program's source has it, but for the driver's `_v2` and `_ptsz`.
    pub name: String,
    pub purpose: Purpose,
    pub(crate) stream: StreamArgument,
    /// To this function, the null stream is the calling thread's own.
    pub(crate) is_per_thread: bool,
    /// CUPTI tells which kernel a call launches.
    pub(crate) names_kernel: bool,
    /// The function returns an error code. A few of the runtime's return something else.
    pub(crate) returns_code: bool,
}

impl CudaApi {
    pub(crate) fn domain(self) -> CUpti_CallbackDomain {
        match self {
            Self::Driver => CUPTI_CB_DOMAIN_DRIVER_API,
            Self::Runtime => CUPTI_CB_DOMAIN_RUNTIME_API,
        }
    }
}

impl Function {
    /// CUDA 13.0 has 807 ids in the driver, and fewer in the runtime.
    const IDS: u32 = 2048;
    pub const COUNT: usize = 2 * Self::IDS as usize;

    pub(crate) fn index_of(api: CudaApi, id: CUpti_CallbackId) -> Option<usize> {
        (id < Self::IDS).then_some(2 * id as usize + api as usize)
    }

    pub(crate) fn id(&self) -> CUpti_CallbackId {
        (self.index / 2) as u32
    }

    /// All functions that this CUPTI knows, by index.
    pub(crate) fn all(cupti: &Cupti) -> Vec<Option<Self>> {
        let function = |index: usize| {
            let (api, mut name) = (
                [CudaApi::Driver, CudaApi::Runtime][index % 2],
                std::ptr::null(),
            );
            let id = (index / 2) as u32;
            // SAFETY: the pointer is valid for writing, and gets a terminated string.
            let name = unsafe {
                let get = cupti.functions.cuptiGetCallbackName?;
                (id > 0 && get(api.domain(), id, &mut name) == CUPTI_SUCCESS)
                    .then(|| text(name))??
            };
            name.contains("cu").then(|| Self::new(index, api, &name))
        };
        (0..Self::COUNT).map(function).collect()
    }

    fn new(index: usize, api: CudaApi, name: &str) -> Self {
        // The runtime's names end in the version that brought them, as in `cudaMalloc_v3020`.
        let versioned = name
            .rsplit_once("_v")
            .filter(|(_, version)| version.parse().is_ok_and(|number: u32| number >= 1000));
        let name = versioned.map_or(name, |(name, _)| name);
        let base = name
            .trim_start_matches('_')
            .split('_')
            .next()
            .unwrap_or(name);
        let offset = STREAM_ARGUMENTS.iter().find(|(known, _)| *known == name);
        let purpose = match api {
            CudaApi::Driver => purpose_in_driver(base, name),
            CudaApi::Runtime => None,
        };
        Self {
            index,
            api,
            name: name.to_owned(),
            purpose: purpose.unwrap_or_else(|| purpose_of(base)),
            stream: match offset {
                Some(&(_, offset)) => StreamArgument::At(offset),
                None if base == "cuLaunchKernelEx" => StreamArgument::InConfig,
                None => StreamArgument::None,
            },
            is_per_thread: name.ends_with("_ptsz") || name.ends_with("_ptds"),
            returns_code: api == CudaApi::Driver
                || (name.starts_with("cuda")
                    && !name.starts_with("cudaGetError")
                    && name != "cudaCreateChannelDesc"),
            names_kernel: base.starts_with("cuLaunchKernel") || base == "cuLaunchCooperativeKernel",
        }
    }
}

/// Gives the purposes that only the driver's functions have. We read the arguments of those that
/// allocate and free, so only known names count.
fn purpose_in_driver(base: &str, name: &str) -> Option<Purpose> {
    Some(match name.trim_end_matches("_ptsz") {
        "cuMemAlloc_v2"
        | "cuMemAllocManaged"
        | "cuMemAllocAsync"
        | "cuMemAllocFromPoolAsync"
        | "cuMemCreate" => Purpose::Allocate(Memory::Device),
        "cuMemAllocPitch_v2" => Purpose::Allocate(Memory::Pitched),
        "cuMemAllocHost_v2" | "cuMemHostAlloc" => Purpose::Allocate(Memory::Host),
        "cuMemFree_v2" | "cuMemFreeAsync" | "cuMemFreeHost" | "cuMemRelease" => Purpose::Free,
        _ if base.starts_with("cuStreamBeginCapture") => Purpose::BeginCapture,
        _ if base == "cuStreamEndCapture" => Purpose::EndCapture,
        "cuProfilerStart" => Purpose::Profile(true),
        "cuProfilerStop" => Purpose::Profile(false),
        _ => return None,
    })
}

fn purpose_of(base: &str) -> Purpose {
    let verb = base.trim_start_matches("cuda").trim_start_matches("cu");
    let starts = |parts: &[&str]| parts.iter().any(|part| verb.starts_with(part));
    let has = |parts: &[&str]| parts.iter().any(|part| verb.contains(part));
    let asks = has(&["Get", "Query", "Peek", "IsCapturing", "CallConfiguration"]);
    match verb {
        "GraphLaunch" => Purpose::Replay,
        _ if starts(&["Launch"]) && !has(&["HostFunc"]) => Purpose::Launch,
        _ if starts(&["Memcpy", "Memset"]) => Purpose::Transfer,
        _ if has(&["Synchronize"]) => Purpose::Wait,
        // The exceptions load code, or start the driver.
        _ if asks && !starts(&["Module", "Library", "GetDeviceCount"]) => Purpose::Query,
        _ => Purpose::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_the_purpose() {
        use Purpose::*;
        for (given, name, purpose) in [
            (
                "cudaLaunchKernel_ptsz_v7000",
                "cudaLaunchKernel_ptsz",
                Launch,
            ),
            ("cudaLaunchHostFunc_v10000", "cudaLaunchHostFunc", Other),
            ("cudaMalloc_v3020", "cudaMalloc", Other),
            ("__cudaGetKernel_v13000", "__cudaGetKernel", Query),
            ("cuGraphLaunch_ptsz", "cuGraphLaunch_ptsz", Replay),
            ("cuGraphAddMemcpyNode", "cuGraphAddMemcpyNode", Other),
            ("cuMemsetD8_v2_ptds", "cuMemsetD8_v2_ptds", Transfer),
            ("cuMemFreeAsync_ptsz", "cuMemFreeAsync_ptsz", Free),
            ("cuModuleGetFunction", "cuModuleGetFunction", Other),
            ("cuCtxSynchronize_v2", "cuCtxSynchronize_v2", Wait),
        ] {
            let api = [CudaApi::Driver, CudaApi::Runtime][usize::from(given.contains("cuda"))];
            let function = Function::new(0, api, given);
            assert_eq!((&*function.name, function.purpose), (name, purpose));
        }
    }
}
