#!/bin/bash
# Writing a node's files, and restarting the units that read them.

stale=/etc/hullwright/stale

# Goes first in every script that changes a node.
begin_change() {
    lock
    umask 022
}

# Usage: stage PATH MODE COMMAND...
# Puts the command's output in PATH.new. The `install` of uutils cannot read from a pipe.
stage() {
    [ -d "${1%/*}" ] || (umask 022 && mkdir -p "${1%/*}")
    (umask 077 && "${@:3}" >"$1.new")
    chmod "$2" "$1.new"
}

decode() { printf %s "$1" | base64 -d; }

# Usage: write_file PATH MODE TEXT
# `printf` is built in, so no argument list shows the text.
write_file() {
    stage "$1" "$2" printf %s "$3"
    mv "$1.new" "$1"
}

# Usage: write_managed_file PATH BASE64 [UNIT]
# The unit that reads it is marked stale first, so that an interrupted run still owes the restart.
write_managed_file() {
    [ -d $stale ] || mkdir -p $stale
    [ -z "${3:-}" ] || : >"$stale/$3"
    stage "$1" 644 decode "$2"
    mv "$1.new" "$1"
}

# Usage: if_stale VERB UNIT
if_stale() {
    [ -e "$stale/$2" ] || return 0
    systemctl "$1" "$2"
    rm "$stale/$2"
}
