# shellcheck shell=bash
# Tries the packages on another Debian, with another glibc and no compiler, and `cargo install` on this one.

OTHER_RELEASE=trixie
OTHER_DEBIAN=$SERVERS/$OTHER_RELEASE

set_up_other_debian() {
    [ ! -e "$OTHER_DEBIAN/complete" ] || return 0
    need /usr/sbin/debootstrap debootstrap ""
    say "installing Debian $OTHER_RELEASE in $OTHER_DEBIAN"
    refresh_packages
    make_servers_folder
    as_root rm -rf --one-file-system "$OTHER_DEBIAN"
    echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$OTHER_DEBIAN/etc/postgresql-common/createcluster.d/none.conf"
    # In namespaces of its own, no mount or process outlasts it.
    as_root unshare --mount --pid --fork /usr/sbin/debootstrap --variant=minbase \
        --include=postgresql-17,systemd,libnss-systemd,libnss-myhostname,man-db,zsh,fish,rpm \
        "$OTHER_RELEASE" "$OTHER_DEBIAN" "$(debian_mirror)" >/dev/null ||
        fail "cannot install Debian $OTHER_RELEASE. See $OTHER_DEBIAN/debootstrap/debootstrap.log"
    as_root touch "$OTHER_DEBIAN/complete"
}

# on_other_debian CHECK runs a function of packaging/checks.sh there, with no network. What it changes is thrown away.
on_other_debian() {
    say "on Debian $OTHER_RELEASE: $1"
    # shellcheck disable=SC2016
    as_root unshare --mount --net bash -euc '
        layers=$1/layers root=$1/root
        mkdir -p "$layers" "$root" "$1/tmp"
        mount -t tmpfs tmpfs "$layers"
        mkdir -m 755 "$layers"/{upper,work}
        mount -t overlay -o "lowerdir=$2,upperdir=$layers/upper,workdir=$layers/work" overlay "$root"
        for folder in proc sys dev; do mount --rbind "/$folder" "$root/$folder"; done
        chmod 1777 "$1/tmp"
        mount --bind "$1/tmp" "$root/var/tmp"
        mount --bind -o ro "$3" "$root/mnt"
        cp packaging/checks.sh "$root"
        ip link set lo up
        exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root "BUILT_WITH=$(getconf GNU_LIBC_VERSION)" chroot "$root" bash /checks.sh "$4"
    ' bash "$trial" "$OTHER_DEBIAN" "$PACKAGES" "$1"
}

test_cargo_install() {
    say "installing the last commit with cargo"
    # How it is optimised has no bearing on whether it finds its files.
    local target
    target=$(realpath "${CARGO_TARGET_DIR:-target}")
    local arguments=(--locked --debug --git "file://$PWD" --root "$trial/cargo" --target-dir "$target" waitscope)
    (cd "$trial" && cargo install "${arguments[@]}")
    as_root env --chdir="$trial" "PATH=$trial/cargo/bin:$PATH" bash "$PWD/packaging/checks.sh" the_demo_runs
}

test_packages() {
    local check
    set_up_postgres
    need ip iproute2 ""
    set_up_other_debian
    trial=$(mktemp --directory --tmpdir=/var/tmp waitscope-packages.XXXXXX)
    trap 'as_root rm -rf --one-file-system "$trial"' EXIT
    for check in the_deb_works the_rpm_works names_are_found_without_the_hosts_modules; do on_other_debian "$check"; done
    set_up_ansible
    WAITSCOPE_TEST_PACKAGES=$PACKAGES CI=true live_tests fleet::packages
    test_cargo_install
    say "the packages work"
}
