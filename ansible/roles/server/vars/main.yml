---
__waitscope_data: /var/lib/waitscope-serve
__waitscope_tls: /etc/waitscope-serve
__waitscope_serve_flags:
  - --listen={{ waitscope_listen }}
  - "{{ '--behind-proxy' if waitscope_behind_proxy | bool else '' }}"
  - "{{ '--tls-cert=' ~ __waitscope_tls ~ '/cert.pem' if waitscope_tls_cert else '' }}"
  - "{{ '--tls-key=' ~ __waitscope_tls ~ '/key.pem' if waitscope_tls_key else '' }}"
