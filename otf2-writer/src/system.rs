//! The system tree: machine, hosts and devices.

use otf2_sys::*;
use zescore_adapter::read::Recording;

use crate::library::{DefinitionWriter, Result};

/// The nodes of a host.
pub struct HostNodes {
    pub host: OTF2_SystemTreeNodeRef,
    pub devices: Vec<OTF2_SystemTreeNodeRef>,
}

pub fn define(definitions: &mut DefinitionWriter, recording: &Recording) -> Result<Vec<HostNodes>> {
    let machine = definitions.node(
        "machine",
        &recording.config.machine_name,
        OTF2_SYSTEM_TREE_DOMAIN_MACHINE,
        OTF2_UNDEFINED_SYSTEM_TREE_NODE,
    )?;
    definitions.node_property(machine, "platform", "Linux")?;

    let mut hosts = Vec::new();
    for host in &recording.hosts {
        let domain = OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY;
        let parent = definitions.node("node", &host.name, domain, machine)?;
        let mut devices = Vec::new();
        for (index, device) in host.devices.iter().enumerate() {
            let class = format!("{} Device", device.api.name);
            let domain = OTF2_SYSTEM_TREE_DOMAIN_ACCELERATOR_DEVICE;
            let node = definitions.node(&class, &index.to_string(), domain, parent)?;
            definitions.node_property(node, "UUID", &device.uuid)?;
            definitions.node_property(node, "Device name", &device.model)?;
            for (name, value) in &device.properties {
                definitions.node_property(node, name, value)?;
            }
            devices.push(node);
        }
        hosts.push(HostNodes {
            host: parent,
            devices,
        });
    }
    Ok(hosts)
}
