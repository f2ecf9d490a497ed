# What the CRDs of Flux and Argo CD ask beyond the fields and types in `fields.yaml`. Paths start below `spec`.
#
# A `required` field must be there wherever what holds it is. `unevaluated` fields may hold a unit back, and need
# a live cluster or a signature's keys.

kustomize.toolkit.fluxcd.io:
  Kustomization:
    required: [interval, prune, sourceRef, decryption.provider, "dependsOn[].name", "healthChecks[].kind", "healthChecks[].name", "images[].name", "patches[].patch"]
    durations: [interval, retryInterval, timeout]
    choices:
      decryption.provider: [sops]
      deletionPolicy: [MirrorPrune, Delete, WaitForTermination, Orphan]
      "postBuild.substituteFrom[].kind": &data [ConfigMap, Secret]
    unevaluated: ["dependsOn[].readyExpr", healthCheckExprs]

helm.toolkit.fluxcd.io:
  HelmRelease:
    required: [interval, "dependsOn[].name", "driftDetection.ignore[].paths", install.strategy.name, upgrade.strategy.name, "valuesFrom[].kind", "valuesFrom[].name"]
    durations: [interval, timeout, chart.spec.interval, install.timeout, upgrade.timeout, rollback.timeout, uninstall.timeout, test.timeout]
    choices:
      chart.spec.reconcileStrategy: [ChartVersion, Revision]
      driftDetection.mode: [enabled, warn, disabled]
      install.crds: &crds [Skip, Create, CreateReplace]
      upgrade.crds: *crds
      install.strategy.name: &strategies [RemediateOnFailure, RetryOnFailure]
      upgrade.strategy.name: *strategies
      upgrade.remediation.strategy: [rollback, uninstall]
      upgrade.serverSideApply: &ways [enabled, disabled, auto]
      rollback.serverSideApply: *ways
      uninstall.deletionPropagation: [background, foreground, orphan]
      "valuesFrom[].kind": *data
    unevaluated: ["dependsOn[].readyExpr", healthCheckExprs, chart.spec.verify]

source.toolkit.fluxcd.io:
  GitRepository: {required: [interval, url], durations: &times [interval, timeout], unevaluated: [verify]}
  OCIRepository: {required: [interval, url], durations: *times, choices: {layerSelector.operation: [extract, copy]}, unevaluated: [verify]}
  HelmRepository: {required: [url], durations: *times, choices: {type: [default, oci]}}
  HelmChart: {required: [interval, chart, sourceRef], durations: [interval], unevaluated: [verify]}

argoproj.io:
  Application: {required: [project, destination]}
  ApplicationSet: {required: [generators, template, template.spec.project, template.spec.destination]}
