//! The regions of calls and of device work, each defined at its first use.

use std::ffi::{CStr, CString};

use hashbrown::HashMap;
use parking_lot::Mutex;
use zescore_adapter::config::Classes;
use zescore_adapter::definitions::{KernelResources, Region, RegionId, Role};
use zescore_adapter::event::Detail;
use zescore_adapter::record::RegionRef;
use zescore_cupti::{ActivityKind, CudaApi, Driver, Function, Purpose};
use zescore_runtime::Session;
use zescore_runtime::device::{
    CommandKind, CommandRegions, define_kernel, kernel_region, labelled,
};

pub struct CudaRegions {
    session: &'static Session,
    classes: Classes,
    /// The region of each kernel, and whether its resources have been noted.
    kernels: Mutex<HashMap<CString, (Option<RegionId>, bool)>>,
    commands: CommandRegions,
}

impl CudaRegions {
    pub fn new(session: &'static Session, classes: Classes) -> Self {
        Self {
            session,
            classes,
            kernels: Mutex::default(),
            commands: CommandRegions::new(session, in_group),
        }
    }

    /// Whether the classes ask for the calls of `function`.
    pub fn is_on(&self, function: &Function) -> bool {
        let has = |class| self.classes.contains(class);
        match (function.api, function.purpose) {
            (_, Purpose::Query) if !has(Classes::POLLING) => false,
            (CudaApi::Runtime, _) => has(Classes::RUNTIME),
            (CudaApi::Driver, Purpose::Wait) if has(Classes::SYNC) && !has(Classes::RUNTIME) => {
                true
            }
            (CudaApi::Driver, _) => has(Classes::API),
        }
    }

    /// Gives a call's region, or `None` if it is filtered or its class is off.
    pub fn call(&self, function: &Function) -> Option<RegionRef> {
        let file = match function.api {
            CudaApi::Driver => "CUDRV",
            CudaApi::Runtime => "CUDART",
        };
        let group = match function.purpose {
            Purpose::Wait => Region::WAITS,
            _ if function.name.starts_with("cuLink") => Region::JIT,
            _ => "API",
        };
        let region = Region {
            file: Some(file.to_owned()),
            ..in_group(Region::new(&function.name, Role::Call), group)
        };
        self.is_on(function).then(|| self.session.region(region))?
    }

    /// Gives a kernel's region, or `None` if it is filtered. The first `resources` count.
    pub fn kernel(&self, symbol: &CStr, resources: Option<KernelResources>) -> Option<RegionId> {
        let mut kernels = self.kernels.lock();
        match kernels.get(symbol) {
            Some(&(region, is_noted)) if is_noted || resources.is_none() => region,
            _ => {
                let region = define_kernel(self.session, describe_kernel(symbol), resources);
                kernels.insert(symbol.to_owned(), (region, resources.is_some()));
                region
            }
        }
    }

    /// Gives the region of a launch that is under way, whose kernel has the region `own`.
    #[inline]
    pub fn launch<'a>(
        &self,
        own: RegionId,
        symbol: impl FnOnce() -> Option<&'a CStr>,
    ) -> Option<RegionId> {
        labelled(self.session, own, || {
            describe_kernel(symbol().unwrap_or_default())
        })
    }

    pub fn work(&self, work: ActivityKind) -> Option<(RegionId, Detail)> {
        Some(match work {
            ActivityKind::Kernel(symbol, shape, resources) => {
                (self.kernel(symbol, Some(resources))?, Detail::Kernel(shape))
            }
            ActivityKind::Copy(bytes, direction) => (
                self.commands.of(CommandKind::Copy(direction)),
                Detail::Copy { bytes, direction },
            ),
            ActivityKind::Fill(bytes) => {
                (self.commands.of(CommandKind::Fill), Detail::Fill { bytes })
            }
        })
    }

    pub fn replay(&self) -> RegionId {
        self.commands.of(CommandKind::Replay)
    }
}

fn describe_kernel(symbol: &CStr) -> Region {
    in_group(kernel_region(&symbol.to_string_lossy()), "KERNEL")
}

/// Puts a region into one of CUDA's groups. As in Score-P, the group's name is also its file.
fn in_group(region: Region, group: &str) -> Region {
    let region = region.of(&Driver::api(), group);
    Region {
        file: region.group.clone(),
        ..region
    }
}
