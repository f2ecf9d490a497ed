#cloud-config
packages: [snapd]
runcmd:
  - snap wait system seed.loaded
  - snap install microk8s --classic --channel=1.34/stable
  - /snap/bin/microk8s status --wait-ready
