//! The regions of kernels. Other sources may know their names better than the device's API does.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use zescore_adapter::definitions::{KernelResources, Region, RegionId, Role};

use crate::{PerProcess, Session, functions, sources};

/// The name that a program has given to the kernels which a library is about to launch for it.
#[derive(Clone, Copy)]
pub struct KernelLabel {
    /// Equal names have to be at the same address.
    pub name: &'static str,
    /// The label is only for kernels whose symbols contain this, since the library may also run
    /// code of the program's that launches others.
    pub mark: &'static str,
}

/// The address of a label's name, and a kernel's own region.
type LabelledKernel = (usize, RegionId);

/// This spares a launch the look at [`LABEL`] in a program that has no labels.
static HAS_LABELS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LABEL: Cell<Option<KernelLabel>> = const { Cell::new(None) };
}

/// The region of the kernel with this symbol, under the best name that a source has for it.
pub fn kernel_region(symbol: &str) -> Region {
    match sources().iter().find_map(|it| (it.name_kernel)(symbol)) {
        Some(name) => Region {
            symbol: Some(symbol.to_owned()),
            ..Region::new(&name, Role::Kernel)
        },
        None => Region::kernel(symbol),
    }
}

/// Defines a kernel at a launch, unless the filter excludes it. Its file and line are those of its
/// first launch, which are looked up only once.
pub fn define_kernel(
    session: &Session,
    kernel: Region,
    resources: Option<KernelResources>,
) -> Option<RegionId> {
    /// A program that makes kernels without end would fill the table.
    const MOST_KERNELS: usize = 1 << 16;
    /// The region of each kernel by its hash, and whether its resources have been noted.
    type Kernels = HashMap<u64, (Option<RegionId>, bool)>;
    static KNOWN: PerProcess<Mutex<Kernels>> = PerProcess::new();
    let known = &mut *KNOWN.get_or_init(Mutex::default).lock();
    let key = known.hasher().hash_one(&kernel);
    if known.len() >= MOST_KERNELS && !known.contains_key(&key) {
        return session.region(kernel).map(|it| it.id);
    }
    let (region, has_resources) = known.entry(key).or_insert_with(|| {
        let placed = match functions::place_in_program() {
            Some(place) => kernel.at(place),
            None => kernel,
        };
        (session.region(placed).map(|it| it.id), false)
    });
    if let Some((region, resources)) = region.zip(resources).filter(|_| !*has_resources) {
        session.measurement.resources(region, resources);
        *has_resources = true;
    }
    *region
}

/// Sets the label for the calling thread's next launches.
pub fn set_kernel_label(label: Option<KernelLabel>) {
    HAS_LABELS.store(true, Relaxed);
    LABEL.set(label);
}

/// Gives the region under which the launch of a `kernel` is recorded now, or `None` if the filter
/// excludes its label. `describe` gives the kernel's own region, and is seldom called.
#[inline]
pub fn labelled(
    session: &Session,
    kernel: RegionId,
    describe: impl FnOnce() -> Region,
) -> Option<RegionId> {
    static KNOWN: PerProcess<RwLock<HashMap<LabelledKernel, Option<RegionId>>>> = PerProcess::new();
    let Some(label) = HAS_LABELS.load(Relaxed).then(|| LABEL.get()).flatten() else {
        return Some(kernel);
    };
    let (known, key) = (
        KNOWN.get_or_init(RwLock::default),
        (label.name.as_ptr().addr(), kernel),
    );
    if let Some(&region) = known.read().get(&key) {
        return region;
    }
    let own = describe();
    let symbol = own.symbol.as_deref().unwrap_or_default();
    let region = match symbol.contains(label.mark) {
        true => {
            let name = label.name.to_owned();
            define_kernel(session, Region { name, ..own }, None)
        }
        false => Some(kernel),
    };
    known.write().insert(key, region);
    region
}
