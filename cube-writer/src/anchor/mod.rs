//! `anchor.xml`: the base's text, byte for byte, with our definitions put in between.

mod program;
mod system;
mod xml;

use std::collections::BTreeMap;
use std::io::{self, Write};

use zescore_analysis::read::Recording;

use crate::base::Outline;
use crate::call_paths::CallPaths;
use crate::metrics::Metric;
use crate::system::System;
use xml::Xml;

pub struct Anchor<'a> {
    outline: &'a Outline,
    /// By the offset in the outline's text.
    insertions: BTreeMap<usize, Vec<u8>>,
}

/// The text of a profile with nothing in it but the machine.
pub fn blank(machine: &str) -> io::Result<Vec<u8>> {
    let mut text = b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_vec();
    let xml = &mut Xml::new(&mut text);
    xml.open("cube", &[("version", "4.7")])?;
    xml.attr("Creator", concat!("zescore ", env!("CARGO_PKG_VERSION")))?;
    xml.attr("CUBE_CT_AGGR", "SUM")?;
    xml.open("doc", &[])?;
    xml.open("mirrors", &[])?;
    xml.close()?;
    xml.close()?;
    for section in ["metrics", "program"] {
        xml.open(section, &[])?;
        xml.close()?;
    }
    xml.open("system", &[])?;
    xml.open("systemtreenode", &[("Id", "0")])?;
    let name = format!("machine {machine}");
    xml.fields(&[("name", &name), ("class", "machine")])?;
    xml.attr("platform", "Linux")?;
    xml.close()?;
    xml.open("topologies", &[])?;
    xml.close()?;
    xml.close()?;
    xml.close()?;
    Ok(text)
}

impl<'a> Anchor<'a> {
    pub fn new(outline: &'a Outline) -> Self {
        Self {
            outline,
            insertions: BTreeMap::new(),
        }
    }

    pub fn add(
        &mut self,
        recording: &Recording,
        metrics: &[Metric],
        paths: &CallPaths,
        system: &System,
    ) -> io::Result<()> {
        self.insert(self.outline.attributes_end, |xml| {
            xml.attr("zescore::complete", &recording.is_complete().to_string())
        })?;
        self.insert(self.outline.metrics_end, |xml| {
            metrics.iter().try_for_each(|metric| define(xml, metric))
        })?;
        program::add(self, recording, paths)?;
        system::add(self, system)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let (text, mut written) = (&self.outline.text, 0);
        for (&offset, insertion) in &self.insertions {
            out.write_all(&text[written..offset])?;
            out.write_all(insertion)?;
            written = offset;
        }
        out.write_all(&text[written..])
    }

    /// Puts elements at an offset, after those that were put there before.
    fn insert(
        &mut self,
        offset: usize,
        write: impl FnOnce(&mut Xml) -> io::Result<()>,
    ) -> io::Result<()> {
        let text = self.insertions.entry(offset).or_default();
        write(&mut Xml::new(text))?;
        if text.last().is_some_and(|&last| last != b'\n') {
            text.push(b'\n');
        }
        Ok(())
    }
}

fn define(xml: &mut Xml, metric: &Metric) -> io::Result<()> {
    let (definition, Some(legend)) = (&metric.definition, &metric.legend) else {
        return Ok(());
    };
    let kind = match definition.is_inclusive {
        true => "INCLUSIVE",
        false => "EXCLUSIVE",
    };
    let id = definition.id.to_string();
    let mut attributes = vec![("id", &*id), ("type", kind)];
    attributes.extend(legend.is_hidden.then_some(("viztype", "GHOST")));
    xml.open("metric", &attributes)?;
    xml.fields(&[
        ("disp_name", legend.title),
        ("uniq_name", &definition.name),
        ("dtype", &definition.data_type),
        ("uom", legend.unit),
        ("url", ""),
        ("descr", &legend.description),
    ])?;
    xml.close()
}

fn next_id(used: impl Iterator<Item = u32>) -> u32 {
    used.max().map_or(0, |last| last + 1)
}
