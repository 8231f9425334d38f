//! How much of a server is in swap.

use std::io;

use waitscope_analysis::{
    checks::{Check, Fix, Status},
    units::count,
};
use waitscope_host::Cgroups;

use super::{Cache, of_each_process};
use crate::{
    check::{Filling, Topic, fix, number_in, quoted, size},
    server::Server,
};

const SWAP: Topic = Topic {
    id: "swap",
    title: "Memory in swap",
    why: "A session that touches it waits for the disk, perhaps with a latch held.",
};
/// Less is what a server used once while starting.
const MUCH: u64 = 64 << 20;

pub(super) fn check(server: &Server, cache: &io::Result<Cache>) -> Check {
    let host_has_none =
        server.host.line("proc/meminfo").and_then(|it| number_in(&it, "SwapTotal")) == Some(0);
    let shared = match cache {
        Ok(cache) => cache.in_swap,
        Err(_) if host_has_none => 0,
        Err(error) => return SWAP.unreadable("the server's mappings", error),
    };
    // Processes share what they had before a fork, so a sum would count that many times.
    let own: Vec<_> = of_each_process(server, "VmSwap").into_iter().filter(|&bytes| bytes > 0).collect();
    let largest = own.iter().copied().max().unwrap_or(0);
    let mut check =
        SWAP.found(Status::Ok, "").value("shared_bytes", shared).value("most_bytes_of_a_process", largest);
    if shared > 0 {
        check = check.also(Status::Note, format!("{} of its shared memory is in swap.", size(shared)));
    }
    if largest > 0 {
        let (number, most) = (count(own.len() as f64), size(largest));
        check = check
            .also(Status::Note, format!("Own memory in swap: up to {most}, in {number} of its processes."));
    }
    match shared + largest {
        0 => check.also(Status::Ok, "None."),
        1..MUCH => check,
        _ => check.also(Status::Warning, "").fixed_by([remedy(server)]),
    }
}

fn remedy(server: &Server) -> Fix {
    let text = "Make the caches fit in memory, and have the kernel drop cached files first:";
    let mut remedy = fix(text, ["sysctl -w vm.swappiness=1"]);
    // A cgroup of version 1 has a setting of its own, which that does not change.
    let own = Cgroups::of(&server.host).folder(&server.main, "memory").map(|it| it.join("memory.swappiness"));
    remedy.commands.extend(own.filter(|it| it.exists()).map(|it| format!("echo 1 > {}", quoted(it))));
    remedy
}
