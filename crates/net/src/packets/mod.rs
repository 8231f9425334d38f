//! Packets and turns of TCP connections, from a capture file or a port.
