#!/bin/sh
# keep.sh FILE BYTES, on the controller, gives FILE.part its name if it has that size.
set -eu
if [ "$(wc -c <"$1.part")" -ne "$2" ]; then
    echo "$1 came with another size than the host announced, and is not kept. Check the host" >&2
    exit 1
fi
chmod 600 "$1.part"
mv -f "$1.part" "$1"
