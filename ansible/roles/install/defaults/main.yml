---
waitscope_source: /usr/bin/waitscope
