---
waitscope_fail_on_problem: false
