//! Calls that break the API's rules. The program runs on, and the user gets a notice.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use zescore_runtime::{PerProcess, Session};

pub type Result<'a, T = ()> = std::result::Result<T, Misuse<'a>>;

#[derive(Clone, Copy)]
pub enum Misuse<'a> {
    Null,
    UnsetRegion,
    UnsetMetric,
    NotOpen(&'a [u8]),
    Overlap { outer: &'a str, inner: &'a str },
    LateGroup(&'a str),
    UnknownType(&'a [u8]),
    WrongType(&'a str),
}

impl Misuse<'_> {
    /// Gives the user a notice. Only the first misuse of each kind gets one, so one in a loop costs
    /// neither time nor memory.
    #[cold]
    pub fn report(self, session: &Session) {
        static REPORTED: PerProcess<AtomicU32> = PerProcess::new();
        let bit = self.bit();
        if let Some(reported) = REPORTED.get_or_make(|| Some(AtomicU32::new(0)))
            && reported.load(Relaxed) & bit == 0
            && reported.fetch_or(bit | self.consequences(), Relaxed) & bit == 0
        {
            session.measurement.notice(&self.to_string());
        }
    }

    /// The kinds of misuse that follow from this one: a failed initialisation leaves its handle
    /// unset.
    fn consequences(self) -> u32 {
        match self {
            Self::Null => Self::UnsetRegion.bit() | Self::UnsetMetric.bit(),
            Self::UnknownType(_) => Self::UnsetMetric.bit(),
            _ => 0,
        }
    }

    fn bit(self) -> u32 {
        1 << match self {
            Self::Null => 0,
            Self::UnsetRegion => 1,
            Self::UnsetMetric => 2,
            Self::NotOpen(_) => 3,
            Self::Overlap { .. } => 4,
            Self::LateGroup(_) => 5,
            Self::UnknownType(_) => 6,
            Self::WrongType(_) => 7,
        }
    }
}

impl fmt::Display for Misuse<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = String::from_utf8_lossy;
        match *self {
            Self::Null => write!(f, "a call of the user API with a null pointer was ignored"),
            Self::UnsetRegion => {
                write!(f, "a call with an uninitialised region handle was ignored")
            }
            Self::UnsetMetric => {
                write!(f, "a value for an uninitialised metric handle was ignored")
            }
            Self::NotOpen(name) => write!(
                f,
                "an end of the region {:?} was ignored, since it was not open on that thread",
                text(name)
            ),
            Self::Overlap { outer, inner } => write!(
                f,
                "the region {inner:?} was still open at the end of {outer:?}, and ends with it"
            ),
            Self::LateGroup(name) => write!(
                f,
                "a group for the region {name:?} was ignored, since it had a visit or a group already"
            ),
            Self::UnknownType(name) => write!(
                f,
                "the metric {:?} was ignored, since its type is none of SCOREP_USER_METRIC_TYPE_*",
                text(name)
            ),
            Self::WrongType(name) => write!(
                f,
                "a value of another type was converted to that of the metric {name:?}"
            ),
        }
    }
}
