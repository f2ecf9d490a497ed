#!/bin/bash
# Usage: serve.sh [IMAGE]...
# Serves, at 192.0.2.1, an empty git repository and a registry. Each IMAGE is a file .../images/REGISTRY/NAME:TAG.tar.
set -euo pipefail

ip address add 192.0.2.1/32 dev lo
# The nodes' name servers are this host too, which refuses at once. Argo CD's health check would wait for them too long.
cat /etc/resolv.conf /run/systemd/resolve/resolv.conf 2>/dev/null | awk '$1 == "nameserver" && $2 !~ /^127\.|:/ { print $2 }' |
    while read -r server; do ip address replace "$server/32" dev lo; done || true
echo 0 >/proc/sys/net/ipv4/icmp_ratelimit
cat >registry.yaml <<YAML
version: 0.1
storage: {filesystem: {rootdirectory: "$PWD/registry"}}
http: {addr: "192.0.2.1:5000"}
YAML
setsid -f docker-registry serve registry.yaml >registry.log 2>&1

git init --quiet --bare --initial-branch=main lab.git
git -C lab.git config http.receivepack true
mkdir -p web/cgi-bin
printf '#!/bin/sh\nexec %s/git-http-backend\n' "$(git --exec-path)" >web/cgi-bin/git
chmod +x web/cgi-bin/git
GIT_PROJECT_ROOT=$PWD GIT_HTTP_EXPORT_ALL=1 setsid -f busybox httpd -f -p 192.0.2.1:8000 -h web >/dev/null 2>&1

for url in 192.0.2.1:5000/v2/ 192.0.2.1:8000/cgi-bin/git/lab.git/HEAD; do
    curl -fsS --retry 30 --retry-connrefused --retry-delay 1 -o /dev/null "$url"
done
for image; do
    name=${image##*/images/}
    # skopeo would read a colon in the path as the start of a tag.
    ln -sf "$image" image.tar
    skopeo --insecure-policy --tmpdir . copy --quiet --dest-tls-verify=false --dest-compress-level 1 \
        --dest-compress-format gzip docker-archive:image.tar "docker://192.0.2.1:5000/${name%.tar}"
done
