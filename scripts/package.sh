# shellcheck shell=bash
# Builds the static program, and from one tree of files the .deb and the .rpm.

PACKAGES=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}/packages")
VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)

rust_target() { rustc -vV | sed -n 's/^host: //p'; }

# build_static PROFILE sets `program`.
build_static() {
    local target glibc
    target=$(rust_target)
    glibc=$(getconf GNU_LIBC_VERSION)
    # An older one loads modules even to read /etc/passwd.
    [ "${glibc#glibc 2.}" -ge 34 ] || fail "a static program needs glibc 2.34 or later, and this is $glibc. Build on Debian 12 or later."
    say "building the static program"
    # With a target named, the flags do not reach build scripts and macros, which cannot be static.
    RUSTFLAGS="-C target-feature=+crt-static --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo" \
        cargo build --locked --profile "$1" --target "$target" -p waitscope
    program=${CARGO_TARGET_DIR:-target}/$target/${1/#dev/debug}/waitscope
}

# The program holds these libraries, so their terms go with it.
others_licences() {
    local name version terms folder file
    cargo tree --locked -p waitscope --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
        grep -v '^waitscope' | sort -u | while read -r name version terms; do
        printf '\n==== %s %s: %s\n' "$name" "$version" "$terms"
        for folder in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version#v}"; do
            find "$folder" -maxdepth 2 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 |
                sort -z | xargs -0 --no-run-if-empty cat
            break
        done
    done
    for file in /usr/share/doc/{libc6,libelf-dev,zlib1g}/copyright /usr/share/common-licenses/{LGPL-2.1,LGPL-3,GPL-3}; do
        printf '\n==== %s\n' "${file#/usr/share/*/}"
        cat "$file" || fail "$file is missing, and the packages must hold it. Have dpkg install documentation, and reinstall its package."
    done
}

galaxy() { LC_ALL=C.UTF-8 ANSIBLE_HOME=$work/ansible ansible-galaxy collection "$@" </dev/null 2>&1 | cat >"$work/galaxy.log" || fail "$(cat "$work/galaxy.log")"; }

# fill_tree FOLDER
fill_tree() {
    local usr=$1/usr share=$1/usr/share doc=$1/usr/share/doc/waitscope
    local waitscope=$usr/bin/waitscope
    install -D --strip "$program" "$waitscope"
    "$waitscope" man "$share/man/man1"
    gzip -9 --no-name "$share"/man/man1/*
    "$waitscope" completions bash | install -D -m 644 /dev/stdin "$share/bash-completion/completions/waitscope"
    "$waitscope" completions zsh | install -D -m 644 /dev/stdin "$share/zsh/vendor-completions/_waitscope"
    "$waitscope" completions fish | install -D -m 644 /dev/stdin "$share/fish/vendor_completions.d/waitscope.fish"
    install -D -m 644 -t "$usr/lib/systemd/system" ansible/roles/*/files/*.service
    install -D -m 644 packaging/sysusers.conf "$usr/lib/sysusers.d/waitscope.conf"
    install -D -m 644 -t "$share/waitscope/grafana" packaging/grafana/waitscope.json
    install -D -m 644 -t "$doc" README.md LICENSE-MIT LICENSE-APACHE
    cp -R docs "$doc"
    others_licences | gzip -9 >"$doc/LICENSE-OTHERS.gz"
    { echo "waitscope is under MIT or Apache-2.0, at your choice. LICENSE-OTHERS.gz has the terms of the libraries in it." &&
        echo && cat LICENSE-MIT; } >"$doc/copyright"
    galaxy install --force --collections-path "$share/ansible/collections" "$PACKAGES"/waitscope-fleet-*.tar.gz
    chmod -R u=rwX,go=rX "$1"
}

# build_deb TREE
build_deb() {
    local architecture control
    architecture=$(dpkg --print-architecture)
    control=$(sed -e "s/@VERSION@/$VERSION/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$(du -sk "$1" | cut -f1)/" packaging/control)
    mkdir "$1/DEBIAN"
    printf '%s\n' "${control/@MAINTAINER@/"${WAITSCOPE_MAINTAINER:-The waitscope project}"}" >"$1/DEBIAN/control"
    install packaging/after-install.sh "$1/DEBIAN/postinst"
    install packaging/before-remove.sh "$1/DEBIAN/prerm"
    (cd "$1" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zxz --build "$1" "$PACKAGES/waitscope_$VERSION-1_$architecture.deb" >/dev/null
}

# build_rpm TREE
build_rpm() {
    rpmbuild -bb --quiet --dbpath "$work/rpm/db" --define "_topdir $work/rpm" --define "_buildhost localhost" --define "tree $1" \
        --define "scripts $PWD/packaging" --define "program_version $VERSION" packaging/waitscope.spec
    mv "$work"/rpm/RPMS/*/*.rpm "$PACKAGES"
}

package() {
    local profile=release program="" work
    while [ $# -gt 0 ]; do
        case $1:$# in
        *:1) usage >&2 && exit 2 ;;
        --profile:*) profile=$2 ;;
        --program:*) program=$2 ;;
        *) usage >&2 && exit 2 ;;
        esac
        shift 2
    done
    has dpkg-deb || fail "the packages are built on Debian or Ubuntu, and run on the RHEL family too."
    need rpmbuild rpm ""
    need ansible-galaxy ansible-core ""
    [ -n "$program" ] || build_static "$profile"
    [ -x "$program" ] || fail "$program is no program. Name one that \`./dev package\` has built."
    [[ $(readelf --program-headers "$program") != *INTERP* ]] || fail "$program is not static. Leave out --program to build one."

    say "packing"
    # The program may be one from the last run, so the new folder takes the old one's place only at the end.
    local done=$PACKAGES
    local PACKAGES=$done.partial
    work=$PACKAGES/work
    umask 022
    rm -rf "$PACKAGES" && mkdir -p "$work"
    galaxy build --output-path "$PACKAGES" ansible
    fill_tree "$work/tree"
    cp "$work/tree/usr/bin/waitscope" "$work/tree/usr/share/doc/waitscope"/LICENSE-* "$PACKAGES"
    build_rpm "$work/tree"
    build_deb "$work/tree"
    rm -r "$work"
    (cd "$PACKAGES" && sha256sum -- [Lw]* >SHA256SUMS)
    rm -rf "$done" && mv "$PACKAGES" "$done"
    du --human-readable "$done"/waitscope*
}
