#!/bin/sh
# Captures, the server's data and their users stay. Unless this is an upgrade, dpkg says `remove`, and rpm 0.
set -e
case $1 in remove | 0) ;; *) exit 0 ;; esac
if [ -d /run/systemd/system ]; then systemctl stop waitscope-record.service waitscope-serve.service || true; fi
if command -v systemctl >/dev/null; then systemctl --quiet disable waitscope-record.service waitscope-serve.service || true; fi
