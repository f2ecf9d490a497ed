#!/bin/sh
# Usage: create.sh LAYERS RUNC_COMMAND...
# The disk is mounted in a namespace that only the container keeps, so the host never has a mount to clean up.
set -e
mount -t overlay overlay -o "lowerdir=$1,upperdir=upper,workdir=work" rootfs
shift
# The container inherits runc's streams, so these go to a file.
exec "$@" </dev/null >console.log 2>&1
