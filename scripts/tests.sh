# shellcheck shell=bash
# The linters and the tests, in lanes that run side by side.

check_formats() {
    say "checking formats"
    cargo fmt --all --check
    rustfmt --edition 2024 --check fuzz/src/main.rs
    c_sources | xargs -0 clang-format --dry-run --Werror
    if has_or_skips shellcheck; then shellcheck -x dev scripts/*.sh .ci/run crates/cli/tests/live/programs/*.sh ansible/roles/*/files/*.sh packaging/*.sh; fi
    if has_or_skips npm; then for pages in render serve; do npm --prefix "crates/$pages" run --silent check; done; fi
}

# They take the time on the CPU that the live tests leave, which mostly wait.
lint_and_test_files() {
    renice -n 19 -p "$BASHPID" >/dev/null
    # Cargo holds its lock until it has started the live tests.
    sleep 3
    WAITSCOPE_TEST_POSTGRES=$(other_postgres_folders) cargo test --locked --workspace
    if has_or_skips ansible-lint; then (cd ansible && LC_ALL=C.UTF-8 ansible-lint </dev/null); fi
    if [[ -n ${WAITSCOPE_CORPUS:-} ]]; then cargo test --locked --workspace --test files -- --ignored corpus; fi
    cargo clippy --locked --quiet --workspace --all-targets -- -D warnings
    # It is no part of all targets, since `cargo test` must leave it out.
    cargo clippy --locked --quiet --workspace --test live -- -D warnings
}

# beside BACKGROUND FOREGROUND runs two functions, and fails if either does. The first one's output comes last,
# and is left out if only the second fails.
beside() {
    held_output=$(mktemp)
    "$1" >"$held_output" 2>&1 &
    held_job=$!
    # A failure ends this script, which should leave nothing running, and its output should end with the cause.
    trap 'if wait "$held_job"; then rm "$held_output"; else show_held_output; fi' EXIT
    "$2"
    wait "$held_job"
    trap - EXIT
    show_held_output
}

show_held_output() {
    cat "$held_output"
    rm "$held_output"
}

build_tests() { cargo test --locked --workspace --no-run --lib --bins --test '*'; }

set_up_tests() {
    set_up_linters
    set_up_live_tests
    check_formats
    say "building"
}

most_live_tests() { live_tests --skip '[quiet]' --skip '[aside]' --skip '[long]'; }

live_tests_aside() { live_tests '[aside]'; }

other_tests() { beside lint_and_test_files live_tests_aside; }

live_tests() {
    WAITSCOPE_TEST_POSTGRES=$(other_postgres_folders) WAITSCOPE_TEST_GUESTS=$GUESTS \
        cargo_with_root test --locked --workspace --test live -- "$@"
}

test_kernels() {
    set_up_live_tests
    set_up_guests bullseye trixie
    WAITSCOPE_TEST_KERNELS=all live_tests guests::
    WAITSCOPE_FALLBACKS=1 live_tests --skip guests::
}
