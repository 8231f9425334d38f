# shellcheck shell=bash
# Readies Debian's kernels for QEMU. Packages are only unpacked, so the host gets no new kernel and no
# rules for its devices.

GUESTS=$SERVERS/guests
GUEST_MODULES=(virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 loop dm-multipath dm-round-robin raid1)

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Codename: bookworm' | sed -n 1p
}

# unpack RELEASE FOLDER PACKAGE... takes the packages from this machine's mirror. `kernel` is the release's own.
unpack() {
    local release=$1 folder=$2 mirror kernel package
    shift 2
    refresh_packages
    mirror=$(debian_mirror)
    rm -rf "$folder" && mkdir -p "$folder/apt/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$folder/sources.list"
    local apt=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=/nonexistent
        -o "Dir::State::Lists=$folder/apt" -o "Dir::Cache=$folder/apt" -o Dir::State::Status=/dev/null
        -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" update || fail "cannot list the packages of Debian $release. Check the network, and try again."
    kernel=$(apt-cache "${apt[@]:1}" depends linux-image-amd64 | awk '/Depends: <?linux-image/ {print $2}')
    (cd "$folder" && apt-get "${apt[@]}" download "${@/#kernel/$kernel}") ||
        fail "cannot download $* of Debian $release. Check the network, and try again."
    for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder"; done
    rm -r "$folder"/{apt,sources.list,*.deb}
}

# Leaves in $GUESTS/RELEASE the kernel, and the modules in the order in which they load.
set_up_kernel() {
    local whole=$GUESTS/unpacked part=$GUESTS/partial version module count=10
    say "unpacking the kernel of Debian $1 in $GUESTS"
    unpack "$1" "$whole" kernel
    [ -d "$whole/lib" ] || ln -s usr/lib "$whole/lib"
    version=$(ls "$whole/lib/modules")
    /sbin/depmod --basedir "$whole" "$version"
    rm -rf "$part" && mkdir -p "$part/modules"
    cp "$whole/boot/vmlinuz-$version" "$part/vmlinuz"
    for module in $(/sbin/modprobe --dirname "$whole" --set-version "$version" --show-depends --all "${GUEST_MODULES[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
        count=$((count + 1))
        xzcat --force "$module" >"$part/modules/$count.ko"
    done
    rm -r "$whole"
    mv "$part" "$GUESTS/$1"
}

# set_up_guests RELEASE...
set_up_guests() {
    if [ "$(uname -m)" != x86_64 ] || ! grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
        say "the tests in a guest need Debian 12 on x86-64, and will be skipped"
        return
    fi
    need qemu-system-x86_64 qemu-system-x86 ""
    need /sbin/depmod kmod ""
    need xzcat xz-utils ""
    make_servers_folder
    if [ ! -d "$GUESTS/tools" ]; then
        say "unpacking BusyBox, dmsetup and mdadm in $GUESTS"
        unpack bookworm "$GUESTS/unpacked" busybox-static dmsetup libdevmapper1.02.1 mdadm
        mv "$GUESTS/unpacked" "$GUESTS/tools"
    fi
    local release
    for release in "$@"; do [ -d "$GUESTS/$release" ] || set_up_kernel "$release"; done
}
