//! The regions that the program has marked.

use std::sync::OnceLock;

use zescore_adapter::definitions::{Region, Role, UserRole};
use zescore_adapter::record::Measurement;

use crate::misuse::Misuse;
use crate::table::{Table, TableEntry};

static REGIONS: Table<Identity, Details> = Table::new(0x5e61_0000);

pub type UserRegion = TableEntry<Identity, Details>;

/// The arguments with which the program describes a region.
#[derive(Clone, Copy)]
pub struct RegionArguments<'a> {
    pub name: &'a [u8],
    pub kind: RegionType,
    pub file: &'a [u8],
    pub line: u32,
}

/// The bits `SCOREP_USER_REGION_TYPE_*`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct RegionType(u32);

#[derive(PartialEq, Eq, Hash)]
pub struct Identity {
    name: String,
    /// The position is `None` for a region that is known by its name alone.
    position: Option<SourcePosition>,
}

pub struct Details {
    kind: RegionType,
    position: SourcePosition,
    /// The group is fixed by the first visit at the latest, so that all threads define the same
    /// region.
    group: OnceLock<Option<String>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct SourcePosition {
    file: String,
    line: u32,
}

impl UserRegion {
    #[inline]
    pub fn of_handle(handle: u64) -> Option<Self> {
        REGIONS.get(handle)
    }

    /// The region with this name at this place in the source.
    pub fn at(arguments: RegionArguments) -> Self {
        let details = Details::of(arguments);
        let identity = Identity {
            position: Some(details.position.clone()),
            ..Identity::named(arguments.name)
        };
        REGIONS.intern(identity, details, |_| Identity::of_others())
    }

    /// The region with this name, as the first call has described it.
    pub fn named(arguments: RegionArguments) -> Self {
        REGIONS.intern(
            Identity::named(arguments.name),
            Details::of(arguments),
            |_| Identity::of_others(),
        )
    }

    pub fn find(name: &[u8]) -> Option<Self> {
        (REGIONS.find(&Identity::named(name))).or_else(|| REGIONS.find(&Identity::of_others()))
    }

    /// Whether this region stands for all regions for which there was no room.
    pub fn is_of_others(self) -> bool {
        REGIONS.is_full() && self.name() == Measurement::OTHERS
    }

    pub fn name(self) -> &'static str {
        &self.key.name
    }

    pub fn is_dynamic(self) -> bool {
        self.value.kind.has(RegionType::DYNAMIC)
    }

    pub fn set_group(self, group: &[u8]) -> Result<(), Misuse<'static>> {
        let group = String::from_utf8_lossy(group);
        match self.value.group.get_or_init(|| Some(group.to_string())) {
            Some(fixed) if *fixed == group => Ok(()),
            _ => Err(Misuse::LateGroup(self.name())),
        }
    }

    pub fn definition(self) -> Region {
        let Details {
            kind,
            position,
            group,
        } = self.value;
        Region {
            file: (!position.file.is_empty()).then(|| position.file.clone()),
            lines: [position.line, 0],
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
            position: None,
        }
    }
}

impl Details {
    fn of(arguments: RegionArguments) -> Self {
        Self {
            kind: arguments.kind,
            position: SourcePosition {
                file: String::from_utf8_lossy(arguments.file).into_owned(),
                line: arguments.line,
            },
            group: OnceLock::new(),
        }
    }
}

impl RegionType {
    const FUNCTION: u32 = 1;
    const LOOP: u32 = 2;
    const DYNAMIC: u32 = 4;
    const PHASE: u32 = 8;

    fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    fn role(self) -> UserRole {
        const STRONGEST_FIRST: [(u32, UserRole); 4] = [
            (RegionType::PHASE, UserRole::Phase),
            (RegionType::LOOP, UserRole::Loop),
            (RegionType::FUNCTION, UserRole::Function),
            (RegionType::DYNAMIC, UserRole::Dynamic),
        ];
        let role = STRONGEST_FIRST.iter().find(|(bit, _)| self.has(*bit));
        role.map_or(UserRole::Code, |&(_, role)| role)
    }
}
