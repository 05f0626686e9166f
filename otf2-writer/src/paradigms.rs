//! OTF2's paradigms. A source's API gets the one that OTF2 names like its tag: the tag `X` gets
//! `OTF2_PARADIGM_X`. An API that OTF2 has no paradigm for gets `OTF2_PARADIGM_NONE`.

use std::collections::BTreeSet;

use otf2_sys::*;
use zescore_journal::definitions::{Region, Role};

use crate::library::{DefinitionWriter, Result};

struct Paradigm {
    id: OTF2_Paradigm,
    name: &'static str,
    class: OTF2_ParadigmClass,
}

macro_rules! paradigms {
    ($($class:ident: $($id:ident)*;)*) => {
        &[$($(Paradigm {
            id: $id,
            name: stringify!($id).split_at("OTF2_PARADIGM_".len()).1,
            class: $class,
        },)*)*]
    };
}

/// Every paradigm of OTF2 3.0 that stands for an API, under the class that OTF2 gives it. Those of
/// later versions are left out, because readers of 3.0 would show them as invalid.
const API_PARADIGMS: &[Paradigm] = paradigms! {
    OTF2_PARADIGM_CLASS_PROCESS:
        OTF2_PARADIGM_MPI OTF2_PARADIGM_GASPI OTF2_PARADIGM_UPC OTF2_PARADIGM_SHMEM;
    OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN:
        OTF2_PARADIGM_OPENMP OTF2_PARADIGM_OMPSS OTF2_PARADIGM_TBBTHREAD OTF2_PARADIGM_MTAPI;
    OTF2_PARADIGM_CLASS_THREAD_CREATE_WAIT:
        OTF2_PARADIGM_PTHREAD OTF2_PARADIGM_WINTHREAD OTF2_PARADIGM_QTTHREAD
        OTF2_PARADIGM_ACETHREAD;
    OTF2_PARADIGM_CLASS_ACCELERATOR:
        OTF2_PARADIGM_CUDA OTF2_PARADIGM_HMPP OTF2_PARADIGM_OPENACC OTF2_PARADIGM_OPENCL
        OTF2_PARADIGM_HIP OTF2_PARADIGM_KOKKOS;
};

pub fn of_api(tag: &str) -> OTF2_Paradigm {
    let found = API_PARADIGMS.iter().find(|paradigm| paradigm.name == tag);
    found.map_or(OTF2_PARADIGM_NONE, |paradigm| paradigm.id)
}

pub fn of_region(region: &Region) -> OTF2_Paradigm {
    match region.role {
        Role::Program | Role::Overhead => OTF2_PARADIGM_MEASUREMENT_SYSTEM,
        Role::Function => OTF2_PARADIGM_COMPILER,
        Role::Caller => OTF2_PARADIGM_SAMPLING,
        Role::User(_) | Role::Pause => OTF2_PARADIGM_USER,
        _ => region.api_tag().map_or(OTF2_PARADIGM_NONE, of_api),
    }
}

/// Defines the paradigms of the APIs that the regions belong to.
pub fn define(definitions: &mut DefinitionWriter, regions: &[Region]) -> Result<()> {
    let used: BTreeSet<_> = regions.iter().map(of_region).collect();
    for Paradigm { id, name, class } in API_PARADIGMS {
        if used.contains(id) {
            definitions.paradigm(*id, name, *class)?;
        }
    }
    Ok(())
}
