#!/bin/bash
# Pulls the image `pause`, which the caller sets, as containerd would: through its mirrors and its proxy.

if ! ctr --namespace k8s.io images list --quiet | grep -Fx "${pause:?}" >/dev/null; then (
    while IFS= read -r -d '' variable; do
        [[ ${variable,,} != *_proxy=* ]] || export "${variable?}"
    done <"/proc/$(systemctl show --property=MainPID --value containerd)/environ"
    ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d "$pause" >/dev/null
); fi
