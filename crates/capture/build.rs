use std::{env, path::PathBuf};

use libbpf_cargo::SkeletonBuilder;

const NO_CLANG: &str = "the probes need clang; `./dev build` installs it";

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // A newer instruction set would be refused by older kernels.
    let flags = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror", "-mcpu=v2", "-Iinclude"];
    for probe in ["tasks", "baseline", "events", "disks", "witness", "functions", "guard"] {
        let builder = |form: &str, more: &[&str]| {
            let mut builder = SkeletonBuilder::new();
            builder
                .source(format!("src/{probe}/bpf/{probe}.bpf.c"))
                .obj(out.join(format!("{probe}.{form}.o")));
            builder.clang_args(flags.iter().chain(more));
            builder
        };
        // Only its types are used, which are the same in both forms.
        builder("typed", &[])
            .reference_obj(true)
            .build_and_generate(out.join(format!("{probe}.skel.rs")))
            .expect(NO_CLANG);
        if probe != "guard" {
            builder("fallback", &["-DFALLBACK"]).build().expect(NO_CLANG);
        }
        if probe == "tasks" {
            builder("marked.typed", &["-DMARKED"]).build().expect(NO_CLANG);
            builder("marked.fallback", &["-DMARKED", "-DFALLBACK"]).build().expect(NO_CLANG);
        }
        println!("cargo:rerun-if-changed=src/{probe}/bpf");
    }
    println!("cargo:rerun-if-changed=include");
}
