---
namespace: waitscope
name: fleet
version: 1.0.0
readme: README.md
description: Install waitscope, the database latency tracer, and check and record many hosts at once
authors:
  - The waitscope project
license:
  - MIT
  - Apache-2.0
tags:
  - database
  - linux
  - monitoring
repository: ""
build_ignore:
  - .ansible
  - .ansible-lint
  - .cache
  - playbooks/roles
