//! What has to be known of an `anchor.xml` to add to it: its trees, and the offsets in its text at
//! which more can go. The text itself is kept, so that nothing in it is lost.

use std::io;
use std::str::FromStr;

use hashbrown::HashMap;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::{ANCHOR, damaged};

#[derive(Default)]
pub struct Outline {
    pub text: Vec<u8>,
    pub attributes_end: usize,
    pub metrics: Vec<Definition>,
    pub metrics_end: usize,
    /// By id.
    pub regions: HashMap<u32, Region>,
    pub regions_end: usize,
    /// Parents come before their children, here and in `nodes`.
    pub paths: Vec<CallPath>,
    pub roots: Vec<usize>,
    pub paths_end: usize,
    pub nodes: Vec<SystemNode>,
    pub groups: Vec<Group>,
    /// By id, which is the column.
    pub locations: Vec<Location>,
}

/// The definition of a metric.
#[derive(Clone, Default)]
pub struct Definition {
    pub id: u32,
    pub name: String,
    pub data_type: String,
    pub is_inclusive: bool,
    pub is_derived: bool,
    pub is_ghost: bool,
}

#[derive(Default)]
pub struct Region {
    pub name: String,
    pub role: String,
}

#[derive(Default)]
pub struct CallPath {
    pub id: u32,
    pub region: u32,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub end: usize,
}

#[derive(Default)]
pub struct SystemNode {
    pub id: u32,
    pub name: String,
    /// A node's groups have to come before its children.
    pub groups_end: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Group {
    pub id: u32,
    pub name: String,
    pub rank: u32,
    pub is_process: bool,
    /// The name of the process that an accelerator context belongs to.
    pub creator: Option<String>,
    pub node: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Location {
    id: usize,
    pub name: String,
    pub group: usize,
}

/// An open element. Those that are outlined come with their index or id.
#[derive(Clone, Copy)]
enum Open {
    Cube,
    Metrics,
    Metric(usize),
    Program,
    Region(u32),
    Path(usize),
    System,
    Node(usize),
    Group(usize),
    Location(usize),
    /// Its content starts at this offset.
    Other(usize),
}

type Parsed<T> = Result<T, String>;

impl Definition {
    /// The names of the data and the index.
    pub fn files(&self) -> [String; 2] {
        let prefix = if self.is_ghost { "ghost_" } else { "" };
        ["data", "index"].map(|kind| format!("{prefix}{}.{kind}", self.id))
    }

    /// The bytes of a value, for the types that Score-P writes.
    pub fn width(&self) -> Option<usize> {
        match self.data_type.as_str() {
            "UINT64" | "INT64" | "DOUBLE" | "MINDOUBLE" | "MAXDOUBLE" => Some(8),
            "TAU_ATOMIC" => Some(36),
            _ => None,
        }
    }
}

impl Outline {
    pub fn of(text: Vec<u8>) -> io::Result<Self> {
        let mut outline = Self::default();
        let parsed = outline.parse(&text).and_then(|()| outline.check());
        parsed.map_err(|cause| damaged(format!("{ANCHOR}: {cause}")))?;
        Ok(Self { text, ..outline })
    }

    pub fn region_of(&self, path: usize) -> &Region {
        &self.regions[&self.paths[path].region]
    }

    fn parse(&mut self, text: &[u8]) -> Parsed<()> {
        // The reader does not count a byte order mark.
        let body = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let offset =
            |reader: &Reader<_>| text.len() - body.len() + reader.buffer_position() as usize;
        let mut reader = Reader::from_reader(body);
        let mut open = Vec::new();
        loop {
            let before = offset(&reader);
            match reader.read_event().map_err(|cause| cause.to_string())? {
                Event::Start(tag) => {
                    let element = self.open(open.last().copied(), &tag, before)?;
                    open.push(element.unwrap_or(Open::Other(offset(&reader))));
                }
                Event::Empty(tag) => {
                    // Nothing could be added to it, and Cube does not read it either.
                    let outlined = self.open(open.last().copied(), &tag, before)?;
                    if outlined.is_some() {
                        return Err(format!("the element at byte {before} is empty"));
                    }
                }
                Event::End(tag) => match (open.pop(), open.last()) {
                    (Some(Open::Other(start)), Some(&parent)) => {
                        self.field(parent, tag.name().as_ref(), &text[start..before])?;
                    }
                    (Some(element), Some(_)) => self.close(element, before),
                    _ => return Ok(()),
                },
                Event::Eof => return Err("it ends early".to_owned()),
                _ => {}
            }
        }
    }

    fn open(&mut self, parent: Option<Open>, tag: &BytesStart, at: usize) -> Parsed<Option<Open>> {
        let name = tag.name();
        let Some(parent) = parent else {
            let cube = (name.as_ref() == b"cube").then_some(Open::Cube);
            return Ok(Some(cube.ok_or("it describes something else")?));
        };
        if matches!(name.as_ref(), b"doc" | b"metrics") && self.attributes_end == 0 {
            self.attributes_end = at;
        }
        Ok(Some(match (parent, name.as_ref()) {
            (Open::Cube, b"metrics") => Open::Metrics,
            (Open::Cube, b"program") => Open::Program,
            (Open::Cube, b"system") => Open::System,
            (Open::Metrics | Open::Metric(_), b"metric") => {
                let kind = attribute(tag, "type").unwrap_or_default();
                let metric = Definition {
                    id: id(tag, "id")?,
                    is_inclusive: kind == "INCLUSIVE",
                    is_derived: kind.contains("DERIVED"),
                    is_ghost: attribute(tag, "viztype").is_some_and(|kind| kind == "GHOST"),
                    ..Definition::default()
                };
                Open::Metric(push(&mut self.metrics, metric))
            }
            (Open::Program, b"region") => {
                let id = id(tag, "id")?;
                self.regions.insert(id, Region::default());
                Open::Region(id)
            }
            (Open::Program, b"cnode") => self.open_path(None, tag, at)?,
            (Open::Path(parent), b"cnode") => self.open_path(Some(parent), tag, at)?,
            (Open::System | Open::Node(_), b"systemtreenode") => {
                if let Open::Node(parent) = parent {
                    set_once(&mut self.nodes[parent].groups_end, at);
                }
                let node = SystemNode {
                    id: id(tag, "Id")?,
                    ..SystemNode::default()
                };
                Open::Node(push(&mut self.nodes, node))
            }
            (Open::Node(node), b"locationgroup") => {
                let group = Group {
                    id: id(tag, "Id")?,
                    node,
                    ..Group::default()
                };
                Open::Group(push(&mut self.groups, group))
            }
            (Open::Group(group), b"location") => {
                let (id, name) = (id(tag, "Id")? as usize, String::new());
                Open::Location(push(&mut self.locations, Location { id, name, group }))
            }
            (Open::Group(group), b"attr") => {
                if attribute(tag, "key").is_some_and(|key| key == "Creating location group") {
                    self.groups[group].creator = attribute(tag, "value");
                }
                return Ok(None);
            }
            _ => return Ok(None),
        }))
    }

    fn open_path(&mut self, parent: Option<usize>, tag: &BytesStart, at: usize) -> Parsed<Open> {
        set_once(&mut self.regions_end, at);
        let path = CallPath {
            id: id(tag, "id")?,
            region: id(tag, "calleeId")?,
            parent,
            ..CallPath::default()
        };
        let path = push(&mut self.paths, path);
        match parent {
            Some(parent) => self.paths[parent].children.push(path),
            None => self.roots.push(path),
        }
        Ok(Open::Path(path))
    }

    fn field(&mut self, parent: Open, name: &[u8], content: &[u8]) -> Parsed<()> {
        let text = || decode(content);
        match (parent, name) {
            (Open::Metric(metric), b"uniq_name") => self.metrics[metric].name = text(),
            (Open::Metric(metric), b"dtype") => self.metrics[metric].data_type = text(),
            (Open::Region(id), b"name") => self.regions.entry(id).or_default().name = text(),
            (Open::Region(id), b"role") => self.regions.entry(id).or_default().role = text(),
            (Open::Node(node), b"name") => self.nodes[node].name = text(),
            (Open::Group(group), b"name") => self.groups[group].name = text(),
            (Open::Group(group), b"rank") => self.groups[group].rank = number(&text())?,
            (Open::Group(group), b"type") => self.groups[group].is_process = text() == "process",
            (Open::Location(location), b"name") => self.locations[location].name = text(),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, element: Open, at: usize) {
        match element {
            Open::Metrics => self.metrics_end = at,
            Open::Program => {
                set_once(&mut self.regions_end, at);
                self.paths_end = at;
            }
            Open::Path(path) => self.paths[path].end = at,
            Open::Node(node) => {
                set_once(&mut self.nodes[node].groups_end, at);
                self.nodes[node].end = at;
            }
            Open::Group(group) => self.groups[group].end = at,
            _ => {}
        }
    }

    fn check(&mut self) -> Parsed<()> {
        self.locations.sort_by_key(|location| location.id);
        let is_defined = |path: &CallPath| self.regions.contains_key(&path.region);
        if self.metrics_end == 0 || self.paths_end == 0 || self.nodes.is_empty() {
            Err("the metrics, the program or the system is missing".to_owned())
        } else if !self.paths.iter().all(is_defined) {
            Err("a call path ends in a region that is not defined".to_owned())
        } else if (0..).zip(&self.locations).any(|(id, l)| l.id != id) {
            Err("the ids of the locations have gaps or repeat".to_owned())
        } else {
            Ok(())
        }
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> usize {
    items.push(item);
    items.len() - 1
}

fn set_once(offset: &mut usize, at: usize) {
    if *offset == 0 {
        *offset = at;
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    Some(decode(&tag.try_get_attribute(name).ok()??.value))
}

/// Cube's ids are `int`s, which leaves room above them.
fn id(tag: &BytesStart, name: &str) -> Parsed<u32> {
    let text = attribute(tag, name).ok_or_else(|| format!("an element lacks its {name}"))?;
    let id = u32::try_from(number::<i32>(&text)?);
    id.map_err(|_| format!("{text:?} is not an id"))
}

fn number<T: FromStr>(text: &str) -> Parsed<T> {
    let parsed = text.trim().parse();
    parsed.map_err(|_| format!("{text:?} is not a valid number"))
}

/// Score-P writes names as they come, whatever their encoding.
fn decode(raw: &[u8]) -> String {
    let text = String::from_utf8_lossy(raw);
    unescape(&text).as_deref().unwrap_or(&text).to_owned()
}
