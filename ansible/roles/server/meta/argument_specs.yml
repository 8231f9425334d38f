---
argument_specs:
  main:
    short_description: Set up waitscope's web server as a service
    description:
      - The first admin is made only if waitscope_admin_password is set. It is no option here, so that no failed check can print it.
    options:
      waitscope_listen:
        description: The address and port of the server.
        type: str
        default: 127.0.0.1:8470
      waitscope_behind_proxy:
        description: Whether a proxy in front provides TLS.
        type: bool
        default: false
      waitscope_tls_cert:
        description: The certificate chain on the controller, as PEM.
        type: str
      waitscope_tls_key:
        description: Its private key on the controller.
        type: str
      waitscope_admin:
        description: The name of the first admin.
        type: str
        default: admin
      waitscope_serve_flags:
        description: More flags for waitscope serve, one word each.
        type: list
        elements: str
      waitscope_state:
        description: Whether to set it up or remove it. Data is never removed.
        type: str
        default: present
        choices: [present, absent]
      waitscope_start:
        description: Whether to enable and start the service, or only write its files.
        type: bool
        default: true
      waitscope_program:
        description: The program's path on the host.
        type: str
        default: /usr/bin/waitscope
