//! Checks of the host as a whole.

mod aio;
mod clock;
mod memory;
mod mitigations;
mod processor;
mod tracing;

use waitscope_analysis::checks::Check;
use waitscope_host::Host;

use crate::server::Server;

pub fn checks(host: &Host, servers: &[&Server]) -> Vec<Check> {
    // The clock goes first, while no probe slows system calls.
    let clock = clock::checks(host);
    let others = [processor::pmu(host)].into_iter().chain(of_files(host, servers));
    tracing::checks(host).into_iter().chain(clock).chain(others).collect()
}

/// Those that only read what the kernel says.
pub fn of_files(host: &Host, servers: &[&Server]) -> [Check; 5] {
    let has_oracle = servers.iter().any(|server| server.is_oracle());
    [
        processor::aes(host),
        mitigations::check(host),
        memory::huge_pages(host, has_oracle),
        memory::swap(host),
        aio::check(host, has_oracle),
    ]
}
