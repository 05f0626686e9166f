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
    pub metrics: Vec<MetricDefinition>,
    pub metrics_end: usize,
    /// The regions, by id.
    pub regions: HashMap<u32, BaseRegion>,
    pub regions_end: usize,
    /// The call paths. parents come before their children, here and in `nodes`.
    pub paths: Vec<BaseCallPath>,
    pub roots: Vec<usize>,
    pub paths_end: usize,
    pub nodes: Vec<BaseSystemNode>,
    pub groups: Vec<BaseGroup>,
    /// The locations, by id, which is the column.
    pub locations: Vec<BaseLocation>,
}

/// The definition of a metric.
#[derive(Clone, Default)]
pub struct MetricDefinition {
    pub id: u32,
    pub name: String,
    pub data_type: String,
    pub is_inclusive: bool,
    pub is_derived: bool,
    pub is_ghost: bool,
}

#[derive(Default)]
pub struct BaseRegion {
    pub name: String,
    pub role: String,
}

#[derive(Default)]
pub struct BaseCallPath {
    pub id: u32,
    pub region: u32,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub end: usize,
}

#[derive(Default)]
pub struct BaseSystemNode {
    pub id: u32,
    pub name: String,
    /// The offset at which more location groups can go. A node's groups have to come before its
    /// children.
    pub groups_end: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct BaseGroup {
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
pub struct BaseLocation {
    id: usize,
    pub name: String,
    pub group: usize,
}

/// An open element. Those that are outlined come with their index or id.
#[derive(Clone, Copy)]
enum OpenElement {
    Cube,
    Metrics,
    Metric(usize),
    Program,
    Region(u32),
    Path(usize),
    SystemTree,
    Node(usize),
    Group(usize),
    Location(usize),
    /// Any other element, whose content starts at this offset.
    Other(usize),
}

type Parsed<T> = Result<T, String>;

impl MetricDefinition {
    /// The names of the metric's data file and index file.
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

    pub fn region_of(&self, path: usize) -> &BaseRegion {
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
                    open.push(element.unwrap_or(OpenElement::Other(offset(&reader))));
                }
                Event::Empty(tag) => {
                    // Nothing could be added to it, and Cube does not read it either.
                    let outlined = self.open(open.last().copied(), &tag, before)?;
                    if outlined.is_some() {
                        return Err(format!("the element at byte {before} is empty"));
                    }
                }
                Event::End(tag) => match (open.pop(), open.last()) {
                    (Some(OpenElement::Other(start)), Some(&parent)) => {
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

    fn open(
        &mut self,
        parent: Option<OpenElement>,
        tag: &BytesStart,
        at: usize,
    ) -> Parsed<Option<OpenElement>> {
        let name = tag.name();
        let Some(parent) = parent else {
            let cube = (name.as_ref() == b"cube").then_some(OpenElement::Cube);
            return Ok(Some(cube.ok_or("it describes something else")?));
        };
        if matches!(name.as_ref(), b"doc" | b"metrics") && self.attributes_end == 0 {
            self.attributes_end = at;
        }
        Ok(Some(match (parent, name.as_ref()) {
            (OpenElement::Cube, b"metrics") => OpenElement::Metrics,
            (OpenElement::Cube, b"program") => OpenElement::Program,
            (OpenElement::Cube, b"system") => OpenElement::SystemTree,
            (OpenElement::Metrics | OpenElement::Metric(_), b"metric") => {
                let kind = attribute(tag, "type").unwrap_or_default();
                let metric = MetricDefinition {
                    id: id(tag, "id")?,
                    is_inclusive: kind == "INCLUSIVE",
                    is_derived: kind.contains("DERIVED"),
                    is_ghost: attribute(tag, "viztype").is_some_and(|kind| kind == "GHOST"),
                    ..MetricDefinition::default()
                };
                OpenElement::Metric(push(&mut self.metrics, metric))
            }
            (OpenElement::Program, b"region") => {
                let id = id(tag, "id")?;
                self.regions.insert(id, BaseRegion::default());
                OpenElement::Region(id)
            }
            (OpenElement::Program, b"cnode") => self.open_path(None, tag, at)?,
            (OpenElement::Path(parent), b"cnode") => self.open_path(Some(parent), tag, at)?,
            (OpenElement::SystemTree | OpenElement::Node(_), b"systemtreenode") => {
                if let OpenElement::Node(parent) = parent {
                    set_once(&mut self.nodes[parent].groups_end, at);
                }
                let node = BaseSystemNode {
                    id: id(tag, "Id")?,
                    ..BaseSystemNode::default()
                };
                OpenElement::Node(push(&mut self.nodes, node))
            }
            (OpenElement::Node(node), b"locationgroup") => {
                let group = BaseGroup {
                    id: id(tag, "Id")?,
                    node,
                    ..BaseGroup::default()
                };
                OpenElement::Group(push(&mut self.groups, group))
            }
            (OpenElement::Group(group), b"location") => {
                let (id, name) = (id(tag, "Id")? as usize, String::new());
                OpenElement::Location(push(&mut self.locations, BaseLocation { id, name, group }))
            }
            (OpenElement::Group(group), b"attr") => {
                if attribute(tag, "key").is_some_and(|key| key == "Creating location group") {
                    self.groups[group].creator = attribute(tag, "value");
                }
                return Ok(None);
            }
            _ => return Ok(None),
        }))
    }

    fn open_path(
        &mut self,
        parent: Option<usize>,
        tag: &BytesStart,
        at: usize,
    ) -> Parsed<OpenElement> {
        set_once(&mut self.regions_end, at);
        let path = BaseCallPath {
            id: id(tag, "id")?,
            region: id(tag, "calleeId")?,
            parent,
            ..BaseCallPath::default()
        };
        let path = push(&mut self.paths, path);
        match parent {
            Some(parent) => self.paths[parent].children.push(path),
            None => self.roots.push(path),
        }
        Ok(OpenElement::Path(path))
    }

    fn field(&mut self, parent: OpenElement, name: &[u8], content: &[u8]) -> Parsed<()> {
        let text = || decode(content);
        match (parent, name) {
            (OpenElement::Metric(metric), b"uniq_name") => self.metrics[metric].name = text(),
            (OpenElement::Metric(metric), b"dtype") => self.metrics[metric].data_type = text(),
            (OpenElement::Region(id), b"name") => self.regions.entry(id).or_default().name = text(),
            (OpenElement::Region(id), b"role") => self.regions.entry(id).or_default().role = text(),
            (OpenElement::Node(node), b"name") => self.nodes[node].name = text(),
            (OpenElement::Group(group), b"name") => self.groups[group].name = text(),
            (OpenElement::Group(group), b"rank") => self.groups[group].rank = number(&text())?,
            (OpenElement::Group(group), b"type") => {
                self.groups[group].is_process = text() == "process"
            }
            (OpenElement::Location(location), b"name") => self.locations[location].name = text(),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, element: OpenElement, at: usize) {
        match element {
            OpenElement::Metrics => self.metrics_end = at,
            OpenElement::Program => {
                set_once(&mut self.regions_end, at);
                self.paths_end = at;
            }
            OpenElement::Path(path) => self.paths[path].end = at,
            OpenElement::Node(node) => {
                set_once(&mut self.nodes[node].groups_end, at);
                self.nodes[node].end = at;
            }
            OpenElement::Group(group) => self.groups[group].end = at,
            _ => {}
        }
    }

    fn check(&mut self) -> Parsed<()> {
        self.locations.sort_by_key(|location| location.id);
        let is_defined = |path: &BaseCallPath| self.regions.contains_key(&path.region);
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

/// Reads an id. Cube's ids are `int`s, which leaves room for ours above them.
fn id(tag: &BytesStart, name: &str) -> Parsed<u32> {
    let text = attribute(tag, name).ok_or_else(|| format!("an element lacks its {name}"))?;
    let id = u32::try_from(number::<i32>(&text)?);
    id.map_err(|_| format!("{text:?} is not an id"))
}

fn number<T: FromStr>(text: &str) -> Parsed<T> {
    let parsed = text.trim().parse();
    parsed.map_err(|_| format!("{text:?} is not a valid number"))
}

/// Decodes leniently, because Score-P writes names as they come, whatever their encoding.
fn decode(raw: &[u8]) -> String {
    let text = String::from_utf8_lossy(raw);
    unescape(&text).as_deref().unwrap_or(&text).to_owned()
}
