#!/bin/bash
# The functions that every script on a machine has. They run as root, under `set -euo pipefail`.

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Held until the script ends: one from a run that was killed may still be at work. Background jobs close it with `9>&-`.
lock() {
    exec 9>/run/hullwright.lock
    flock 9
}

home_of() { getent passwd "$1" | cut -d: -f6; }

authorized_keys_of() { cat "$(home_of "$1")/.ssh/authorized_keys" || true; }

fact() { printf '%s %s\n' "$1" "$2"; }
file_fact() { [ ! -f "$2" ] || fact "$1" "$(tr -d '\n' <"$2")"; }

# What both a preflight check and a node's facts ask.
system_facts() {
    local containerd
    # shellcheck disable=SC1091 # The machine's own file.
    fact system "$(. /etc/os-release && echo "${ID:-linux} ${VERSION_ID:-}")"
    fact architecture "$(dpkg --print-architecture 2>/dev/null || uname -m)"
    fact connection "${SSH_CONNECTION:-}"
    fact cores "$(nproc --all)"
    fact memory-kib "$(awk '$1 == "MemTotal:" { print $2 }' /proc/meminfo)"
    [ -e /sys/fs/cgroup/cgroup.controllers ] || fact cgroup-v1 yes
    [ ! -e /run/systemd/container ] || fact container yes
    if containerd=$(containerd --version 2>/dev/null); then fact containerd "$containerd"; fi
}
