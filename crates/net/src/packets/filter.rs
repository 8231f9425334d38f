//! The classic BPF program that keeps other packets in the kernel. It sees them from the IP header on.

use libc::{
    BPF_ABS, BPF_B, BPF_H, BPF_IND, BPF_JA, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_LDX, BPF_MSH,
    BPF_RET, BPF_W, SKF_AD_HATYPE, SKF_AD_OFF, SKF_AD_PKTTYPE, SKF_AD_PROTOCOL,
};
use socket2::SockFilter;

/// Loopback and offloading make packets far larger than any MTU.
pub const LONGEST_PACKET: usize = 256 << 10;

fn statement(code: u32, value: u32) -> SockFilter {
    SockFilter::new(code as u16, 0, 0, value)
}

/// It skips so many instructions if the test holds, and so many if not.
fn branch(test: u32, value: u32, if_so: u8, if_not: u8) -> SockFilter {
    SockFilter::new((BPF_JMP | test | BPF_K) as u16, if_so, if_not, value)
}

pub fn tcp_on(ports: &[u16]) -> Vec<SockFilter> {
    let fact = |which: i32| statement(BPF_LD | BPF_W | BPF_ABS, (SKF_AD_OFF + which) as u32);
    let (reject, accept) = (|| statement(BPF_RET, 0), || statement(BPF_RET, LONGEST_PACKET as u32));
    let tcp = libc::IPPROTO_TCP as u32;
    let mut program = vec![
        // Loopback shows each packet as it leaves and again as it arrives.
        fact(SKF_AD_HATYPE),
        branch(BPF_JEQ, libc::ARPHRD_LOOPBACK.into(), 0, 3),
        fact(SKF_AD_PKTTYPE),
        branch(BPF_JEQ, libc::PACKET_OUTGOING.into(), 0, 1),
        reject(),
        fact(SKF_AD_PROTOCOL),
        branch(BPF_JEQ, libc::ETH_P_IPV6 as u32, 0, 4),
        statement(BPF_LD | BPF_B | BPF_ABS, 6),
        branch(BPF_JEQ, tcp, 0, 9),
        // The index register gets the TCP header's offset.
        statement(BPF_LDX | BPF_W, 40),
        statement(BPF_JMP | BPF_JA, 8),
        branch(BPF_JEQ, libc::ETH_P_IP as u32, 0, 6),
        statement(BPF_LD | BPF_B | BPF_ABS, 9),
        branch(BPF_JEQ, tcp, 0, 4),
        // Later fragments have no ports.
        statement(BPF_LD | BPF_H | BPF_ABS, 6),
        branch(BPF_JSET, 0x1fff, 2, 0),
        statement(BPF_LDX | BPF_B | BPF_MSH, 0),
        statement(BPF_JMP | BPF_JA, 1),
        reject(),
    ];
    for offset in [0, 2] {
        program.push(statement(BPF_LD | BPF_H | BPF_IND, offset));
        program.extend(ports.iter().flat_map(|&port| [branch(BPF_JEQ, port.into(), 0, 1), accept()]));
    }
    program.push(reject());
    program
}
