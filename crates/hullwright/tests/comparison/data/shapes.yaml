# What a case's file can be `like`. CASE becomes a name of the case's own, and so does the folder of its files.
namespace: {apiVersion: v1, kind: Namespace, metadata: {name: CASE}}
note: {apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: CASE}, data: {word: one}}
secret: {apiVersion: v1, kind: Secret, metadata: {name: login, namespace: CASE}, data: {word: b25l}}
claim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: CASE}
  spec: {accessModes: [ReadWriteOnce], storageClassName: slow, resources: {requests: {storage: 1Gi}}}
service:
  apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: CASE}
  spec: {selector: {app: web}, ports: [{port: 80}]}
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: CASE}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: "app:1"}]}}
job:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: task, namespace: CASE}
  spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "task:1"}]}}}
crd:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: queues.CASE.example.com}
  spec:
    group: CASE.example.com
    scope: Namespaced
    names: {kind: Queue, plural: queues}
    versions:
      - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
queue: {apiVersion: CASE.example.com/v1, kind: Queue, metadata: {name: mail, namespace: CASE}, spec: {size: 1}}

chart: {apiVersion: v2, name: shop, version: 1.0.0}
kustomize: {apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}

git:
  apiVersion: source.toolkit.fluxcd.io/v1
  kind: GitRepository
  metadata: {name: CASE, namespace: flux-system}
  spec: {interval: 1h, url: "https://git.example.com/lab.git", ref: {branch: main}}
charts:
  apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  metadata: {name: charts, namespace: CASE}
  spec: {interval: 1h, url: "https://charts.example.com"}
oci:
  apiVersion: source.toolkit.fluxcd.io/v1
  kind: OCIRepository
  metadata: {name: CASE, namespace: flux-system}
  spec: {interval: 1h, url: "oci://registry.example.com/charts/CASE", insecure: true}
kustomization:
  apiVersion: kustomize.toolkit.fluxcd.io/v1
  kind: Kustomization
  metadata: {name: CASE, namespace: flux-system}
  spec: {interval: 1h, path: ./CASE/app, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
release:
  apiVersion: helm.toolkit.fluxcd.io/v2
  kind: HelmRelease
  metadata: {name: shop, namespace: CASE}
  spec:
    interval: 1h
    chart: {spec: {chart: ./CASE/chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}

application:
  apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata: {name: CASE, namespace: argocd}
  spec:
    project: default
    source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: CASE/app}
    destination: {server: "https://kubernetes.default.svc", namespace: CASE}
    syncPolicy: {automated: {prune: true}}
project:
  apiVersion: argoproj.io/v1alpha1
  kind: AppProject
  metadata: {name: CASE, namespace: argocd}
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}]}
set:
  apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  metadata: {name: CASE, namespace: argocd}
  spec:
    generators: [{list: {elements: [{env: a}, {env: b}]}}]
    template:
      metadata: {name: "CASE-{{env}}"}
      spec:
        project: default
        source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "CASE/envs/{{env}}"}
        destination: {server: "https://kubernetes.default.svc", namespace: CASE}
        syncPolicy: {automated: {prune: true}}
