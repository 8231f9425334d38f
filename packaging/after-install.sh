#!/bin/sh
# Starts and enables nothing. A service that runs is moved to the new program.
set -e
if command -v systemd-sysusers >/dev/null; then systemd-sysusers waitscope.conf; fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    systemctl try-restart waitscope-record.service waitscope-serve.service || true
fi
