#!/bin/sh
# Turns the Debian system in the current folder into a machine image.
set -eu

# Each machine makes its own identity.
rm -f etc/ssh/ssh_host_* etc/resolv.conf etc/hostname
: >etc/machine-id
: >etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n' >etc/hosts

# NoCloud alone, so that cloud-init asks no metadata address.
cat >etc/cloud/cloud.cfg.d/90-hullwright.cfg <<'EOF'
datasource_list: [NoCloud, None]
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
locale: false
apt: {preserve_sources_list: true}
ssh: {emit_keys_to_console: false}
no_ssh_fingerprints: true
EOF

# This key exchange takes half of a login's time, and guards against recordings of traffic that never leaves the host.
echo 'KexAlgorithms -sntrup*' >etc/ssh/sshd_config.d/10-hullwright.conf
rm -f etc/update-motd.d/*

# These would act on the host's kernel or devices, or have nothing to do here.
for unit in systemd-networkd.service systemd-networkd-wait-online.service systemd-sysctl.service \
    systemd-modules-load.service systemd-udevd.service systemd-binfmt.service systemd-journald-audit.socket \
    sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount \
    dev-hugepages.mount getty@tty1.service console-getty.service apt-daily.timer apt-daily-upgrade.timer \
    fstrim.timer sshd-keygen.service nftables.service ldconfig.service systemd-journal-catalog-update.service; do
    ln -sf /dev/null "etc/systemd/system/$unit"
done
# These look at disks, consoles and the host's kernel command line, at boot and whenever kubeadm reloads systemd.
mkdir -p etc/systemd/system-generators
for generator in debug getty gpt-auto hibernate-resume run ssh system-update tpm2; do
    ln -s /dev/null "etc/systemd/system-generators/systemd-$generator-generator"
done
mkdir -p etc/systemd/system-preset etc/systemd/system/sysinit.target.wants
# These start once they have been configured. A first boot would enable them again without the preset.
rm -f etc/systemd/system/multi-user.target.wants/containerd.service etc/systemd/system/multi-user.target.wants/keepalived.service
echo 'ignore *' >etc/systemd/system-preset/00-hullwright.preset

# The kubelet insists on setting three host-wide kernel values, and is shown private files instead.
cat >usr/local/sbin/hullwright-shield-host <<'EOF'
#!/bin/sh
set -eu
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount --bind "$file" "/proc/sys/${setting%=*}"
done
# With cgroup v1, systemd removes the empty folders of `devices` whenever it adds a slice, even while the kubelet makes
# a pod's below them. The kubelet then waits 10 to 15 s (kubernetes/kubernetes#103542). A mount point cannot be removed.
for class in burstable besteffort; do
    [ -e /sys/fs/cgroup/devices/devices.list ] || break
    pin=/sys/fs/cgroup/devices/kubepods.slice/kubepods-$class.slice/hullwright
    { mkdir -p $pin && mount -t tmpfs -o ro tmpfs $pin; } || true
done
mount --make-rshared /
EOF
chmod 755 usr/local/sbin/hullwright-shield-host
cat >etc/systemd/system/hullwright-shield-host.service <<'EOF'
[Unit]
Description=Keep the kubelet from the host's kernel settings
DefaultDependencies=no
Before=sysinit.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/hullwright-shield-host
EOF
ln -s ../hullwright-shield-host.service etc/systemd/system/sysinit.target.wants/
