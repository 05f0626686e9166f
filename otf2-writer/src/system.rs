//! The system tree: machine, hosts and devices.

use otf2_sys::*;
use zescore_analysis::read::Recording;

use crate::library::{DefinitionWriter, Result};

/// The nodes of a host.
pub struct HostNodes {
    pub host: OTF2_SystemTreeNodeRef,
    pub devices: Vec<OTF2_SystemTreeNodeRef>,
}

/// Defines the system tree. The archive may already have a node for the `machine`, and `known` ones
/// for hosts.
pub fn define(
    definitions: &mut DefinitionWriter,
    recording: &Recording,
    machine: Option<OTF2_SystemTreeNodeRef>,
    known: &[Option<OTF2_SystemTreeNodeRef>],
) -> Result<Vec<HostNodes>> {
    let name = &recording.settings.machine_name;
    let machine = machine.map_or_else(|| define_machine(definitions, name), Ok)?;
    let mut hosts = Vec::new();
    for (index, host) in recording.hosts.iter().enumerate() {
        let domain = OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY;
        let parent = match known.get(index) {
            Some(&Some(node)) => node,
            _ => definitions.node("node", &host.name, domain, machine)?,
        };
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

fn define_machine(
    definitions: &mut DefinitionWriter,
    name: &str,
) -> Result<OTF2_SystemTreeNodeRef> {
    let domain = OTF2_SYSTEM_TREE_DOMAIN_MACHINE;
    let machine = definitions.node("machine", name, domain, OTF2_UNDEFINED_SYSTEM_TREE_NODE)?;
    definitions.node_property(machine, "platform", "Linux")?;
    Ok(machine)
}
