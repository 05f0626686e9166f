//! The names of kernels, which other sources may know better than the device's API does.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hashbrown::HashMap;
use parking_lot::RwLock;
use zescore_adapter::definitions::{Region, RegionId, Role};

use crate::{PerProcess, Session, sources};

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
    let region = match own
        .symbol
        .as_ref()
        .is_some_and(|it| it.contains(label.mark))
    {
        true => session
            .region(Region {
                name: label.name.to_owned(),
                ..own
            })
            .map(|it| it.id),
        false => Some(kernel),
    };
    known.write().insert(key, region);
    region
}
