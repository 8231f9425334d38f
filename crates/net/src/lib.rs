//! Network latency, measured by asking a host ([`probe`]) or by watching its traffic ([`packets`]).

pub mod packets;
pub mod probe;
