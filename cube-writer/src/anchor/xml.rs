//! XML in the plain layout that Cube's own parser expects, one element to a line.

use std::borrow::Cow;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, BytesText, Event};

pub struct Xml<'a> {
    writer: Writer<&'a mut dyn Write>,
    open: Vec<&'static str>,
}

impl<'a> Xml<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self {
            writer: Writer::new_with_indent(out, b' ', 0),
            open: Vec::new(),
        }
    }

    pub fn open(&mut self, name: &'static str, attributes: &[(&str, &str)]) -> io::Result<()> {
        self.open.push(name);
        self.writer.write_event(Event::Start(tag(name, attributes)))
    }

    /// Closes the innermost open element.
    pub fn close(&mut self) -> io::Result<()> {
        let name = self.open.pop().expect("an element is open");
        self.writer.write_event(Event::End(BytesEnd::new(name)))
    }

    pub fn empty(&mut self, name: &str, attributes: &[(&str, &str)]) -> io::Result<()> {
        self.writer.write_event(Event::Empty(tag(name, attributes)))
    }

    /// Writes one of Cube's pairs of a key and a value.
    pub fn attr(&mut self, key: &str, value: &str) -> io::Result<()> {
        self.empty("attr", &[("key", key), ("value", value)])
    }

    /// Writes an element that holds nothing but text for each name.
    pub fn fields(&mut self, fields: &[(&str, &str)]) -> io::Result<()> {
        for (name, text) in fields {
            let element = self.writer.create_element(*name);
            element.write_text_content(BytesText::new(&legal(text)))?;
        }
        Ok(())
    }
}

fn tag<'t>(name: &'t str, attributes: &[(&str, &str)]) -> BytesStart<'t> {
    let mut tag = BytesStart::new(name);
    for (key, value) in attributes {
        tag.push_attribute((*key, &*legal(value)));
    }
    tag
}

/// Replaces the control characters, most of which XML has no way at all to write.
fn legal(text: &str) -> Cow<'_, str> {
    let illegal = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    if text.contains(illegal) {
        text.replace(illegal, "\u{fffd}").into()
    } else {
        text.into()
    }
}
