//! The regions that the program has marked.

use std::sync::OnceLock;

use zescore_adapter::definitions::{Region, Role, UserRole};
use zescore_adapter::record::Measurement;

use crate::misuse::Misuse;
use crate::table::{Entry, Table};

static REGIONS: Table<Identity, Details> = Table::new(0x5e61_0000);

pub type UserRegion = Entry<Identity, Details>;

/// The arguments with which the program describes a region.
#[derive(Clone, Copy)]
pub struct Mark<'a> {
    pub name: &'a [u8],
    pub kind: Kind,
    pub file: &'a [u8],
    pub line: u32,
}

/// The bits `SCOREP_USER_REGION_TYPE_*`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Kind(u32);

#[derive(PartialEq, Eq, Hash)]
pub struct Identity {
    name: String,
    /// `None` for a region that is known by its name alone.
    place: Option<Place>,
}

pub struct Details {
    kind: Kind,
    place: Place,
    /// Settled by the first visit at the latest, so that all threads define the same region.
    group: OnceLock<Option<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    file: String,
    line: u32,
}

impl UserRegion {
    #[inline]
    pub fn of_handle(handle: u64) -> Option<Self> {
        REGIONS.get(handle)
    }

    /// The region with this name at this place in the source.
    pub fn at(mark: Mark) -> Self {
        let details = Details::of(mark);
        let identity = Identity {
            place: Some(details.place.clone()),
            ..Identity::named(mark.name)
        };
        REGIONS.intern(identity, details, |_| Identity::of_others())
    }

    /// The region with this name, as its first mark has described it.
    pub fn named(mark: Mark) -> Self {
        REGIONS.intern(Identity::named(mark.name), Details::of(mark), |_| {
            Identity::of_others()
        })
    }

    pub fn find(name: &[u8]) -> Option<Self> {
        (REGIONS.find(&Identity::named(name))).or_else(|| REGIONS.find(&Identity::of_others()))
    }

    /// Whether it stands for all regions for which there was no room.
    pub fn is_of_others(self) -> bool {
        REGIONS.is_full() && self.name() == Measurement::OTHERS
    }

    pub fn name(self) -> &'static str {
        &self.key.name
    }

    pub fn is_dynamic(self) -> bool {
        self.value.kind.has(Kind::DYNAMIC)
    }

    pub fn set_group(self, group: &[u8]) -> Result<(), Misuse<'static>> {
        let group = String::from_utf8_lossy(group);
        match self.value.group.get_or_init(|| Some(group.to_string())) {
            Some(settled) if *settled == group => Ok(()),
            _ => Err(Misuse::LateGroup(self.name())),
        }
    }

    pub fn definition(self) -> Region {
        let Details { kind, place, group } = self.value;
        Region {
            file: (!place.file.is_empty()).then(|| place.file.clone()),
            lines: [place.line, 0],
            group: group.get_or_init(|| None).clone(),
            ..Region::new(self.name(), Role::User(kind.role()))
        }
    }
}

impl Identity {
    fn of_others() -> Self {
        Self::named(Measurement::OTHERS.as_bytes())
    }

    fn named(name: &[u8]) -> Self {
        Self {
            name: String::from_utf8_lossy(name).into_owned(),
            place: None,
        }
    }
}

impl Details {
    fn of(mark: Mark) -> Self {
        Self {
            kind: mark.kind,
            place: Place {
                file: String::from_utf8_lossy(mark.file).into_owned(),
                line: mark.line,
            },
            group: OnceLock::new(),
        }
    }
}

impl Kind {
    const FUNCTION: u32 = 1;
    const LOOP: u32 = 2;
    const DYNAMIC: u32 = 4;
    const PHASE: u32 = 8;

    fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    fn role(self) -> UserRole {
        const STRONGEST_FIRST: [(u32, UserRole); 4] = [
            (Kind::PHASE, UserRole::Phase),
            (Kind::LOOP, UserRole::Loop),
            (Kind::FUNCTION, UserRole::Function),
            (Kind::DYNAMIC, UserRole::Dynamic),
        ];
        let role = STRONGEST_FIRST.iter().find(|(bit, _)| self.has(*bit));
        role.map_or(UserRole::Code, |&(_, role)| role)
    }
}
