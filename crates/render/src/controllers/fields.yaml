# Every field below `spec` that Flux 2.9 and Argo CD 3.5 have. `documents/shape.rs` explains the words.
#
# One that is not `unchecked` is acted on, or changes neither what is applied nor what is deleted.

parts:
  - &named {name}
  - &texts {"*": text}
  - &metadata {labels: *texts, annotations: *texts}
  - &reference {apiVersion, kind, name, namespace}
  - &target {group, version, kind, namespace, name, labelSelector, annotationSelector}
  - &patches [{patch, target: *target}]
  - &images [{name, newName, newTag, digest}]
  - &verification {provider, secretRef: *named, matchOIDCIdentity: [{issuer, subject}]}
  - &access {namespaceSelectors: [{matchLabels: *texts}]}
  - &reconciled
    interval:
    timeout:
    suspend: flag
    serviceAccountName:
    targetNamespace:
    commonMetadata: *metadata
    dependsOn: [{name, namespace, readyExpr}]
    healthCheckExprs: [{apiVersion, kind, current, failed, inProgress}]
    kubeConfig: {configMapRef: *named, secretRef: {name, key}}
  - &kustomized
    patches: *patches
    images: *images
    patchesStrategicMerge: beta unchecked
    patchesJson6902: beta unchecked
  - &waits {timeout, disableHooks: flag, disableWait: flag}
  - &remediation {retries: number, ignoreTestFailures: flag, remediateLastFailure: flag}
  - &release-action
    <<: *waits
    crds:
    strategy: {name, retryInterval}
    disableWaitForJobs: flag
    disableOpenAPIValidation: flag
    disableSchemaValidation: flag
    disableTakeOwnership: flag
  - &chart
    chart:
    version:
    interval:
    reconcileStrategy:
    valuesFile: beta text
    valuesFiles: [text]
    ignoreMissingValuesFiles: flag
  - &fetched {interval, timeout, provider, suspend: flag, secretRef: *named}
  - &packed {<<: *fetched, ignore, serviceAccountName, proxySecretRef: *named}
  - &variables [{name, value, code: flag}]
  - &tools
    repoURL:
    targetRevision:
    path:
    directory:
      include:
      exclude:
      recurse: flag
      disableExtensionFilter: unchecked if true
      jsonnet: {extVars: *variables, tlas: *variables, libs: [text]}
    plugin: {name, env: [{name, value}], parameters: [{name, string, array: [text], map: *texts}]}
    helm:
      releaseName:
      namespace:
      version: unchecked if v2
      kubeVersion:
      apiVersions: [text]
      values:
      valuesObject: any
      valueFiles: [text]
      ignoreMissingValueFiles: flag
      parameters: [{name, value, forceString: flag}]
      fileParameters: [{name, path}]
      passCredentials: flag
      skipCrds: flag
      skipSchemaValidation: flag
      skipTests: flag
    kustomize:
      version:
      kubeVersion:
      apiVersions: [text]
      namespace:
      namePrefix:
      nameSuffix:
      images: [text]
      replicas: [{name, count: any}]
      patches: [{path, patch, target: *target, options: {"*": flag}}]
      components: [text]
      ignoreMissingComponents: flag
      commonLabels: *texts
      forceCommonLabels: flag
      labelWithoutSelector: flag
      labelIncludeTemplates: flag
      commonAnnotations: *texts
      commonAnnotationsEnvsubst: flag
      forceCommonAnnotations: flag
  - &source {<<: *tools, name, chart, ref, tagPrefix: unchecked}
  - &application
    project:
    destination: {server, name, namespace}
    source: *source
    sources: [*source]
    sourceHydrator: {drySource: *tools, hydrateTo: {targetBranch}, syncSource: {repoURL, targetBranch, path}}
    info: [{name, value}]
    revisionHistoryLimit: number
    ignoreDifferences:
      - {group, kind, namespace, name, jsonPointers: [text], jqPathExpressions: [text], managedFieldsManagers: [text]}
    syncPolicy:
      automated: {enabled: flag, prune: flag, selfHeal: flag, allowEmpty: flag}
      syncOptions: [text]
      managedNamespaceMetadata: *metadata
      retry: {limit: number, refresh: flag, backoff: {duration, maxDuration, factor: number}}
  - &template {metadata: {<<: *metadata, name, namespace, finalizers: [text]}, spec: *application}
  - &expressions [{key, operator, values: [text]}]
  - &selector {matchLabels: *texts, matchExpressions: *expressions}
  - &paths [{path, exclude: flag}]
  - &generator
    selector: *selector
    list: {elements: [any], elementsYaml, template: *template}
    clusters: {selector: *selector, flatList: flag, values: *texts, template: *template}
    git:
      repoURL:
      revision:
      directories: *paths
      files: *paths
      pathParamPrefix:
      requeueAfterSeconds: number
      values: *texts
      template: *template
    # These ask a live service, which is said when the generator is run.
    clusterDecisionResource: any
    plugin: any
    pullRequest: any
    scmProvider: any
  - &children [{<<: *generator, matrix: any, merge: any}]

kustomize.toolkit.fluxcd.io:
  Kustomization:
    <<: [*reconciled, *kustomized]
    sourceRef: *reference
    path:
    namePrefix:
    nameSuffix:
    components: [text]
    ignoreMissingComponents: flag
    buildMetadata: [text]
    decryption: {provider, secretRef: *named, serviceAccountName}
    postBuild: {substitute: *texts, substituteFrom: [{kind, name, optional: flag}], substituteStrategy}
    prune: flag
    deletionPolicy:
    force: flag
    ignore: unchecked
    wait: flag
    healthChecks: [*reference]
    retryInterval:
    validation: beta text

helm.toolkit.fluxcd.io:
  HelmRelease:
    <<: *reconciled
    chart:
      metadata: *metadata
      spec: {<<: *chart, sourceRef: *reference, verify: {provider, secretRef: *named}}
    chartRef: *reference
    releaseName:
    storageNamespace:
    maxHistory: number
    persistentClient: flag
    values: any
    valuesFrom: [{kind, name, valuesKey, targetPath, literal: flag, optional: flag}]
    postRenderers: [{kustomize: *kustomized}]
    postRenderStrategy:
    driftDetection: {mode, ignore: [{paths: [text], target: *target}]}
    waitStrategy: *named
    install:
      <<: *release-action
      remediation: *remediation
      createNamespace: flag
      replace: flag
      serverSideApply: flag
      skipCRDs: flag
    upgrade:
      <<: *release-action
      remediation: {<<: *remediation, strategy}
      chartNameChangeStrategy:
      cleanupOnFail: flag
      force: flag
      preserveValues: flag
      serverSideApply:
    rollback: {<<: *waits, disableWaitForJobs: flag, cleanupOnFail: flag, force: flag, recreate: flag, serverSideApply}
    uninstall: {<<: *waits, keepHistory: flag, deletionPropagation: unchecked if orphan}
    test: {enable: flag, ignoreFailures: flag, timeout, filters: [{name, exclude: flag}]}

source.toolkit.fluxcd.io:
  GitRepository:
    <<: *packed
    url:
    ref: {branch, tag, semver, name, commit}
    include: [{repository: *named, fromPath, toPath}]
    recurseSubmodules: flag
    sparseCheckout: [text]
    verify: {mode, secretRef: *named}
    accessFrom: beta any
    gitImplementation: beta text
  OCIRepository:
    <<: *packed
    url:
    ref: {tag, digest, semver, semverFilter}
    layerSelector: {mediaType, operation}
    insecure: flag
    certSecretRef: *named
    verify: {<<: *verification, trustedRootSecretRef: *named}
  HelmRepository:
    <<: *fetched
    url:
    type:
    insecure: flag
    passCredentials: flag
    certSecretRef: *named
    accessFrom: *access
  HelmChart:
    <<: *chart
    sourceRef: {apiVersion, kind, name}
    suspend: flag
    verify: *verification
    accessFrom: beta any
  Bucket:
    <<: *packed
    endpoint:
    region:
    bucketName:
    prefix:
    insecure: flag
    certSecretRef: *named
    sts: {provider, endpoint, secretRef: *named, certSecretRef: *named}
    accessFrom: beta any

argoproj.io:
  Application: *application
  ApplicationSet:
    generators:
      - <<: *generator
        matrix: {generators: *children, template: *template}
        merge: {generators: *children, mergeKeys: [text], template: *template}
    applyNestedSelectors: flag
    goTemplate: flag
    goTemplateOptions: [text]
    template: *template
    templatePatch:
    syncPolicy: {applicationsSync, preserveResourcesOnDeletion: flag}
    preservedFields: {labels: [text], annotations: [text]}
    ignoreApplicationDifferences: [{name, jsonPointers: [text], jqPathExpressions: [text]}]
    strategy: {type, deletionOrder, rollingSync: {steps: [{matchExpressions: *expressions, maxUpdate: any}]}}
  AppProject:
    description:
    sourceRepos: [text]
    sourceNamespaces: [text]
    sourceIntegrity: any
    signatureKeys: [{keyID}]
    destinations: [{name, namespace, server}]
    destinationServiceAccounts: [{defaultServiceAccount, namespace, server}]
    permitOnlyProjectScopedClusters: flag
    clusterResourceWhitelist: &resources [{group, kind, name}]
    clusterResourceBlacklist: *resources
    namespaceResourceWhitelist: [{group, kind}]
    namespaceResourceBlacklist: [{group, kind}]
    orphanedResources: {ignore: *resources, warn: flag}
    roles: [{name, description, groups: [text], policies: [text], jwtTokens: [{id, exp: number, iat: number}]}]
    syncWindows:
      - kind:
        description:
        schedule:
        duration:
        timeZone:
        applications: [text]
        clusters: [text]
        namespaces: [text]
        andOperator: flag
        manualSync: flag
        syncOverrun: flag
