use std::{env, path::PathBuf};

use libbpf_cargo::SkeletonBuilder;

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for probe in ["tasks", "baseline", "events", "disks"] {
        SkeletonBuilder::new()
            .source(format!("src/{probe}/bpf/{probe}.bpf.c"))
            // A newer instruction set would be refused by older kernels.
            .clang_args(["-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror", "-mcpu=v2", "-Iinclude"])
            .build_and_generate(out.join(format!("{probe}.skel.rs")))
            .expect("the probes need clang; `./dev build` installs it");
        println!("cargo:rerun-if-changed=src/{probe}/bpf");
    }
    println!("cargo:rerun-if-changed=include");
}
