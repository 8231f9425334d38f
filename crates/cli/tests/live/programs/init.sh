#!/busybox sh
# shellcheck shell=dash
# The first process of a guest. It takes the host's files as its own, read-only, and runs /script.
/busybox mkdir -p /bin /host
/busybox --install -s /bin
trap 'poweroff -f' EXIT
set -e
for module in /modules/*; do insmod "$module" 2>/dev/null || true; done
mount -t 9p -o ro,trans=virtio,cache=loose,msize=262144 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs devtmpfs /host/dev
mkdir /host/dev/shm
for folder in dev/shm run tmp; do mount -t tmpfs tmpfs "/host/$folder"; done
mount -t ext4 /host/dev/vda /host/var/tmp
chmod 1777 /host/var/tmp
ip link set lo up
cp /script /busybox /host/run
exec switch_root /host /bin/sh -c '/bin/sh -e /run/script >/dev/ttyS1 && echo finished >/dev/ttyS1; /run/busybox poweroff -f'
