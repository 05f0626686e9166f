//! Which devices the cards and tiles appear as.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hierarchy {
    Flat,
    Composite,
    Combined,
}

#[derive(Debug)]
pub struct DeviceLayout {
    pub cards: u8,
    pub tiles: u8,
    pub hierarchy: Hierarchy,
    pub affinity_mask: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// The position in [`Topology::devices`], and the device's number in the log.
    pub index: usize,
    pub card: u8,
    /// The tile's number, or `None` for a whole card.
    pub tile: Option<u8>,
    pub parent: Option<usize>,
    /// The tiles of a card, over which it splits each kernel.
    pub children: Vec<usize>,
    /// Whether the device says that it is a sub-device.
    pub subdevice: bool,
}

impl Device {
    pub fn uuid(&self) -> [u8; 16] {
        let mut uuid = *b"zescore-soft\0\0\0\0";
        uuid[14] = self.card;
        uuid[15] = self.tile.map_or(0, |tile| tile + 1);
        uuid
    }

    pub fn tiles(&self) -> usize {
        self.children.len().max(1)
    }
}

/// An engine in one of a device's queue groups, which several queues may share.
#[derive(Clone, Copy, PartialEq)]
pub struct Engine {
    pub device: usize,
    pub ordinal: u32,
    pub index: u32,
}

impl Engine {
    pub const COMPUTE: u32 = 0;
    pub const COPY: u32 = 1;
    /// The number of engines in each group.
    pub const GROUPS: [u32; 2] = [4, 4];

    /// Whether this is the engine that Intel's driver assumes for an event with none of its own.
    pub fn is_default(self) -> bool {
        self.ordinal == Self::COMPUTE && self.index == 0
    }
}

pub struct Topology {
    /// All devices. Those that `zeDeviceGet` lists come first.
    pub devices: Vec<Device>,
    pub listed: usize,
}

impl Topology {
    pub fn new(layout: &DeviceLayout) -> Self {
        let cards = visible_tiles(layout);
        let mut topology = Self {
            devices: Vec::new(),
            listed: 0,
        };
        let composite = layout.hierarchy == Hierarchy::Composite;
        for (&card, tiles) in &cards {
            if layout.tiles == 1 || (composite && tiles.len() > 1) {
                topology.add(card, None);
            } else {
                for &tile in tiles {
                    topology.add(card, Some(tile));
                }
            }
        }
        topology.listed = topology.devices.len();
        if layout.hierarchy != Hierarchy::Flat {
            for (&card, tiles) in cards.iter().filter(|(_, tiles)| tiles.len() > 1) {
                let parent = topology.add(card, None);
                for &tile in tiles {
                    let child = topology.add(card, Some(tile));
                    topology.devices[child].parent = Some(parent);
                    topology.devices[child].subdevice = true;
                    topology.devices[parent].children.push(child);
                }
            }
        }
        topology
    }

    /// The index of a card or tile, which is added if it is new.
    fn add(&mut self, card: u8, tile: Option<u8>) -> usize {
        let known = self
            .devices
            .iter()
            .position(|device| (device.card, device.tile) == (card, tile));
        known.unwrap_or_else(|| {
            let index = self.devices.len();
            self.devices.push(Device {
                index,
                card,
                tile,
                ..Device::default()
            });
            index
        })
    }
}

/// The tiles of each card that the affinity mask leaves. Like Intel's driver, it skips an entry
/// that names nothing.
fn visible_tiles(layout: &DeviceLayout) -> BTreeMap<u8, BTreeSet<u8>> {
    let named = |card: u8, tile: u8| {
        let names = match layout.hierarchy {
            Hierarchy::Composite => vec![card.to_string(), format!("{card}.{tile}")],
            _ => vec![(card * layout.tiles + tile).to_string()],
        };
        layout
            .affinity_mask
            .split(',')
            .any(|entry| names.iter().any(|name| name == entry.trim()))
    };
    let unmasked = matches!(layout.affinity_mask.as_str(), "" | "default");
    let mut cards = BTreeMap::<u8, BTreeSet<u8>>::new();
    for card in 0..layout.cards {
        for tile in (0..layout.tiles).filter(|&tile| unmasked || named(card, tile)) {
            cards.entry(card).or_default().insert(tile);
        }
    }
    cards
}

#[cfg(test)]
mod tests {
    use super::Hierarchy::*;
    use super::*;

    fn two_by_two(hierarchy: Hierarchy, mask: &str) -> Topology {
        Topology::new(&DeviceLayout {
            cards: 2,
            tiles: 2,
            hierarchy,
            affinity_mask: mask.into(),
        })
    }

    /// The last two bytes of each listed device's UUID: the card, and the tile plus one.
    fn listed(topology: &Topology) -> Vec<(u8, u8)> {
        let devices = &topology.devices[..topology.listed];
        devices
            .iter()
            .map(|device| (device.uuid()[14], device.uuid()[15]))
            .collect()
    }

    #[test]
    fn flat_has_tiles_and_no_cards() {
        let topology = two_by_two(Flat, "");
        assert_eq!(listed(&topology), [(0, 1), (0, 2), (1, 1), (1, 2)]);
        assert!(
            topology
                .devices
                .iter()
                .all(|tile| tile.parent.is_none() && !tile.subdevice)
        );
    }

    #[test]
    fn composite_has_tiles_beneath_cards() {
        let topology = two_by_two(Composite, "");
        assert_eq!(listed(&topology), [(0, 0), (1, 0)]);
        assert_eq!(topology.devices[1].children, [4, 5]);
        assert_eq!(topology.devices[5].parent, Some(1));
    }

    #[test]
    fn combined_lists_tiles_that_lead_to_their_cards() {
        let topology = two_by_two(Combined, "");
        assert_eq!(listed(&topology), [(0, 1), (0, 2), (1, 1), (1, 2)]);
        let card = &topology.devices[topology.devices[3].parent.unwrap()];
        assert_eq!((card.card, card.tile, card.tiles()), (1, None, 2));
    }

    #[test]
    fn a_mask_renumbers_devices_but_keeps_their_uuids() {
        assert_eq!(listed(&two_by_two(Flat, "3")), [(1, 2)]);
        assert_eq!(listed(&two_by_two(Composite, "0.1,1")), [(0, 2), (1, 0)]);
    }

    #[test]
    fn entries_that_name_nothing_are_skipped() {
        assert_eq!(listed(&two_by_two(Flat, "0.1,2,9,x")), [(1, 1)]);
        assert_eq!(listed(&two_by_two(Combined, "0.0")), []);
    }
}
