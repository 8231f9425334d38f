//! The probes choose a processor's registers when they are loaded, so one object serves x86-64 and arm64.

use std::fs;

use libbpf_cargo::SkeletonBuilder;

#[test]
fn the_probes_compile_to_the_same_for_arm64() {
    let folder = tempfile::tempdir().unwrap();
    for (probe, form) in ["tasks", "events", "disks", "functions"]
        .into_iter()
        .flat_map(|it| [(it, "-UFALLBACK"), (it, "-DFALLBACK")])
    {
        let [x86, arm] = ["x86", "arm64"].map(|processor| {
            let (object, target) = (folder.path().join("probe.o"), format!("-D__TARGET_ARCH_{processor}"));
            let mut builder = SkeletonBuilder::new();
            builder.source(format!("src/{probe}/bpf/{probe}.bpf.c")).obj(&object);
            builder.clang_args(["-Wall", "-Werror", "-mcpu=v2", "-Iinclude", form, &target]).build().unwrap();
            code_of(&fs::read(object).unwrap())
        });
        assert!(!x86.is_empty() && x86 == arm, "{probe} {form}");
    }
}

fn code_of(object: &[u8]) -> Vec<(u8, i16, i32)> {
    let open = libbpf_rs::ObjectBuilder::default().open_memory(object).unwrap();
    open.progs().flat_map(|program| program.insns()).map(|it| (it.code, it.off, it.imm)).collect()
}
