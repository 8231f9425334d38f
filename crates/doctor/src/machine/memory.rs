//! The host's huge pages and swap.

use waitscope_analysis::checks::{Check, Status};
use waitscope_host::Host;

use crate::check::{Filling, Topic, fix, number_in, size};

const HUGE_PAGES: Topic = Topic {
    id: "huge-page-pool",
    title: "Huge page pool",
    why: "Pages set aside and not used are lost to everything else.",
};
const SWAP: Topic = Topic {
    id: "swap-space",
    title: "Swap space",
    why: "A page in swap turns a read of memory into a read of a disk.",
};
const TRANSPARENT: &str = "sys/kernel/mm/transparent_hugepage/enabled";
const COMPACTING: &str = "sys/kernel/mm/transparent_hugepage/defrag";
/// Less is taken for a margin.
const WASTED_SHARE_OF_MEMORY: f64 = 0.1;

pub fn huge_pages(host: &Host, has_oracle: bool) -> Check {
    let table = host.line("proc/meminfo").unwrap_or_default();
    let Some(memory) = number_in(&table, "MemTotal") else {
        return HUGE_PAGES.found(Status::Unchecked, "Cannot read /proc/meminfo.");
    };
    // A kernel without huge pages has none of these.
    let [pages, free, promised, page] =
        ["HugePages_Total", "HugePages_Free", "HugePages_Rsvd", "Hugepagesize"]
            .map(|name| number_in(&table, name).unwrap_or(0));
    let unused = free.saturating_sub(promised);
    let [bytes, unused_bytes] = [pages, unused].map(|count| count.saturating_mul(page));
    let found = match pages {
        0 => "None are set aside.".to_owned(),
        _ => format!("{} are set aside, of which {} are unused.", size(bytes), size(unused_bytes)),
    };
    let mut check =
        HUGE_PAGES.found(Status::Ok, found).value("bytes", bytes).value("unused_bytes", unused_bytes);
    if unused_bytes as f64 > memory as f64 * WASTED_SHARE_OF_MEMORY {
        let command = format!("sysctl -w vm.nr_hugepages={}", pages.saturating_sub(unused));
        let text = "Unless a server that is down or about to restart will need them, give them back:";
        check = check.also(Status::Warning, "").fixed_by([fix(text, [&command])]);
    }
    let chosen = |file| Some(host.line(file)?.split_once('[')?.1.split_once(']')?.0.to_owned());
    let setting = chosen(TRANSPARENT);
    match setting.as_deref() {
        Some("always") => {
            let price = match chosen(COMPACTING).as_deref() {
                Some("always") => "a process can stall while memory is compacted",
                _ => "processes take more memory, and pause while their pages are merged",
            };
            let found = format!("Transparent huge pages are always on, so {price}.");
            let command = format!("echo madvise > /{TRANSPARENT}");
            let text =
                "Leave them to programs that ask, and keep that with transparent_hugepage=madvise at boot:";
            let status = if has_oracle { Status::Warning } else { Status::Note };
            check.also(status, found).fixed_by([fix(text, [&command])])
        }
        Some(other) => check.also(Status::Ok, format!("Transparent huge pages: {other}.")),
        None => check,
    }
    .value("transparent", setting)
}

pub fn swap(host: &Host) -> Check {
    let table = host.line("proc/meminfo").unwrap_or_default();
    let Some((all, free)) = number_in(&table, "SwapTotal").zip(number_in(&table, "SwapFree")) else {
        return SWAP.found(Status::Unchecked, "Cannot read /proc/meminfo.");
    };
    let used = all.saturating_sub(free);
    let eagerness =
        host.line("proc/sys/vm/swappiness").map_or(String::new(), |it| format!(" vm.swappiness is {it}."));
    let found = match all {
        0 => "The host has none.".to_owned(),
        _ => format!("{} of {} are in use.{eagerness}", size(used), size(all)),
    };
    SWAP.found(if used > 0 { Status::Note } else { Status::Ok }, found)
        .value("bytes", all)
        .value("used_bytes", used)
}
