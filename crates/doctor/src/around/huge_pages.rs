//! Whether a server's cache is in huge pages.

use std::io;

use waitscope_analysis::checks::{Check, Status};

use super::{Cache, of_each_process};
use crate::{
    check::{Filling, Topic, fix, number_in, size},
    server::Server,
};

const HUGE_PAGES: Topic = Topic {
    id: "huge-pages",
    title: "Huge pages",
    why: "A large cache in small pages costs page tables and TLB misses, and can be swapped.",
};
/// Below this, they make little difference.
const LARGE_CACHE: u64 = 8 << 30;

pub(super) fn check(server: &Server, cache: &io::Result<Cache>) -> Check {
    let Cache { in_small_pages: small, in_huge_pages: huge, .. } = match cache {
        Ok(cache) => *cache,
        Err(error) => return HUGE_PAGES.unreadable("the server's mappings", error),
    };
    let tables: u64 = of_each_process(server, "VmPTE").iter().sum();
    let what = if server.kind.shares_memory() { "shared memory" } else { "memory in use" };
    let part = if huge == 0 { "None".to_owned() } else { size(huge) };
    let found = format!(
        "{part} of its {} of {what} is in huge pages. Page tables take {}.",
        size(small + huge),
        size(tables)
    );
    let check = HUGE_PAGES
        .found(Status::Ok, found)
        .value("small_page_bytes", small)
        .value("huge_page_bytes", huge)
        .value("page_table_bytes", tables);
    if small < LARGE_CACHE {
        return check.also(Status::Ok, if huge == 0 { "Under 8 GiB, that is no loss." } else { "" });
    }
    let table = server.host.line("proc/meminfo").unwrap_or_default();
    let [pages, free, promised, page] =
        ["HugePages_Total", "HugePages_Free", "HugePages_Rsvd", "Hugepagesize"]
            .map(|name| number_in(&table, name).unwrap_or(0));
    let lacking = small.div_ceil(page.max(2 << 20)).saturating_sub(free.saturating_sub(promised));
    let command = format!("sysctl -w vm.nr_hugepages={}", pages + lacking);
    let reserve =
        fix("Stop the server, since the pages come out of free memory, and set aside at least:", [&command]);
    let setting = server.kind.huge_page_settings();
    let restart = fix(format!("Start it with {setting}."), []);
    check.also(Status::Warning, "").fixed_by((lacking > 0).then_some(reserve).into_iter().chain([restart]))
}
