//! What the kernel takes to reach a mark's program and come back. Its own statistics leave that out, and
//! it is most of a mark's cost. So traps are counted, and their price is measured on this very program.

use std::sync::OnceLock;

use libbpf_rs::Link;
use waitscope_host::{Host, thread_cpu_time};
use waitscope_model::Nanos;

use crate::{loader::Loaded, tasks::types::count, witness};

/// Of an emulated and of a single-stepped instruction, where they cannot be measured.
const USUAL_PRICES: [Nanos; 2] = [1_000, 14_000];

static PRICES: [OnceLock<Nanos>; 2] = [const { OnceLock::new() }; 2];

#[cfg(target_arch = "x86_64")]
fn specimen(is_stepped: bool) -> Option<extern "C" fn()> {
    // SAFETY: it leaves the stack and all registers as they were.
    #[unsafe(naked)]
    extern "C" fn emulated() {
        std::arch::naked_asm!("push rbp", "pop rbp", "ret")
    }
    // SAFETY: it changes only a register that callers do not keep.
    #[unsafe(naked)]
    extern "C" fn stepped() {
        std::arch::naked_asm!("mov rax, rdi", "ret")
    }
    Some(if is_stepped { stepped } else { emulated })
}

#[cfg(not(target_arch = "x86_64"))]
fn specimen(_: bool) -> Option<extern "C" fn()> {
    None
}

fn measure(host: &Host, is_stepped: bool) -> Option<(Nanos, Link)> {
    const CALLS: u64 = 200;
    let (function, own) = (specimen(is_stepped)?, host.process(std::process::id()));
    let offset = own.file_offset(function as usize as u64)? as usize;
    let loaded = witness::load(host, &Default::default()).ok()?;
    let link =
        loaded.program("on_nothing").attach_uprobe(false, own.pid as i32, own.program_path(), offset).ok()?;
    let round = |_| {
        let began = thread_cpu_time();
        (0..CALLS).for_each(|_| function());
        (thread_cpu_time() - began) / CALLS
    };
    let mut rounds: [Nanos; 5] = std::array::from_fn(round);
    rounds.sort_unstable();
    Some((rounds[2], link))
}

/// Measures the price of such traps, unless that is known. Gives the probe that it used, which is slow to drop.
pub(crate) fn learn_price(host: &Host, is_stepped: bool) -> Option<Link> {
    let kind = usize::from(is_stepped);
    let (price, link) = PRICES[kind].get().map_or_else(|| measure(host, is_stepped), |_| None).unzip();
    PRICES[kind].get_or_init(|| price.unwrap_or(USUAL_PRICES[kind]));
    link
}

/// Of one, once it has been learnt.
pub(crate) fn price(is_stepped: bool) -> Nanos {
    PRICES[usize::from(is_stepped)].get().copied().unwrap_or(0)
}

/// Of all that the probes have counted.
pub(crate) fn time(loaded: &Loaded) -> Nanos {
    let kinds = PRICES.iter().zip([count::COUNT_EMULATED_TRAPS, count::COUNT_STEPPED_TRAPS]);
    kinds.filter_map(|(price, kind)| Some(price.get()? * loaded.count(kind))).sum()
}
