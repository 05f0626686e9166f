//! Regions, and the groups under which viewers list them.

use std::collections::BTreeMap;

use otf2_sys::*;
use zescore_journal::definitions::{Region, Role, UserRole};

use crate::library::{DefinitionWriter, RegionDefinition, Result};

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
            Role::Foreign | Role::Program | Role::Overhead | Role::Pause
        );
        if is_scoreps_too && let Some(id) = definitions.copied_region(&region.name) {
            ids.push(id);
            continue;
        }
        let id = definitions.region(&RegionDefinition {
            name: &region.name,
            canonical_name: region.symbol.as_ref().unwrap_or(&region.name),
            role: role(region.role),
            paradigm: paradigm(region),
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

/// Defines the paradigms of the APIs that the regions belong to.
pub fn define_paradigms(definitions: &mut DefinitionWriter, regions: &[Region]) -> Result<()> {
    let tags = regions.iter().filter_map(Region::api_tag);
    let mut paradigms: BTreeMap<_, _> = tags.map(|tag| (paradigm_of_api(tag), tag)).collect();
    paradigms.remove(&OTF2_PARADIGM_NONE);
    (paradigms.into_iter()).try_for_each(|(paradigm, name)| definitions.paradigm(paradigm, name))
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
        Role::Function | Role::Caller | Role::Foreign | Role::User(UserRole::Function) => {
            OTF2_REGION_ROLE_FUNCTION
        }
        Role::User(UserRole::Loop) => OTF2_REGION_ROLE_LOOP,
        Role::Command | Role::User(_) => OTF2_REGION_ROLE_CODE,
    }
}

fn paradigm(region: &Region) -> OTF2_Paradigm {
    match region.role {
        Role::Program | Role::Overhead => OTF2_PARADIGM_MEASUREMENT_SYSTEM,
        Role::Function => OTF2_PARADIGM_COMPILER,
        Role::Caller => OTF2_PARADIGM_SAMPLING,
        Role::User(_) | Role::Pause => OTF2_PARADIGM_USER,
        _ => region.api_tag().map_or(OTF2_PARADIGM_NONE, paradigm_of_api),
    }
}

/// OTF2 has paradigms for some APIs.
pub fn paradigm_of_api(tag: &str) -> OTF2_Paradigm {
    match tag {
        "CUDA" => OTF2_PARADIGM_CUDA,
        _ => OTF2_PARADIGM_NONE,
    }
}
