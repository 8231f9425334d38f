---
waitscope_last_minutes: 60
waitscope_captures: /var/lib/waitscope/captures
