#!/bin/sh
# Usage: endpoint.sh ENDPOINT OWN_ADDRESS
# Runs keepalived, which gives the endpoint to a control plane whose API server is ready, and leaves it there.
set -eu

folder=/run/hullwright-endpoint
link=$(ip -o -4 address show to "$2/32" | awk '{ print $2; exit }')
cat >$folder/keepalived.conf <<END
global_defs {
    vrrp_version 3
    enable_script_security
    script_user nobody nogroup
    max_auto_priority -1
}
vrrp_script api {
    script "/usr/bin/curl -qsfk --noproxy * -o /dev/null https://$2:6443/readyz"
    interval 1
    timeout 4
    fall 2
    rise 2
    weight 50
    init_fail
}
vrrp_instance api {
    interface $link
    virtual_router_id $((${1##*.} % 255 + 1))
    priority 100
    advert_int 0.5
    virtual_ipaddress {
        $1/32
    }
    track_script {
        api
    }
}
END
exec keepalived --dont-fork --log-console --no-syslog --vrrp --use-file $folder/keepalived.conf \
    --pid $folder/main.pid --vrrp_pid $folder/vrrp.pid
