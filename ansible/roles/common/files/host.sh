#!/bin/sh
# What the roles do on a host. It comes on standard input, so its first argument names a function, and it never
# evaluates an argument.
#
# Files wait for the controller in a stage: a folder with a keeper, who removes it when told to, or when the
# controller has not been heard of for a while. All who write there hold a lock on it.
set -eu
umask 077
export LC_ALL=C

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# find_server PROGRAM PID PID_FILE sets `pid`, which stays empty where waitscope is to look for itself.
find_server() {
    [ "$(id -u)" = 0 ] || fail "tracing needs root. Run the role with become"
    [ -x "$1" ] || fail "$1 is not there. Run the playbook install, or set waitscope_program"
    pid=$2
    if [ -z "$pid" ] && [ -n "$3" ]; then
        [ -f "$3" ] || fail "there is no file $3. Start the server, or correct waitscope_pid_file"
        pid=$(head -c 32 "$3" | head -n 1 | tr -d ' \r')
        case $pid in "" | *[!0-9]*) fail "$3 does not begin with a process id. Correct waitscope_pid_file" ;; esac
    fi
    [ -z "$pid" ] || [ -d "/proc/$pid" ] || fail "no process has the id $pid. Start the server, or name another"
}

doctor() {
    find_server "$@"
    exec "$1" doctor --format=json ${pid:+"--pid=$pid"} </dev/null
}

# open_stage PARENT sets `stage`, and `room` to half of the free bytes there.
open_stage() {
    [ -d "$1" ] || fail "there is no folder $1. Correct waitscope_remote_tmp"
    # A reboot leaves a stage with no keeper.
    find "$1/" -maxdepth 1 -type d -name 'waitscope-fleet.??????????' -user 0 -mmin +1 \
        -exec flock --nonblock {} rm -rf {} \; 2>/dev/null || true
    room=$(($(stat --file-system --format='%a * %S' "$1") / 2))
    stage=$(mktemp -d "$1/waitscope-fleet.XXXXXXXXXX")
    chmod 711 "$stage"
    exec 9<"$stage"
    flock 9
    trap '' HUP
    echo "$stage"
}

# keep PATIENCE [WORKER]
keep() {
    silent=0 ticks=$(($1 * 2))
    while [ "$silent" -lt "$ticks" ] && [ -d "$stage" ] && [ ! -e "$stage/close" ]; do
        sleep 0.5
        silent=$((silent + 1))
        if [ -e "$stage/heard" ]; then rm -f "$stage/heard" && silent=0; fi
        # The controller says nothing while it downloads from the other hosts.
        if [ -e "$stage/offered" ]; then ticks=$(($1 * 2 * 15)); fi
    done
    if [ $# = 2 ] && [ ! -e "$stage/status" ]; then kill "$2" && wait "$2"; fi
    rm -rf "$stage"
}

milliseconds() { date +%s%3N; }

# run_at TIME COMMAND... leaves the command's exit code in the stage, and passes on a SIGTERM.
run_at() {
    trap 'kill $!; wait; exit' TERM
    left=$(($1 - $(milliseconds)))
    [ "$left" -gt 0 ] || left=0
    sleep "${left}e-3" &
    wait $!
    echo $((($(milliseconds) - $1) / 1000)) >"$stage/late"
    shift
    "$@" >"$stage/said" 2>&1 &
    wait $!
    echo $? >"$stage/ending"
    mv "$stage/ending" "$stage/status"
}

# record PROGRAM PID PID_FILE PARENT PATIENCE MAX_BYTES NOW START FLAG... has two times in ms by the controller's clock.
record() {
    find_server "$@"
    program=$1 patience=$5 limit=$6 start=$8
    # A small gap is the time that this request took. A large one is a wrong clock.
    gap=$(($(milliseconds) - $7))
    if [ "$gap" -lt 0 ] || [ "$gap" -gt 5000 ]; then start=$((start + gap)); fi
    open_stage "$4"
    [ "$limit" -le "$room" ] || limit=$room
    shift 8
    (
        set +e
        run_at "$start" prlimit "--fsize=$limit" "$program" record "--output=$stage/capture.wsc" ${pid:+"--pid=$pid"} "$@" &
        keep "$patience" $!
    ) </dev/null >/dev/null 2>&1 &
}

# copy PARENT PATIENCE BYTES OWNER FOLDER NAME... stages files that may grow or go meanwhile, and lists their sizes.
copy() {
    open_stage "$1"
    trap 'rm -rf "$stage"' EXIT
    [ "$3" -le "$room" ] || fail "$1 has too little room for $3 bytes. Lower waitscope_last_minutes, or set waitscope_remote_tmp"
    (set +e && keep "$2") </dev/null >/dev/null 2>&1 &
    owner=$4 folder=$5
    shift 5
    for name; do
        touch "$stage/heard" "$stage/offered"
        [ -e "$folder/$name" ] || continue
        # The folder is not root's, so a link may have taken the file's place.
        dd "if=$folder/$name" "of=$stage/$name" iflag=nofollow,nonblock bs=1M status=none
        chown "$owner" "$stage/$name"
        echo "$name $(stat --format=%s "$stage/$name")"
    done
    trap - EXIT
}

use_stage() {
    case $1 in /*/waitscope-fleet.??????????) stage=$1 ;; *) fail "$1 is no folder of ours" ;; esac
}

# renew STAGE says whether the recording still runs.
renew() {
    use_stage "$1"
    [ -d "$stage" ] || fail "the recording was given up, since the controller was silent for too long. Raise waitscope_patience"
    touch "$stage/heard"
    if [ -e "$stage/status" ]; then echo ended; else echo running; fi
}

# collect STAGE OWNER waits for the end. It prints the exit code, the seconds of delay and the size, and then the messages.
collect() {
    tries=0 size=0
    while state=$(renew "$1") || exit; [ "$state" = running ]; do
        [ $((tries += 1)) -le 600 ] || fail "the recorder did not end, and is stopped. See whether the host is overloaded"
        sleep 0.2
    done
    touch "$1/offered"
    if [ -f "$1/capture.wsc" ]; then
        chown "$2" "$1/capture.wsc"
        size=$(stat --format=%s "$1/capture.wsc")
    fi
    echo "$(cat "$1/status") $(cat "$1/late") $size"
    grep -v -e '^Read it with' -e 'attached to' "$1/said" | tail -c 2000
}

close() {
    use_stage "$1"
    touch "$stage/close" 2>/dev/null || return 0
    flock --timeout 20 "$stage" true 2>/dev/null || true
    rm -rf "$stage"
}

"$@"
