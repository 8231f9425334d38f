#!/usr/bin/env bash
# What `./dev test --packages` checks. The argument names a function, and the packages are in /mnt.
set -Eeuo pipefail
trap 'echo "this failed at line $LINENO: $BASH_COMMAND" >&2' ERR

mentions() { [[ $1 == *"$2"* ]] || { echo "'$2' is not in: $1" >&2 && return 1; }; }

the_demo_runs() {
    mentions "$(waitscope demo --duration 3s --fault row-lock --output "demo-$$.html")" '1. [lock]'
    grep -q '</html>' "demo-$$.html"
}

# installed_files_work ZSH_FOLDER
installed_files_work() {
    [ "$(getconf GNU_LIBC_VERSION)" != "$BUILT_WITH" ]
    [ -z "$(type -P cc gcc clang rustc || true)" ]
    the_demo_runs
    mentions "$(man waitscope-record)" --duration
    mentions "$(fish --command 'complete --do-complete "waitscope heat"')" heatmap
    # shellcheck disable=SC2016
    mentions "$(zsh -c "fpath+=$1"'; autoload compinit; compinit -D; autoload +X $_comps[waitscope]; which _waitscope')" heatmap
    # shellcheck source=/dev/null
    mentions "$(. /usr/share/bash-completion/completions/waitscope && complete -p waitscope)" _waitscope
    for unit in waitscope-record waitscope-serve; do
        [ "$(systemctl is-enabled "$unit" || true)" = disabled ]
        [ -z "$(systemd-analyze verify "$unit.service" 2>&1)" ]
        id "$(sed -n 's/^User=//p' "/usr/lib/systemd/system/$unit.service")" >/dev/null
    done
    mentions "$(zcat /usr/share/doc/waitscope/LICENSE-OTHERS.gz)" '==== libbpf-rs'
    [ -s /usr/share/waitscope/grafana/waitscope.json ]
    [ -s /usr/share/ansible/collections/ansible_collections/waitscope/fleet/playbooks/record.yml ]
    install -D /dev/null /var/lib/waitscope/captures/kept.wsc
    systemctl --quiet enable waitscope-record
}

only_data_is_left() {
    [ -z "$(find /usr /etc -name '*waitscope*' | tee /dev/stderr)" ]
    [ -e /var/lib/waitscope/captures/kept.wsc ]
}

the_deb_works() {
    dpkg --install /mnt/*.deb >/dev/null
    [ -z "$(dpkg --verify waitscope)" ]
    installed_files_work /usr/share/zsh/vendor-completions
    dpkg --install /mnt/*.deb >/dev/null
    systemctl --quiet is-enabled waitscope-record
    dpkg --purge waitscope >/dev/null
    only_data_is_left
}

the_rpm_works() {
    [ "$(rpm --query --requires --package /mnt/*.rpm | grep -v '^rpmlib(' | sort -u)" = /bin/sh ]
    # This root has nothing else in it, not even a C library.
    rpm --root /empty --install --nodeps --noscripts /mnt/*.rpm 2>/dev/null
    mentions "$(chroot /empty /usr/bin/waitscope --version)" "$(rpm --query --queryformat '%{NAME} %{VERSION}' --package /mnt/*.rpm)"

    # rpm's database does not know Debian's shell.
    rpm --install --nodeps /mnt/*.rpm
    rpm --verify --nodeps waitscope
    installed_files_work /usr/share/zsh/site-functions
    rpm --upgrade --replacepkgs --nodeps /mnt/*.rpm
    systemctl --quiet is-enabled waitscope-record
    rpm --erase waitscope
    only_data_is_left
}

# Nothing listens in this network, and it has no way out.
names_are_found_without_the_hosts_modules() {
    printf '%s\n' 'passwd: systemd files' 'group: systemd files' 'hosts: myhostname files dns' >/etc/nsswitch.conf
    echo '127.0.0.1 db.example' >/etc/hosts
    echo 'nameserver 127.0.0.1' >/etc/resolv.conf
    PATH=/mnt:$PATH
    the_demo_runs
    mentions "$(waitscope snap --connect postgresql://db.example/shop 2>&1 || true)" refused
    mentions "$(waitscope net probe nowhere.example:5432 2>&1 || true)" nowhere.example
}

"$1"
