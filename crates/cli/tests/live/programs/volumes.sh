# shellcheck shell=dash
# Runs in a guest. It stacks devices, traces one I/O through each stack, and prints the events between
# the leaf devices' statistics.
export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1
for number in 0 1 2 3 4 5 6; do
    truncate -s 32M "/tmp/image$number"
done
printf 'n\np\n1\n2048\n\nw\n' | busybox fdisk -u /tmp/image0 >/dev/null 2>&1 || true
for number in 0 1 2 3 4 5 6; do
    losetup -P "/dev/loop$number" "/tmp/image$number"
done
dmsetup create linear --table '0 16384 linear /dev/loop0p1 4096'
dmsetup create striped --table '0 16384 striped 2 256 /dev/loop1 0 /dev/loop2 0'
mdadm --quiet --build /dev/md0 --level=1 --raid-devices=2 --assume-clean /dev/loop3 /dev/loop4
dmsetup create on-mirror --table '0 16384 linear /dev/md0 0'
dmsetup create paths --table '0 16384 multipath 0 0 1 1 round-robin 0 2 1 /dev/loop5 1 /dev/loop6 1'

# One tracer follows this shell's children, since loading probes is slow under emulation.
mkfifo /tmp/go
(
    read -r _ </tmp/go
    while read -r pattern device; do
        patterns "$pattern" "/dev/$device" &
        until grep -q ') T ' "/proc/$!/stat"; do sleep 0.05; done
        grep '' /sys/block/*/stat >/tmp/before
        kill -CONT $!
        wait $!
        sed "s/^/$! before /" /tmp/before
        grep '' /sys/block/*/stat | sed "s/^/$! after /"
        echo "$! ran $pattern $device"
    done </tmp/cases
) &
waitscope trace --pid $! --layer block --format jsonl -o /tmp/events 2>/tmp/said &
tracer=$!
until grep -q 'attached to' /tmp/said; do
    kill -0 "$tracer" || { tail -n 30 /tmp/said >&2 && exit 1; }
    sleep 0.1
done
echo >/tmp/go
wait
cat /tmp/events
waitscope disk --duration 0.1 >&2
