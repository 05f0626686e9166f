//! The metrics that the program has declared.

use zescore_adapter::definitions::Metric;
use zescore_adapter::event::Number;
use zescore_adapter::record::Measurement;

use crate::misuse::Misuse;
use crate::table::{Table, TableEntry};

static METRICS: Table<Metric, ()> = Table::new(0x3e71_0000);

pub type UserMetric = TableEntry<Metric, ()>;

impl UserMetric {
    #[inline]
    pub fn of_handle(handle: u64) -> Option<Self> {
        METRICS.get(handle)
    }

    /// Declares a metric. `kind` is one of `SCOREP_USER_METRIC_TYPE_*`.
    pub fn declare<'a>(name: &'a [u8], unit: &[u8], kind: u32) -> Result<Self, Misuse<'a>> {
        let zero = match kind {
            0 => Number::Signed(0),
            1 => Number::Unsigned(0),
            2 => Number::real(0.0),
            _ => return Err(Misuse::UnknownType(name)),
        };
        let [name, unit] = [name, unit].map(|text| String::from_utf8_lossy(text).into_owned());
        let fold = |metric| Metric {
            name: Measurement::OTHERS.to_owned(),
            unit: String::new(),
            ..metric
        };
        Ok(METRICS.intern(Metric { name, unit, zero }, (), fold))
    }
}
