# shellcheck shell=bash
# Makes the manual's pictures: the program in xterm, on a throwaway server with planted faults.

# photograph NAME COLUMNSxLINES SECONDS ARGUMENT...
photograph() {
    local name=$1 size=$2 seconds=$3 terminal
    shift 3
    say "photographing $name for $seconds s"
    LC_ALL=C.UTF-8 xterm -display ":$display" -geometry "$size+0+0" -fa "DejaVu Sans Mono" -fs 10 -b 10 -bw 0 \
        -bg "#14171c" -fg "#dde2e8" -tn xterm-256color -e "$PROGRAM" "$@" &
    terminal=$!
    sleep "$seconds"
    xwd -display ":$display" -root -silent | xwdtopnm -quiet | pnmcrop -black -right -bottom | pnmtopng -compression 9 >"docs/images/$name.png"
    kill "$terminal"
    wait "$terminal" || true
}

take_screenshots() {
    PROGRAM=$(readlink -f "${CARGO_TARGET_DIR:-target}/release/waitscope")
    folder=$(mktemp -d)
    trap 'jobs -p | xargs -r kill || true; wait; rm -r "$folder"' EXIT
    Xvfb -displayfd 3 -nolisten tcp -br -screen 0 1600x1000x24 3>"$folder/display" 2>/dev/null &
    "$PROGRAM" demo --fault lock-chain,slow-tablespace --duration 5m -o /dev/null >/dev/null 2>"$folder/said" &
    local demo=$! server=
    until [ -n "$server" ] && [ -s "$folder/display" ]; do
        kill -0 "$demo" || fail "the demo ended: $(cat "$folder/said")"
        sleep 1
        server=$(sed -n 's/.*attached.*(pid \([0-9]*\).*/\1/p' "$folder/said")
    done
    display=$(cat "$folder/display")
    mkdir -p docs/images
    photograph top 110x22 100 top --pid "$server"
    photograph heatmap 110x42 85 heatmap --pid "$server" --wait DataFileRead
}
