#!/bin/bash
# Taking artifacts from standard input.

# Usage: receive_file PATH MODE SIZE
# A cut connection looks like the end of the file, and half a kubelet must not replace a whole one.
receive_file() {
    stage "$1" "$2" cat
    [ "$(stat -c %s "$1.new")" = "$3" ]
    mv "$1.new" "$1"
}

# Those of the repository $1 are pinned, because the kubelet could never pull one back after collecting it.
receive_images() {
    export CONTAINERD_NAMESPACE=k8s.io
    ctr images import - >/dev/null
    ctr images list -q | grep "^$1/" | xargs -I@ ctr images label @ io.cri-containerd.pinned=pinned >/dev/null
}
