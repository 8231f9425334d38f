//! How long `waitscope net packets` takes on large captures, beside `tshark -q -z conv,tcp` on the same file.
//!
//! `./dev bench packets` runs it. It needs 1.2 GB in the folder for temporary files.

#[allow(dead_code, reason = "shared with the file tests, which use more of it")]
#[path = "../tests/files/net_packets/scripts.rs"]
mod scripts;
#[path = "shared/timed.rs"]
mod timed;
#[allow(dead_code, reason = "shared with the file tests, which use more of it")]
#[path = "../tests/files/net_packets/wire.rs"]
mod wire;

use std::{
    fs::File,
    io::{BufWriter, Write},
    net::Ipv4Addr,
    path::Path,
    process::ExitCode,
};

use anyhow::Result;
use scripts::{Script, query, result};
use timed::run;
use wire::{PLAIN, Session, Side};

const RUNS: usize = 3;
const LEAST_RATIO: f64 = 10.0;
const MOST_MEGABYTES: f64 = 150.0;
/// Of memory, from one size of file to a larger one.
const MOST_GROWTH: f64 = 1.25;

/// Sessions that all run at once, and how many rounds each makes before the next ones begin.
struct Shape {
    name: &'static str,
    at_once: usize,
    rounds: usize,
    /// The packets of the smaller and the larger file.
    sizes: [usize; 2],
    /// tshark reads the smaller one only, since its memory grows with the file.
    has_peer: bool,
}

const SHAPES: [Shape; 2] = [
    Shape {
        name: "200 sessions",
        at_once: 200,
        rounds: usize::MAX,
        sizes: [1_000_000, 4_000_000],
        has_peer: true,
    },
    Shape { name: "none closes", at_once: 1000, rounds: 1, sizes: [1_500_000, 6_000_000], has_peer: false },
];

/// Gives the number of connections. Most rounds are short, as in OLTP, and a few have a large result.
fn write(path: &Path, shape: &Shape, size: usize) -> Result<usize> {
    let mut file = BufWriter::new(File::create(path)?);
    file.write_all(&PLAIN.header())?;
    let all = [scripts::postgres(), scripts::mysql(true), scripts::tns(314)];
    let short = [
        vec![
            (Side::Client, query("select total from orders where id = 4711")),
            (Side::Server, result(1, 60, b'I')),
        ],
        all[1].speeches[7..9].to_vec(),
        all[2].speeches[12..14].to_vec(),
    ];
    let (mut written, mut connections, mut time) = (0, 0, Session::on(1).time);
    while written < size {
        let start = |number: usize| {
            let (kind, client) = (number % all.len(), Ipv4Addr::from_bits(0x0a00_0000 + number as u32));
            (kind, Session::between(&format!("{client}:40000"), &format!("192.0.2.1:{}", all[kind].port)))
        };
        let mut sessions: Vec<_> = (connections..connections + shape.at_once).map(start).collect();
        connections += shape.at_once;
        for round in 0..shape.rounds {
            for (kind, session) in &mut sessions {
                let Script { speeches, login, .. } = &all[*kind];
                session.time = time;
                match round {
                    0 if shape.rounds == 1 => session.open(20, 300).play(&short[*kind]),
                    0 => session.open(20, 300).play(&speeches[..*login]),
                    _ if round % 50 == 0 => session.play(&speeches[*login..login + 2]),
                    _ => session.play(&short[*kind]),
                };
                (time, written) = (session.time, written + session.packets.len());
                for packet in session.packets.drain(..) {
                    file.write_all(&PLAIN.record(packet.time, &packet.frame(PLAIN.link)))?;
                }
            }
            if written >= size {
                break;
            }
        }
    }
    file.into_inner()?.sync_all()?;
    Ok(connections)
}

fn main() -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("large.pcap");
    println!(
        "TNS, PostgreSQL and MySQL in one pcap file in the page cache; the best of {RUNS} alternating runs.\n"
    );
    println!("Capture        Packets  Connections     File   tshark   Memory  waitscope  Memory  Ratio");
    let mut all_met = true;
    for shape in &SHAPES {
        let mut most_megabytes = MOST_MEGABYTES;
        for size in shape.sizes {
            let connections = write(&path, shape, size)?;
            let has_peer = shape.has_peer && size == shape.sizes[0];
            let better = |best: (f64, f64), run: (f64, f64)| (best.0.min(run.0), best.1.max(run.1));
            let [mut own, mut peer] = [(f64::MAX, 0.0); 2];
            for _ in 0..RUNS {
                own = better(own, run(env!("CARGO_BIN_EXE_waitscope"), &["net", "packets"], &path)?);
                if has_peer {
                    peer = better(peer, run("tshark", &["-n", "-q", "-z", "conv,tcp", "-r"], &path)?);
                }
            }
            let met = own.1 <= most_megabytes && (!has_peer || peer.0 >= LEAST_RATIO * own.0);
            all_met &= met;
            most_megabytes = most_megabytes.min(own.1 * MOST_GROWTH);
            let (peer, ratio) = match has_peer {
                true => (format!("{:>7.1} s{:>6.0} MB", peer.0, peer.1), format!("{:.0}", peer.0 / own.0)),
                false => Default::default(),
            };
            println!(
                "{:<13}{size:>9}{connections:>13}{:>6.0} MB{peer:>18}{:>9.2} s{:>5.0} MB{ratio:>7}  {}",
                shape.name,
                path.metadata()?.len() as f64 / 1e6,
                own.0,
                own.1,
                if met { "met" } else { "MISSED" }
            );
        }
    }
    println!("{:<73}{MOST_MEGABYTES:>5.0} MB{LEAST_RATIO:>7.0}", "  target");
    println!("  and at most {MOST_GROWTH} times the memory for a file four times as large");
    Ok(ExitCode::from(if all_met { 0 } else { 3 }))
}
