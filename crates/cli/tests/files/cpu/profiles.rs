//! One made-up profile of 200 samples, as each tool prints it. It is shaped like Frits Hoogland's of an encrypted scan.

pub const PERIOD: u64 = 10_000_000;

/// Outermost first.
const STACKS: [(&str, u64); 6] = [
    ("main opiodr kcbgtcr kcbz_encdec_tbsblk kcbchk_ctx kdb4chk1 kdr4chk", 55),
    ("main opiodr kcbgtcr kcbz_encdec_tbsblk kcbchk_ctx kdb4chk1", 31),
    ("main opiodr kcbgtcr kcbz_encdec_tbsblk cipher_loop_p3", 40),
    ("main opiodr kdsttgr", 50),
    ("main opiodr kcbchk_ctx kdr4chk", 4),
    ("main opiodr pread vfs_read", 20),
];

pub const LAYERS: &str = "encryption and hashing 63.00 [block checking 43.00, cipher 20.00], execute 25.00, kernel I/O 10.00, block checking 2.00";

/// A sample each 10 ms.
pub fn script() -> String {
    let samples = STACKS.iter().flat_map(|&(stack, count)| std::iter::repeat_n(stack, count as usize));
    let frame = |name| match name {
        "vfs_read" => "\tffffffff817d09ff vfs_read+0xcf ([kernel.kallsyms])\n".to_owned(),
        name => format!("\t         40a1b2c {name}+0x1f (/u01/bin/oracle)\n"),
    };
    let sample = |(at, stack): (usize, &'static str)| {
        let frames: String = stack.rsplit(' ').map(frame).collect();
        format!(
            "oracle_4711_db  4711 [001] {}.{:02}0000:   {PERIOD} cpu-clock:ppp: \n{frames}\n",
            500 + at / 100,
            at % 100
        )
    };
    samples.enumerate().map(sample).collect()
}

pub fn folded() -> String {
    let line = |(stack, count): (&str, u64)| format!("oracle;{} {count}\n", stack.replace(' ', ";"));
    STACKS.map(line).concat().replace("vfs_read", "vfs_read_[k]")
}

pub const HEADING: &str = "# Total Lost Samples: 0\n#\n# Samples: 200  of event 'cpu-clock:ppp'\n# Event count (approx.): 2000000000\n#\n";

/// As `perf report --no-children -n` prints it.
pub fn report() -> String {
    HEADING.to_owned()
        + "\
# Overhead       Samples  Command         Shared Object      Symbol
# ........  ............  ..............  .................  ..................
#
    29.50%            59  oracle_4711_db  oracle             [.] kdr4chk
            |
            ---kdr4chk
               |
               |--27.50%--kdb4chk1
               |          kcbchk_ctx
               |          kcbz_encdec_tbsblk
               |          kcbgtcr
               |          opiodr
               |          main
               |
                --2.00%--kcbchk_ctx
                          opiodr
                          main

    25.00%            50  oracle_4711_db  oracle             [.] kdsttgr
            |
            ---kdsttgr
               opiodr
               main

    20.00%            40  oracle_4711_db  oracle             [.] cipher_loop_p3
            |
            ---cipher_loop_p3
               kcbz_encdec_tbsblk
               kcbgtcr
               opiodr
               main

    15.50%            31  oracle_4711_db  oracle             [.] kdb4chk1
            |
            ---kdb4chk1
               kcbchk_ctx
               kcbz_encdec_tbsblk
               kcbgtcr
               opiodr
               main

    10.00%            20  oracle_4711_db  [kernel.kallsyms]  [k] vfs_read
            |
            ---vfs_read
               pread
               opiodr
               main
"
}

pub fn all() -> [(&'static str, String); 3] {
    [("perf script", script()), ("perf report", report()), ("folded stacks", folded())]
}
