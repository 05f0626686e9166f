//! Regions, and the groups under which viewers list them.

use std::collections::BTreeMap;

use otf2_sys::*;
use zescore_journal::definitions::{Pattern, Region, Role, UserRole};

use crate::library::{DefinitionWriter, RegionDefinition, Result};
use crate::paradigms;

/// Every archive of Score-P's has these, whether it uses them or not.
const ALWAYS_DEFINED: [(&str, OTF2_Paradigm); 2] = [
    ("MEASUREMENT OFF", OTF2_PARADIGM_USER),
    ("TRACE BUFFER FLUSH", OTF2_PARADIGM_MEASUREMENT_SYSTEM),
];

/// Gives the archive's id for each region.
pub fn define(
    definitions: &mut DefinitionWriter,
    regions: &[Region],
) -> Result<Vec<OTF2_RegionRef>> {
    let mut ids = Vec::new();
    let mut groups = BTreeMap::<&str, Vec<u64>>::new();
    for region in regions {
        let is_scoreps_too = matches!(
            region.role,
            Role::Foreign | Role::ForeignCall | Role::Program | Role::Overhead | Role::Pause
        );
        if is_scoreps_too && let Some(id) = definitions.copied_region(&region.name) {
            ids.push(id);
            continue;
        }
        let id = definitions.region(&RegionDefinition {
            name: &region.name,
            canonical_name: region.symbol.as_ref().unwrap_or(&region.name),
            role: role(region.role),
            paradigm: paradigms::of_region(region),
            file: region.file.as_deref(),
            lines: region.lines,
        })?;
        ids.push(id);
        if let Some(group) = &region.group {
            groups.entry(group).or_default().push(id.into());
        }
    }
    for (name, paradigm) in ALWAYS_DEFINED {
        let is_copied = definitions.copied_region(name).is_some();
        if !is_copied && regions.iter().all(|region| region.name != name) {
            definitions.region(&RegionDefinition {
                name,
                canonical_name: name,
                role: OTF2_REGION_ROLE_ARTIFICIAL,
                paradigm,
                file: None,
                lines: [0; 2],
            })?;
        }
    }
    for (name, members) in groups {
        definitions.group(
            name,
            OTF2_GROUP_TYPE_REGIONS,
            OTF2_PARADIGM_UNKNOWN,
            &members,
        )?;
    }
    Ok(ids)
}

fn role(role: Role) -> OTF2_RegionRole {
    match role {
        Role::Program | Role::Overhead | Role::Replay | Role::Pause => OTF2_REGION_ROLE_ARTIFICIAL,
        Role::Call => OTF2_REGION_ROLE_WRAPPER,
        Role::AllocateCall => OTF2_REGION_ROLE_ALLOCATE,
        Role::FreeCall => OTF2_REGION_ROLE_DEALLOCATE,
        Role::CopyCall | Role::Copy | Role::Fill => OTF2_REGION_ROLE_DATA_TRANSFER,
        // Readers of OTF2 3.0 do not know the role KERNEL.
        Role::Kernel => OTF2_REGION_ROLE_FUNCTION,
        Role::Barrier => OTF2_REGION_ROLE_BARRIER,
        Role::Function
        | Role::Caller
        | Role::Foreign
        | Role::ForeignCall
        | Role::User(UserRole::Function) => OTF2_REGION_ROLE_FUNCTION,
        Role::Communication(pattern) => match pattern {
            Pattern::None => OTF2_REGION_ROLE_FUNCTION,
            Pattern::PointToPoint => OTF2_REGION_ROLE_POINT2POINT,
            Pattern::Barrier => OTF2_REGION_ROLE_BARRIER,
            Pattern::OneToAll => OTF2_REGION_ROLE_COLL_ONE2ALL,
            Pattern::AllToOne => OTF2_REGION_ROLE_COLL_ALL2ONE,
            Pattern::AllToAll => OTF2_REGION_ROLE_COLL_ALL2ALL,
            Pattern::OtherCollective => OTF2_REGION_ROLE_COLL_OTHER,
            Pattern::OneSided => OTF2_REGION_ROLE_RMA,
            Pattern::FileIo => OTF2_REGION_ROLE_FILE_IO,
        },
        Role::User(UserRole::Loop) => OTF2_REGION_ROLE_LOOP,
        Role::Command | Role::Range | Role::User(_) => OTF2_REGION_ROLE_CODE,
    }
}
