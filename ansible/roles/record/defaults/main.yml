---
waitscope_duration: 30
waitscope_detail: light
waitscope_stacks: false
waitscope_literals: false
waitscope_max_cost: ""
waitscope_overwrite: false
waitscope_show_report: false
