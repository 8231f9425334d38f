# shellcheck shell=bash
# Installs what ./dev needs on Debian, Ubuntu and the RHEL family. It changes nothing that is there already.

OLDEST_RUST=$(sed -n 's/^rust-version = "1\.\([0-9]*\)"$/\1/p' Cargo.toml)
# Outside the checkout, because test servers run as `nobody`, who cannot enter a home folder.
SERVERS=/var/cache/waitscope-dev
OTHER_POSTGRES_VERSIONS=(14 16 17 18)
PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH

say() { printf 'dev: %s\n' "$*" >&2; }
fail() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }
is_root() { [ "$(id -u)" = 0 ]; }

as_root() {
    if is_root; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "\`$*\` needs root, and sudo is not installed. Run this as root."
    fi
}

has_or_skips() {
    has "$1" && return
    [ "${CI:-}" != true ] || fail "$1 is missing, and CI may not skip a check."
    say "skipping the checks that need $1, which is not installed"
    return 1
}

refresh_packages() {
    [ -z "${refreshed:-}" ] || return 0
    refreshed=yes
    # One unreachable repository fails the update, and the others are still of use.
    as_root apt-get update -qq || true
}

# install_packages DEBIAN_NAMES RHEL_NAMES
install_packages() {
    local names
    if has apt-get; then
        read -ra names <<<"$1"
        say "installing ${names[*]}"
        refresh_packages
        # Left to itself, needrestart would restart running servers whose libraries changed.
        as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
            apt-get install -qq --yes --no-install-recommends --no-remove "${names[@]}" >/dev/null
    elif has dnf; then
        read -ra names <<<"$2"
        say "installing ${names[*]}"
        as_root dnf install --quiet --assumeyes "${names[@]}" >/dev/null
    else
        say "neither apt-get nor dnf is here. Install these, as Debian names them: $1"
        return 1
    fi
}

# need PROGRAM DEBIAN_NAMES RHEL_NAMES
need() { has "$1" || install_packages "$2" "$3"; }

rust_is_new_enough() {
    local minor
    minor=$(rustc --version 2>/dev/null | sed -n 's/^rustc 1\.\([0-9]*\).*/\1/p') || true
    has cargo && [ "${minor:-0}" -ge "$OLDEST_RUST" ]
}

set_up_rust() {
    rust_is_new_enough && return
    if ! has rustup && ! has rustc; then
        if has apt-get; then refresh_packages; fi
        if has dnf || apt-cache show rustc-web >/dev/null 2>&1; then
            install_packages "rustc-web cargo-web rustfmt-web rust-web-clippy ca-certificates" "rust cargo rustfmt clippy"
        fi
        rust_is_new_enough && return
    fi
    if ! has rustup; then
        need curl "curl ca-certificates" curl
        say "installing rustup in ~/.cargo, since the packages have no Rust 1.$OLDEST_RUST or later"
        curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs |
            sh -s -- -y --quiet --no-modify-path --default-toolchain none
        hash -r
    fi
    export RUSTUP_TOOLCHAIN=stable
    rust_is_new_enough && return
    say "installing Rust's stable toolchain"
    rustup toolchain install stable --profile minimal --component clippy,rustfmt
}

set_up_build() {
    need cc "gcc libc6-dev" gcc
    need make make make
    need clang clang clang
    need pkg-config pkg-config pkgconf-pkg-config
    pkg-config --exists libelf zlib || install_packages "libelf-dev zlib1g-dev" "elfutils-libelf-devel zlib-devel"
    set_up_rust
}

postgres_versions() {
    local program
    for program in /usr/lib/postgresql/*/bin/postgres /usr/pgsql-*/bin/postgres "$(command -v postgres)"; do
        if [ -x "$program" ]; then "$program" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/'; fi
    done
}

has_traceable_postgres() { grep -qx '1[4-8]' <<<"$(postgres_versions)"; }

set_up_postgres() {
    has_traceable_postgres && return
    local remedy="Install the server programs of PostgreSQL 14 to 18, or put their bin folder on the PATH."
    # Another version's package could replace or restart a server that is in use.
    [ -z "$(postgres_versions)" ] || fail "the PostgreSQL here is not one of 14 to 18, and is left alone. $remedy"
    if has apt-get; then
        # The package would otherwise make a cluster and start it.
        local setting=/etc/postgresql-common/createcluster.d/waitscope-dev.conf status=0
        echo 'create_main_cluster = false' | as_root install -D --mode=644 /dev/stdin "$setting"
        install_packages postgresql "" || status=$?
        as_root rm "$setting"
        [ "$status" = 0 ] || exit "$status"
    else
        # RHEL 8 and 9 default to a version that is too old.
        if dnf --quiet module info postgresql:16 >/dev/null 2>&1; then
            as_root dnf --quiet --assumeyes module enable postgresql:16
        fi
        install_packages "" "postgresql-server postgresql-contrib"
    fi
    has_traceable_postgres || fail "this distribution's PostgreSQL is not one of 14 to 18. $remedy"
}

has_server() { PATH=$PATH:/usr/sbin:/usr/libexec has "$1"; }

set_up_mariadb() {
    has_server mariadbd && has mariadb && has mariadb-install-db && return
    # The packages could replace, upgrade or restart a server that is in use.
    if has_server mariadbd || has_server mysqld; then
        say "the MySQL or MariaDB here lacks mariadbd, mariadb or mariadb-install-db. It is left alone, and MariaDB's tests cannot run"
        return
    fi
    # Debian's core packages hold no service, and the RHEL family starts none.
    install_packages "mariadb-server-core mariadb-client-core" "mariadb-server mariadb"
}

other_postgres_folders() {
    local version folders=()
    for version in "${OTHER_POSTGRES_VERSIONS[@]}"; do
        if [ -e "$SERVERS/pg$version/complete" ]; then folders+=("$SERVERS/pg$version/bin"); fi
    done
    (IFS=: && echo "${folders[*]}")
}

make_servers_folder() {
    [ -d "$SERVERS" ] || as_root install --directory --mode=755 --owner="$(id -u)" "$SERVERS"
}

# unpack_file PACKAGE FILE FOLDER copies one file of a Debian package, which would start a service if it were installed.
unpack_file() {
    local download status=0
    say "unpacking ${2##*/} in $3"
    make_servers_folder
    refresh_packages
    download=$(mktemp --directory)
    if (cd "$download" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$1"); then
        dpkg-deb --extract "$download"/*.deb "$download/files"
        rm -rf "$3"
        (umask 022 && install -D --mode=755 --target-directory="$3" "$download/files/$2")
    else
        say "$1 cannot be downloaded, so the test that needs it cannot run"
        status=1
    fi
    rm -r "$download"
    return "$status"
}

set_up_mariadb_keys() {
    local plugin=usr/lib/mysql/plugin/file_key_management.so folder=$SERVERS/mariadb-plugins version
    [ ! -e "/$plugin" ] || return 0
    version=$(dpkg-query --show --showformat='${Version}' mariadb-server-core 2>/dev/null) || return 0
    [ ! -e "$folder/$version" ] || return 0
    if unpack_file "mariadb-server=$version" "$plugin" "$folder"; then touch "$folder/$version"; fi
}

set_up_pgbouncer() {
    if has_server pgbouncer || "$SERVERS/pgbouncer/pgbouncer" --version >/dev/null 2>&1; then return; fi
    if ! has apt-get; then
        install_packages "" pgbouncer || true
    elif unpack_file pgbouncer usr/sbin/pgbouncer "$SERVERS/pgbouncer"; then
        install_packages "$(apt-cache depends pgbouncer | awk '$1 == "Depends:" && $2 ~ /^lib(c-?ares|event)/ { print $2 }' | xargs)" ""
    fi
}

# The package would start an SSH server, so it is only unpacked.
set_up_sshd() {
    if has_server sshd || [ -e "$SERVERS/sshd/usr/sbin/sshd" ]; then return; fi
    if ! has apt-get; then
        say "sshd is not installed, and its package would enable it. The tests of Ansible cannot run without it"
        return
    fi
    say "unpacking sshd in $SERVERS/sshd"
    make_servers_folder
    refresh_packages
    rm -rf "$SERVERS/sshd" && mkdir "$SERVERS/sshd"
    install_packages "$(apt-cache depends openssh-server | awk '$1 == "Depends:" && $2 ~ /^lib(wrap|wtmpdb)/ { print $2 }' | xargs)" ""
    (cd "$SERVERS/sshd" && apt-get -qq -o "APT::Sandbox::User=$(id -un)" download openssh-server && dpkg-deb --extract ./*.deb .)
}

set_up_ansible() {
    need ssh openssh-client openssh-clients
    need sudo sudo sudo
    need ansible-playbook ansible-core ansible-core
    set_up_sshd
}

# The programs that read exports and metrics back. Elsewhere than on Debian and Ubuntu, they are taken from the PATH.
set_up_readers() {
    has apt-get || return 0
    has promtool || [ -x "$SERVERS/promtool/promtool" ] || {
        refresh_packages
        unpack_file "$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)" usr/bin/promtool "$SERVERS/promtool"
    } || true
    if ! has pprof && [ ! -x "$SERVERS/pprof/pprof" ]; then
        local go
        refresh_packages
        go=$(apt-cache depends golang-go | sed -n 's/.*Depends: golang-\(1\..*\)-go$/\1/p')
        unpack_file "golang-$go-go" "usr/lib/go-$go/pkg/tool/linux_$(dpkg --print-architecture)/pprof" "$SERVERS/pprof" || true
    fi
    if ! has duckdb && [ ! -x "$SERVERS/duckdb/duckdb_cli/duckdb" ]; then
        need pip3 python3-pip python3-pip
        say "installing DuckDB in $SERVERS/duckdb"
        make_servers_folder
        pip3 install --quiet --no-deps --upgrade --target "$SERVERS/duckdb" duckdb-cli && chmod +x "$SERVERS/duckdb/duckdb_cli/duckdb"
    fi
}

set_up_live_tests() {
    set_up_readers
    set_up_ansible
    set_up_postgres
    set_up_mariadb
    set_up_mariadb_keys
    set_up_pgbouncer
    need openssl openssl openssl
    need unshare util-linux util-linux
    need chattr e2fsprogs e2fsprogs
    need fio fio fio
    need strace strace strace
    need tmux tmux tmux
    need perf linux-perf perf || true
    need xz xz-utils xz
    need curl curl curl
    need ip iproute2 iproute
    need tshark tshark wireshark-cli
    need tcpdump tcpdump tcpdump
    # The RHEL family has this only in EPEL.
    need sockperf sockperf sockperf || true
    set_up_guests bookworm
    # The RHEL family has this only in EPEL. Without it, one test is skipped.
    need bindfs bindfs bindfs || true
    if ! has micromamba; then
        say "micromamba is not installed, so live tests use only this machine's PostgreSQL"
        return
    fi
    local version
    for version in "${OTHER_POSTGRES_VERSIONS[@]}"; do
        local prefix=$SERVERS/pg$version
        [ ! -e "$prefix/complete" ] || continue
        say "installing conda-forge's PostgreSQL $version in $prefix"
        make_servers_folder
        rm -rf "$prefix"
        (umask 022 && micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "postgresql=$version" >/dev/null)
        touch "$prefix/complete"
    done
}

set_up_peers() {
    set_up_postgres
    need fio fio fio
    need strace strace strace
    need tshark tshark wireshark-cli
    need perf linux-perf perf
    need tmux tmux tmux
    [ -x /usr/sbin/runqlat ] || has bpf-runqlat || install_packages libbpf-tools libbpf-tools
}

node_is_new_enough() { has npm && node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)'; }

set_up_linters() {
    if has rustup && ! { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1; then
        say "installing rustfmt and clippy"
        rustup component add rustfmt clippy
    fi
    need clang-format clang-format clang-tools-extra
    # The RHEL family has these two only in EPEL. Without them, their checks are skipped.
    need shellcheck shellcheck ShellCheck || true
    need man man-db man-db
    need ansible-lint ansible-lint ansible-lint || true
    has chromium-browser || has google-chrome || need chromium "chromium fonts-dejavu-core" chromium || true

    if ! has node && dnf --quiet module info nodejs:20 >/dev/null 2>&1; then
        as_root dnf --quiet --assumeyes module enable nodejs:20
    fi
    need npm "nodejs npm" "nodejs npm"
    node_is_new_enough || fail "the report page's checks need Node.js 18 or later. Put one on the PATH."
    if [ ! crates/render/node_modules/.package-lock.json -nt crates/render/package-lock.json ]; then
        say "installing the report page's linter, type checker and browser driver"
        npm --prefix crates/render ci --silent --no-audit --no-fund
    fi
}
