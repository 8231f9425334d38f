# The files come ready in the folder that `tree` names.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.xzdio
%global debug_package %{nil}

Name: waitscope
Version: %{program_version}
Release: 1
Summary: Database latency tracer
License: MIT OR Apache-2.0
AutoReqProv: no

%description
waitscope shows where the time of PostgreSQL, Oracle Database or MariaDB went,
and why. It needs no login, restart, extension or changed setting.

%install
cp -a "%{tree}/usr" "%{buildroot}"
mv "%{buildroot}/usr/share/zsh/vendor-completions" "%{buildroot}/usr/share/zsh/site-functions"

%post -f %{scripts}/after-install.sh

%preun -f %{scripts}/before-remove.sh

%files
%defattr(-,root,root,-)
/usr/bin/waitscope
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/share/ansible/collections/ansible_collections/waitscope
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/zsh/site-functions/*
/usr/share/waitscope
%doc /usr/share/man/man1/*
%dir /usr/share/doc/waitscope
%doc /usr/share/doc/waitscope/README.md
%doc /usr/share/doc/waitscope/docs
%license /usr/share/doc/waitscope/LICENSE-*
%license /usr/share/doc/waitscope/copyright
