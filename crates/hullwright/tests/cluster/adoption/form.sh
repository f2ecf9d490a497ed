#!/bin/bash
# Functions that form a cluster by hand, from the programs in /srv/old and the images in /srv/old and /srv/new.

first=198.51.100.11 token=abcdef.0123456789abcdef
address=$(hostname -I | cut -d ' ' -f 1)
export KUBECONFIG=/etc/kubernetes/admin.conf CONTAINERD_NAMESPACE=k8s.io

# No registry can be reached from here.
have_images() {
    local archive
    apt-get -qq update
    apt-get -qq install --no-install-recommends containerd runc containernetworking-plugins nftables iproute2 ca-certificates >/dev/null 2>&1
    systemctl start containerd
    for archive in /srv/{old,new}/*.tar; do [ ! -e "$archive" ] || ctr images import "$archive" >/dev/null; done
    ctr images tag hullwright.invalid/pause:3.10.1 hullwright.invalid/pause:3.10 >/dev/null
    ctr images tag "$(ctr images list -q | grep /coredns:)" hullwright.invalid/coredns:v1.0.0 >/dev/null
}

configure_containerd() {
    cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "hullwright.invalid/pause:3.10.1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
END
    echo 1 >/proc/sys/net/ipv4/ip_forward
    systemctl restart containerd
}

# A package with the layout of the Kubernetes project's three.
install_package() {
    mkdir -p /srv/deb/{DEBIAN,usr/bin,usr/lib/systemd/system/kubelet.service.d} && cd /srv/deb || exit
    mv /srv/old/kube{let,adm,ctl} usr/bin/
    printf '%s\n' 'Package: kubelet' 'Version: 1' 'Architecture: all' 'Maintainer: tests' 'Description: kubelet' >DEBIAN/control
    printf '%s\n' '[Service]' ExecStart=/usr/bin/kubelet Restart=always RestartSec=1 '[Install]' WantedBy=multi-user.target \
        >usr/lib/systemd/system/kubelet.service
    cat >usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
END
    dpkg-deb -Znone --build . /srv/kubelet.deb >/dev/null
    dpkg --install /srv/kubelet.deb >/dev/null
    cd / && rm -r /srv/deb
    systemctl enable --quiet kubelet
}

kubelet_settings() {
    cat <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
maxPods: 77
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%, nodefs.inodesFree: 0%}
END
}

# Takes the node's name, and further lines of the ClusterConfiguration.
init_cluster() {
    cat >/run/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
nodeRegistration: {name: $1, imagePullPolicy: Never, ignorePreflightErrors: [all]}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short)
imageRepository: hullwright.invalid
networking: {podSubnet: 10.42.0.0/16}
$(printf '%s\n' "${@:2}")
---
$(kubelet_settings)
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
    kubeadm init --config /run/kubeadm.yaml >/var/log/init.log 2>&1 || { tail -n 20 /var/log/init.log && false; }
    install_network
}

# As a real one, it comes to each new node by itself.
install_network() {
    kubectl create -f - <<'END'
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: network
          image: hullwright.invalid/busybox:1
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -c
            - |
              own=${ADDRESS##*.}
              for other in 11 12 13; do [ $other = $own ] || busybox ip route add 10.42.$other.0/24 via 198.51.100.$other; done
              echo '{"cniVersion": "1.0.0", "name": "theirs", "plugins": [{"type": "bridge", "isDefaultGateway": true,
                "ipam": {"type": "host-local", "subnet": "10.42.'$own'.0/24"}}]}' >/cni/10-theirs.conflist
              exec sleep 100000
END
}

with_packages() {
    have_images
    configure_containerd
    install_package
}

stacked_etcd='etcd: {local: {imageTag: 3.5.16-0}}'

# As the kubeadm guide has it, and then edited by hand.
plain_control_plane() {
    with_packages
    init_cluster control.example.com "$stacked_etcd" "dns: {imageTag: $(ctr images list -q | sed -n '/:v1.0.0$/d; s|.*/coredns:||p')}"
    kubectl -n kube-system patch configmap coredns --patch \
        '{"data": {"Corefile": ".:53 {\n health\n ready\n kubernetes cluster.local\n hosts {\n 192.0.2.9 nas.lan\n fallthrough\n }\n}\n"}}'
    kubectl -n kube-system set image deployment/coredns coredns=hullwright.invalid/coredns:v1.0.0
    mkdir -p /home/admin/.kube /var/log/audit
    echo theirs >/home/admin/.kube/config
    sed -e 's|^    - kube-scheduler$|&\n    - --v=3|' \
        -e 's|^    volumeMounts:$|&\n    - {name: audit, mountPath: /audit}|' \
        -e 's|^  volumes:$|&\n  - {name: audit, hostPath: {path: /var/log/audit}}|' /etc/kubernetes/manifests/kube-scheduler.yaml >/run/edited
    cat /run/edited >/etc/kubernetes/manifests/kube-scheduler.yaml
}

plain_worker() {
    with_packages
    kubeadm join $first:6443 --token $token --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all &>/var/log/join.log
    echo 'podPidsLimit: 4096' >>/var/lib/kubelet/config.yaml
}

# Without this file, no further scheduler starts.
configure_scheduler() {
    local file=/etc/kubernetes/kubescheduler-config.yaml
    mkdir -p /etc/kubernetes
    printf '%s\n' 'apiVersion: kubescheduler.config.k8s.io/v1' 'kind: KubeSchedulerConfiguration' \
        'clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}' >$file
    own_scheduler="scheduler: {extraArgs: [{name: config, value: $file}], extraVolumes: [{name: own, hostPath: $file, mountPath: $file}]}"
}

# Outside /etc, and under another name in the container.
encrypt_secrets() {
    mkdir -p /opt/keys
    printf '%s\n' 'apiVersion: apiserver.config.k8s.io/v1' 'kind: EncryptionConfiguration' \
        "resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: a, secret: $(openssl rand -base64 32)}]}}]}]" >/opt/keys/own.yaml
    own_encryption='extraArgs: [{name: encryption-provider-config, value: /keys/own.yaml}], '
    own_encryption+='extraVolumes: [{name: keys, hostPath: /opt/keys, mountPath: /keys}]'
}

control_plane_with_endpoint() {
    with_packages
    echo "$address api.example.com" >>/etc/hosts
    configure_scheduler
    init_cluster host1 "$stacked_etcd" "$own_scheduler" 'dns: {disabled: true}' 'controlPlaneEndpoint: api.example.com:6443'
    sed 's|^        cpu: 100m$|        cpu: 150m|' /etc/kubernetes/manifests/kube-scheduler.yaml >/run/edited
    cat /run/edited >/etc/kubernetes/manifests/kube-scheduler.yaml
}

start_external_etcd() {
    local layer tls=/etc/ssl/etcd/ssl
    mkdir -p /srv/layers $tls && cd $tls || exit
    tar -C /srv/layers -xf /srv/old/control-plane.tar
    for layer in /srv/layers/*; do tar -C / -xf "$layer" usr/local/bin/etcd{,ctl,utl} 2>/dev/null || true; done
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca-key.pem -out ca.pem 2>/dev/null
    openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=node -keyout node-key.pem -out node.pem -CA ca.pem -CAkey ca-key.pem \
        -addext "subjectAltName=IP:$address" -addext basicConstraints=CA:FALSE 2>/dev/null
    systemd-run --quiet --unit etcd /usr/local/bin/etcd --data-dir /var/lib/etcd --client-cert-auth --trusted-ca-file $tls/ca.pem \
        --cert-file $tls/node.pem --key-file $tls/node-key.pem \
        --listen-client-urls "https://$address:2379" --advertise-client-urls "https://$address:2379" \
        --listen-peer-urls "http://$address:2380" --initial-advertise-peer-urls "http://$address:2380" \
        --initial-cluster "default=http://$address:2380"
    external_etcd="etcd: {external: {endpoints: ['https://$address:2379'], caFile: $tls/ca.pem, certFile: $tls/node.pem, keyFile: $tls/node-key.pem}}"
}

# What differs in a cluster of Kubespray's defaults: etcd as a unit, the folder of certificates, the kubelet's own
# configuration file, a CoreDNS that is not kubeadm's, and a kube-proxy that looks for the API server on loopback.
control_plane_as_kubesprays() {
    have_images
    configure_containerd
    start_external_etcd
    mv /srv/old/kube{let,adm,ctl} /usr/local/bin/
    mkdir -p /etc/kubernetes/ssl
    ln -s /etc/kubernetes/ssl /etc/kubernetes/pki
    { kubelet_settings && printf '%s\n' 'cgroupDriver: systemd' 'staticPodPath: /etc/kubernetes/manifests' \
        'authentication: {x509: {clientCAFile: /etc/kubernetes/ssl/ca.crt}}'; } >/etc/kubernetes/kubelet-config.yaml
    echo 'KUBELET_ARGS="--config=/etc/kubernetes/kubelet-config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf --rotate-certificates"' \
        >/etc/kubernetes/kubelet.env
    # shellcheck disable=SC2016 # For systemd.
    printf '%s\n' '[Service]' EnvironmentFile=-/etc/kubernetes/kubelet.env 'ExecStart=/usr/local/bin/kubelet $KUBELET_ARGS' \
        Restart=always RestartSec=1 '[Install]' WantedBy=multi-user.target >/etc/systemd/system/kubelet.service
    systemctl enable --quiet kubelet
    configure_scheduler
    encrypt_secrets
    init_cluster host1 "$external_etcd" "$own_scheduler" 'dns: {disabled: true}' "controlPlaneEndpoint: $address:6443" \
        'certificatesDir: /etc/kubernetes/ssl' 'clusterName: cluster.local' "apiServer: {certSANs: [127.0.0.1, localhost], $own_encryption}"
    kubectl -n kube-system get configmap kube-proxy -o yaml | sed 's|server: .*|server: https://127.0.0.1:6443|' | kubectl replace -f -
}

# Waits until every node is Ready, and every pod runs as it is meant to.
settle() {
    local pods until=$((SECONDS + 400)) scheduler=/etc/kubernetes/manifests/kube-scheduler.yaml
    until pods=$(kubectl get pods -A --no-headers) && ! grep -v '1/1 *Running' <<<"$pods" >/dev/null &&
        ! kubectl get nodes | grep NotReady >/dev/null &&
        [ "$(kubectl -n kube-system get pods -l component=kube-scheduler -o yaml | grep -cE 'v=3|cpu: 150m')" -ge "$(grep -cE 'v=3|cpu: 150m' $scheduler)" ]; do
        [ $SECONDS -lt $until ] || { echo "$pods" && exit 1; }
        sleep 2
    done
}
