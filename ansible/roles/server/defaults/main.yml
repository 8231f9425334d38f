---
waitscope_listen: 127.0.0.1:8470
waitscope_behind_proxy: false
waitscope_tls_cert: ""
waitscope_tls_key: ""
waitscope_admin: admin
waitscope_admin_password: ""
waitscope_serve_flags: []
