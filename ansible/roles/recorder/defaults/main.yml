---
waitscope_keep_size: 2G
waitscope_keep_age: 7d
waitscope_metrics: ""
waitscope_record_flags: []
