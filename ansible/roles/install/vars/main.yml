---
__waitscope_source: "{{ waitscope_source | expanduser | realpath }}"
__waitscope_managers:
  .deb:
    query: [dpkg-query, --show, "--showformat=${db:Status-Status} ${Version}", waitscope]
    install: [dpkg, --force-confold, --install]
    remove: [dpkg, --remove, waitscope]
  .rpm:
    query: [rpm, --query, "--queryformat=installed %{VERSION}-%{RELEASE}", waitscope]
    install: [rpm, --upgrade, --replacepkgs, --replacefiles, --oldpackage]
    remove: [rpm, --erase, waitscope]
__waitscope_kind: "{{ (waitscope_source | splitext)[1] }}"
# Two builds may have the same version, so this keeps the checksum of the package that was installed.
__waitscope_stamp: /var/cache/waitscope-package
