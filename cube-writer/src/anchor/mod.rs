//! `anchor.xml`: the base's text, byte for byte, with our definitions put in between.

mod program;
mod system;
mod xml;

use std::collections::BTreeMap;
use std::io::{self, Write};

use zescore_analysis::read::Recording;

use crate::base::Outline;
use crate::call_paths::CallPaths;
use crate::metrics::CubeMetric;
use crate::system::SystemTree;
use xml::Xml;

pub struct AnchorWriter<'a> {
    outline: &'a Outline,
    /// The text that we add, by its offset in the base's text.
    insertions: BTreeMap<usize, Vec<u8>>,
}

/// Gives the text of a profile with nothing in it but the machine.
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

impl<'a> AnchorWriter<'a> {
    pub fn new(outline: &'a Outline) -> Self {
        Self {
            outline,
            insertions: BTreeMap::new(),
        }
    }

    pub fn add(
        &mut self,
        recording: &Recording,
        metrics: &[CubeMetric],
        paths: &CallPaths,
        system: &SystemTree,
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

fn define(xml: &mut Xml, metric: &CubeMetric) -> io::Result<()> {
    let (definition, Some(texts)) = (&metric.definition, &metric.texts) else {
        return Ok(());
    };
    let kind = match definition.is_inclusive {
        true => "INCLUSIVE",
        false => "EXCLUSIVE",
    };
    let id = definition.id.to_string();
    let mut attributes = vec![("id", &*id), ("type", kind)];
    attributes.extend(texts.is_hidden.then_some(("viztype", "GHOST")));
    xml.open("metric", &attributes)?;
    xml.fields(&[
        ("disp_name", texts.title),
        ("uniq_name", &definition.name),
        ("dtype", &definition.data_type),
        ("uom", texts.unit),
        ("url", ""),
        ("descr", &texts.description),
    ])?;
    xml.close()
}

fn next_id(used: impl Iterator<Item = u32>) -> u32 {
    used.max().map_or(0, |last| last + 1)
}
