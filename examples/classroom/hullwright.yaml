# A MicroK8s cluster for each student: a master, and up to two workers.
#
#   hullwright apply --env student-ada
#   hullwright apply --env student-bob --var host_no=20 --var first_worker=true --var backend=proxmox
version: 2
name: class

vars:
  backend: multipass
  host_no: 10
  first_worker: false
  second_worker: false

environments:
  student-*: {}
  teacher:
    vars: {first_worker: true, second_worker: true}

# Only the one in use is contacted, and only its secrets are read.
providers:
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
  # In both clouds, put your own public address in adminFrom.
  aws: {type: aws, region: eu-central-1, adminFrom: [192.0.2.1/32]}
  azure: {type: azure, region: westeurope, adminFrom: [192.0.2.1/32]}
  # Any OpenTofu module with the lerncloud inputs that you put in this folder.
  module: {type: module, source: ./machine}

machines:
  master:
    provider: ${var.backend}
    role: control-plane
    hostname: master-${var.host_no}-${environment}
    cores: 4
    memory: 8GiB
    disk: 32GiB
    userdata: microk8s.yaml
    ports: [80, 16443]
  first-worker: &worker
    provider: ${var.backend}
    role: worker
    enabled: ${var.first_worker}
    hostname: worker-${var.host_no + 1}-${environment}
    cores: 2
    memory: 4GiB
    disk: 32GiB
    userdata: microk8s.yaml
    ports: [80]
  second-worker:
    <<: *worker
    enabled: ${var.second_worker}
    hostname: worker-${var.host_no + 2}-${environment}

kubernetes:
  distribution: own
  kubeconfig: {machine: master, command: [/snap/bin/microk8s, config]}
  # What microk8s.yaml installs, and the ranges that MicroK8s uses.
  version: 1.34.3
  podCIDR: 10.1.0.0/16
  serviceCIDR: 10.152.183.0/24

playbooks:
  join: {path: join.yml, after: machines}

workloads:
  exercises: {path: exercises.yaml}
