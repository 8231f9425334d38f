# shellcheck shell=bash
# Runs the targets in fuzz/ under libFuzzer.

set_up_fuzzer() {
    need c++ g++ gcc-c++
    has cargo-fuzz && return
    say "installing cargo-fuzz"
    cargo install --quiet --locked --debug cargo-fuzz
}

# fuzz TARGET SECONDS, where TARGET may be `all`.
fuzz() {
    local folders=("fuzz/seeds/$1") folder name failed=()
    [ "$1" != all ] || folders=(fuzz/seeds/*)
    [[ -n $1 && -d ${folders[0]} ]] || fail "there is no target $1. Choose from: all $(cd fuzz/seeds && echo *)"
    [[ $2 =~ ^[1-9][0-9]*$ ]] || fail "give the seconds for each target as a whole number, not $2."
    set_up_build
    set_up_fuzzer
    # It gets the versions that the program has.
    [ fuzz/Cargo.lock -nt Cargo.lock ] || cp Cargo.lock fuzz/
    # Without a sanitizer it needs no nightly Rust.
    local flags=(--dev --sanitizer none --codegen-units 16)
    cargo fuzz build "${flags[@]}"
    # Most targets write their input to a file.
    [ ! -w /dev/shm ] || export TMPDIR=/dev/shm
    for folder in "${folders[@]}"; do
        name=${folder##*/}
        say "fuzzing $name for $2 s"
        mkdir -p "fuzz/corpus/$name" "fuzz/artifacts/$name"
        WAITSCOPE_PARSER=$name cargo fuzz run "${flags[@]}" parsers "fuzz/corpus/$name" "$folder" -- \
            -max_total_time="$2" -max_len=16384 -timeout=10 -rss_limit_mb=1024 -entropic=0 -verbosity=0 \
            -print_final_stats=1 -print_funcs=0 -artifact_prefix="fuzz/artifacts/$name/" || failed+=("$name")
    done
    [ ${#failed[@]} = 0 ] || fail "these targets failed, on the inputs in fuzz/artifacts: ${failed[*]}"
}
