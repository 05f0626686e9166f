//! The parts of Perfetto's messages that an export has. The tags are those of `perfetto_trace.proto`.

use prost::Message;

#[derive(Message)]
pub struct Trace {
    #[prost(message, repeated, tag = "1")]
    pub packets: Vec<Packet>,
}

#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub event: Option<TrackEvent>,
    /// A [`Trace`], deflated.
    #[prost(bytes, tag = "50")]
    pub compressed: Vec<u8>,
    #[prost(message, optional, tag = "60")]
    pub track: Option<TrackDescriptor>,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    pub parent: u64,
    /// An empty message makes the track one for a counter.
    #[prost(message, optional, tag = "8")]
    pub counter: Option<()>,
}

#[derive(Message)]
pub struct ProcessDescriptor {
    #[prost(uint64, tag = "1")]
    pub pid: u64,
    #[prost(string, tag = "6")]
    pub name: String,
}

#[derive(Message)]
pub struct ThreadDescriptor {
    #[prost(uint64, tag = "1")]
    pub pid: u64,
    #[prost(uint64, tag = "2")]
    pub tid: u64,
    #[prost(string, tag = "5")]
    pub name: String,
}

#[derive(Message)]
pub struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<DebugAnnotation>,
    #[prost(message, optional, tag = "6")]
    pub legacy: Option<LegacyEvent>,
    #[prost(uint32, tag = "9")]
    pub kind: u32,
    #[prost(uint64, tag = "11")]
    pub track: u64,
    #[prost(string, tag = "22")]
    pub category: String,
    #[prost(string, tag = "23")]
    pub name: String,
    #[prost(double, optional, tag = "44")]
    pub value: Option<f64>,
}

impl TrackEvent {
    pub const BEGIN: u32 = 1;
    pub const END: u32 = 2;
    pub const COUNTER: u32 = 4;
}

/// An event with one of the phases of Chrome's format.
#[derive(Message)]
pub struct LegacyEvent {
    #[prost(uint32, tag = "2")]
    pub phase: u32,
    #[prost(uint64, tag = "6")]
    pub id: u64,
    #[prost(bool, tag = "12")]
    pub binds_to_enclosing: bool,
}

#[derive(Message)]
pub struct DebugAnnotation {
    #[prost(uint64, optional, tag = "3")]
    pub unsigned: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub signed: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub real: Option<f64>,
    #[prost(string, optional, tag = "6")]
    pub text: Option<String>,
    #[prost(string, tag = "10")]
    pub name: String,
    #[prost(message, repeated, tag = "11")]
    pub members: Vec<DebugAnnotation>,
    #[prost(message, repeated, tag = "12")]
    pub items: Vec<DebugAnnotation>,
}
