//! The fields that we use of Perfetto's messages.

use prost::Message;

pub const BEGIN: i32 = 1;
pub const END: i32 = 2;
pub const COUNT: i32 = 4;

/// Traces may be joined end to end, so each packet is written as one.
#[derive(Message)]
pub struct Trace {
    #[prost(message, optional, tag = "1")]
    pub packet: Option<Packet>,
}

#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub event: Option<Event>,
    #[prost(message, optional, tag = "60")]
    pub track: Option<Track>,
}

#[derive(Message)]
pub struct Event {
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    pub kind: i32,
    #[prost(uint64, tag = "11")]
    pub track: u64,
    #[prost(string, tag = "22")]
    pub category: String,
    #[prost(string, tag = "23")]
    pub name: String,
    #[prost(double, optional, tag = "44")]
    pub value: Option<f64>,
}

#[derive(Message)]
pub struct Annotation {
    #[prost(string, optional, tag = "6")]
    pub value: Option<String>,
    #[prost(string, tag = "10")]
    pub name: String,
}

#[derive(Message)]
pub struct Track {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint64, optional, tag = "5")]
    pub parent: Option<u64>,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<Counter>,
}

#[derive(Message)]
pub struct Counter {
    #[prost(string, tag = "6")]
    pub unit: String,
}
