//! One thread's copy of the session's ids, which spares it the lock around the definitions.

use hashbrown::HashMap;
use zescore_adapter::definitions::{MetricId, Region, Role, TextId};
use zescore_adapter::record::RegionRef;
use zescore_runtime::Session;

use crate::metric::UserMetric;
use crate::region::UserRegion;

pub struct Ids {
    session: &'static Session,
    regions: Vec<Option<KnownRegion>>,
    metrics: Vec<Option<MetricId>>,
    names: HashMap<Box<[u8]>, UserRegion>,
    texts: HashMap<Box<[u8]>, TextId>,
    pause: Option<RegionRef>,
}

pub struct KnownRegion {
    /// The definition, or `None` if the filter excludes it.
    pub defined: Option<RegionRef>,
    pub visits: i64,
    /// The region has had to end with one around it, so its own end may still come.
    pub was_cut_short: bool,
}

impl Ids {
    pub fn new(session: &'static Session) -> Self {
        Self {
            session,
            regions: Vec::new(),
            metrics: Vec::new(),
            names: HashMap::new(),
            texts: HashMap::new(),
            pause: None,
        }
    }

    #[inline]
    pub fn region(&mut self, region: UserRegion) -> &mut KnownRegion {
        slot(&mut self.regions, region.index).get_or_insert_with(|| {
            if region.is_of_others() {
                self.session.measurement.notice_others("user regions");
            }
            KnownRegion {
                defined: self.session.region(region.definition()),
                visits: 0,
                was_cut_short: false,
            }
        })
    }

    pub fn metric(&mut self, metric: UserMetric) -> MetricId {
        let define = || self.session.measurement.metric(metric.key.clone());
        *slot(&mut self.metrics, metric.index).get_or_insert_with(define)
    }

    /// The region that `look_up` has once given for this name.
    pub fn named(
        &mut self,
        name: &[u8],
        look_up: impl FnOnce() -> Option<UserRegion>,
    ) -> Option<UserRegion> {
        match self.names.get(name) {
            Some(&region) => Some(region),
            None => look_up().inspect(|&region| {
                if !region.is_of_others() {
                    self.names.insert(name.into(), region);
                }
            }),
        }
    }

    pub fn text(&mut self, text: &[u8]) -> TextId {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let (measurement, string) = (&self.session.measurement, String::from_utf8_lossy(text));
            let own = measurement.text_if_there_is_room(&string);
            self.texts.extend(own.map(|id| (text.into(), id)));
            own.unwrap_or_else(|| measurement.text(&string))
        })
    }

    pub fn pause(&mut self) -> RegionRef {
        let measurement = &self.session.measurement;
        let define = || measurement.region(Region::new("MEASUREMENT OFF", Role::Pause));
        *self.pause.get_or_insert_with(define)
    }
}

#[inline]
fn slot<T>(slots: &mut Vec<Option<T>>, index: usize) -> &mut Option<T> {
    if slots.len() <= index {
        slots.resize_with(index + 1, || None);
    }
    &mut slots[index]
}
