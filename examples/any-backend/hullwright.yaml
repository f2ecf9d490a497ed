# A master and two optional workers, on whichever back end `backend` names:
#
#   hullwright plan --var backend=multipass
#   hullwright plan --var backend=aws --var workers=1 --env exam
version: 2
name: class

vars:
  backend: local
  workers: 2

environments:
  exam: {}

# Only the one in use is contacted, and only its secrets are read.
providers:
  local: {type: local, egress: true}
  multipass: {type: multipass}
  proxmox:
    type: proxmox
    url: https://pve.example.com:8006
    token: {env: PROXMOX_TOKEN}
    storage: local-lvm
  maas:
    type: maas
    url: https://maas.example.com:5443/MAAS
    key: {env: MAAS_API_KEY}
  # In both clouds, put your own public address in adminFrom. On Azure, workers also need `addons: {cilium: {}}`.
  aws: {type: aws, region: eu-central-1, adminFrom: [192.0.2.1/32]}
  azure: {type: azure, region: westeurope, adminFrom: [192.0.2.1/32]}
  # Any OpenTofu module with the lerncloud inputs that you put in this folder.
  module: {type: module, source: ./machine}

machines:
  master:
    provider: ${var.backend}
    role: control-plane
    hostname: master-${index}-${environment}
    firstIndex: 10
    cores: 2
    memory: 4GiB
    disk: 32GiB
    userdata: cloud-init.yaml
    ports: [80]
  workers:
    provider: ${var.backend}
    role: worker
    count: ${var.workers}
    hostname: worker-${index}-${environment}
    firstIndex: 11
    cores: 2
    memory: 2GiB
    userdata: cloud-init.yaml
    ports: [80]
