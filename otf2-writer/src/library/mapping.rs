//! The tables by which a reader makes the ids in a location's events global.

use std::ptr::NonNull;

use otf2_sys::*;

use super::Result;
use super::error::{check, non_null};

pub struct MappingTable {
    pub(super) kind: OTF2_MappingType,
    map: NonNull<OTF2_IdMap>,
    entries: u64,
}

impl MappingTable {
    /// The bytes that an entry takes at most.
    pub(super) const ENTRY_BYTES: u64 = 10;

    /// Maps the ids from `first` on to `global`, and any others to themselves. Gives `None` where
    /// that changes nothing.
    pub fn new(kind: OTF2_MappingType, first: u32, global: &[u32]) -> Result<Option<Self>> {
        let mut pairs = (first..).zip(global.iter().copied());
        if pairs.clone().all(|(local, global)| local == global) {
            return Ok(None);
        }
        let mode = match first {
            0 => OTF2_ID_MAP_DENSE,
            _ => OTF2_ID_MAP_SPARSE,
        };
        let entries = global.len() as u64;
        // SAFETY: the call has no preconditions.
        let map = non_null(unsafe { OTF2_IdMap_Create(mode, entries) })?;
        let table = Self { kind, map, entries };
        pairs.try_for_each(|(local, global)| {
            // SAFETY: the map is ours.
            check(unsafe { OTF2_IdMap_AddIdPair(map.as_ptr(), local.into(), global.into()) })
        })?;
        Ok(Some(table))
    }

    pub(super) fn most_bytes(&self) -> u64 {
        (self.entries + 3) * Self::ENTRY_BYTES
    }

    pub(super) fn raw(&self) -> *const OTF2_IdMap {
        self.map.as_ptr()
    }
}

impl Drop for MappingTable {
    fn drop(&mut self) {
        // SAFETY: the map is ours, and is not used again.
        unsafe { OTF2_IdMap_Free(self.map.as_ptr()) };
    }
}
