//! The program that libFuzzer drives. `WAITSCOPE_PARSER` names its target.

#![no_main]

mod mutation;
mod targets;

use std::{env, sync::LazyLock};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use targets::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("WAITSCOPE_PARSER").unwrap_or_default();
    TARGETS.iter().find(|it| it.0 == name).expect("WAITSCOPE_PARSER must name a folder in seeds").1
});

fuzz_target!(|input: &[u8]| {
    CHOSEN(input);
});

// libFuzzer's own changes know nothing of lines and numbers.
fuzz_mutator!(|buffer: &mut [u8], length: usize, most: usize, seed: u32| {
    if seed % 2 == 0 {
        return fuzzer_mutate(buffer, length, most);
    }
    let changed = mutation::changed(&buffer[..length], seed.into());
    let length = changed.len().min(most);
    buffer[..length].copy_from_slice(&changed[..length]);
    length
});
