//! Checks around a server of any engine.

mod cgroup;
mod huge_pages;
mod swap;
pub mod tracing;

use std::io;

use waitscope_analysis::checks::Check;

use crate::{check::number_in, server::Server};

pub fn checks(server: &Server, target: &tracing::Opened) -> Vec<Check> {
    let cache = Cache::of(server);
    let mut checks =
        vec![target.check(server), huge_pages::check(server, &cache), swap::check(server, &cache)];
    checks.extend(cgroup::checks(server, cache.ok()));
    checks
}

/// In bytes: the memory that a server's processes share, or all that MariaDB has in use.
#[derive(Clone, Copy, Default)]
struct Cache {
    in_small_pages: u64,
    in_huge_pages: u64,
    /// Of shared memory, which no process counts as its own.
    in_swap: u64,
}

impl Cache {
    fn of(server: &Server) -> io::Result<Self> {
        const SMALLEST_HUGE_PAGE: u64 = 1 << 20;
        if !server.kind.shares_memory() {
            // Reading its smaps would walk the whole buffer pool, with a lock held.
            let status = server.table_of(&server.main, "status")?;
            let [in_small_pages, in_huge_pages] =
                ["RssAnon", "HugetlbPages"].map(|name| number_in(&status, name).unwrap_or(0));
            return Ok(Self { in_small_pages, in_huge_pages, in_swap: 0 });
        }
        let (mut cache, mut is_shared, mut bytes) = (Self::default(), false, 0);
        for line in server.table_of(&server.main, "smaps")?.lines() {
            let mut words = line.split(' ');
            if words.next().is_some_and(|first| !first.ends_with(':')) {
                is_shared = words.next().is_some_and(|rights| rights.ends_with('s'));
            } else if is_shared {
                bytes = number_in(line, "Size").unwrap_or(bytes);
                cache.in_swap += number_in(line, "Swap").unwrap_or(0);
                match number_in(line, "KernelPageSize") {
                    Some(SMALLEST_HUGE_PAGE..) => cache.in_huge_pages += bytes,
                    Some(_) => cache.in_small_pages += bytes,
                    None => {}
                }
            }
        }
        Ok(cache)
    }
}

/// A line of each process's status, for those that have it.
fn of_each_process(server: &Server, name: &str) -> Vec<u64> {
    server.members.iter().filter_map(|it| number_in(&server.table_of(it, "status").ok()?, name)).collect()
}
