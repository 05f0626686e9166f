//! Regions that a program begins by name, and ends in the reverse order on each thread.

use std::cell::RefCell;

use hashbrown::HashMap;
use parking_lot::RwLock;
use zescore_adapter::definitions::{Region, RegionId, Role};
use zescore_adapter::event::Note;
use zescore_adapter::record::{Measurement, RegionRef};
use zescore_setup::Setup;

use crate::fork::PerProcess;
use crate::functions;
use crate::session::Session;
use crate::shield::light_shield;

/// The most names of one kind of range, and the most bytes in all of them.
const MOST_NAMES: (usize, usize) = (1 << 16, 8 << 20);

/// One kind of range of a source's. A thread's ranges of one kind are a stack.
pub struct Ranges {
    setup: &'static Setup,
    group: &'static str,
    role: Role,
    known: PerProcess<RwLock<KnownRanges>>,
}

#[derive(Default)]
struct KnownRanges {
    /// The region of each key, unless the filter excludes it.
    regions: HashMap<Box<[u8]>, Option<RegionRef>>,
    bytes: usize,
}

struct OpenRange {
    kind: *const Ranges,
    /// A forked child has another session, and none of its parent's ranges.
    session: *const Session,
    /// The region, unless it is filtered, or has been left together with a range around it.
    region: Option<RegionId>,
}

thread_local! {
    static OPEN: RefCell<Vec<OpenRange>> = const { RefCell::new(Vec::new()) };
}

impl Ranges {
    /// The regions are [filed under](Region::of) the source's API, in this `group`.
    pub const fn new(setup: &'static Setup, group: &'static str, role: Role) -> Self {
        Self {
            setup,
            group,
            role,
            known: PerProcess::new(),
        }
    }

    /// Begins the range with this name, and the measurement if need be. It may be called from C.
    pub fn begin(&'static self, name: &[u8]) {
        self.begin_keyed(name, |region| Region {
            name: String::from_utf8_lossy(name).into_owned(),
            ..region
        });
    }

    /// Begins a range whose name takes work to find. `describe` fills in a region that has no name,
    /// and is called only for a new `key`.
    pub fn begin_keyed(&'static self, key: &[u8], describe: impl FnOnce(Region) -> Region) {
        light_shield(|| {
            let session = Session::get()?;
            let region = self.region(session, key, describe);
            let open = OpenRange {
                kind: self,
                session,
                region: region.map(|it| it.id),
            };
            OPEN.try_with(|all| all.borrow_mut().push(open)).ok()?;
            region.map(|region| functions::enter(session, region, Note::None))
        });
    }

    /// Ends the thread's innermost range of this kind, and whatever is still open inside it.
    pub fn end(&'static self) {
        let end = |all: &RefCell<Vec<OpenRange>>| {
            let (session, all) = (Session::running()?, &mut *all.borrow_mut());
            let is_ours =
                |it: &OpenRange| std::ptr::eq(it.kind, self) && std::ptr::eq(it.session, session);
            let index = all.iter().rposition(is_ours)?;
            let region = all.remove(index).region?;
            all[index..]
                .iter_mut()
                .for_each(|inner| inner.region = None);
            Some(session.on_thread(|thread| thread.leave_region(region)))
        };
        light_shield(|| OPEN.try_with(end));
    }

    fn region(
        &self,
        session: &Session,
        key: &[u8],
        describe: impl FnOnce(Region) -> Region,
    ) -> Option<RegionRef> {
        let known = self.known.get_or_init(RwLock::default);
        let is_full = {
            let known = known.read();
            if let Some(&region) = known.regions.get(key) {
                return region;
            }
            known.regions.len() >= MOST_NAMES.0 || known.bytes >= MOST_NAMES.1
        };
        let named = |name| Region::new(name, self.role).of(&self.setup.api(), self.group);
        if is_full {
            let measurement = &session.measurement;
            measurement.notice_others(&format!("names of {} regions", self.setup.name));
            return session.region(named(Measurement::OTHERS));
        }
        let region = session.region(describe(named("")));
        let known = &mut known.write();
        known.bytes += key.len();
        known.regions.insert(key.into(), region);
        region
    }
}
