# The fields of an Application, and the marks on its objects.
controllers: [argocd]
base:
  entry/namespace.yaml: {like: namespace}
  entry/unit.yaml: {like: application}
  app/note.yaml: {like: note}
  app/claim.yaml: {like: claim}
  chart/Chart.yaml: {like: chart}
  chart/values.yaml: {word: chart}
  chart/templates/note.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}}
    data:
      word: {{ toJson .Values.word | quote }}
      facts: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "lab.example/v1" }}
  overlay/kustomization.yaml: {like: kustomize, resources: [note.yaml, web.yaml]}
  overlay/note.yaml: {like: note}
  overlay/web.yaml: {like: deployment}
cases:
  prune: {after: {app/claim.yaml: null}}
  prune-off: {before: &unpruned {entry/unit.yaml: {spec: {syncPolicy: {automated: {prune: false}}}}}, after: {app/claim.yaml: null}}
  prune-on-in-the-same-commit:
    before: *unpruned
    after: {entry/unit.yaml: {spec: {syncPolicy: {automated: {prune: true}}}}, app/claim.yaml: null}
  prune-off-by-a-sync-option:
    before: {entry/unit.yaml: {spec: {syncPolicy: {syncOptions: [Prune=false]}}}}
    after: {app/claim.yaml: null}
  prune-off-by-annotation:
    before: {app/claim.yaml: {metadata: {annotations: {argocd.argoproj.io/sync-options: Prune=false}}}}
    after: {app/claim.yaml: null}
  prune-last: {before: {entry/unit.yaml: {spec: {syncPolicy: {syncOptions: [PruneLast=true]}}}}, after: {app/claim.yaml: null}}
  prune-everything: {after: &empty {app/claim.yaml: null, app/note.yaml: null, app/README.md: "Empty.\n"}}
  allow-empty: {before: {entry/unit.yaml: {spec: {syncPolicy: {automated: {allowEmpty: true}}}}}, after: *empty}
  automated-off: {after: {entry/unit.yaml: {spec: {syncPolicy: {automated: null}}}}}
  automated-disabled: {after: {entry/unit.yaml: {spec: {syncPolicy: {automated: {enabled: false}}}}}}
  self-heal: {after: {entry/unit.yaml: {spec: {syncPolicy: {automated: {selfHeal: true}}}}, app/note.yaml: {data: {word: two}}}}

  removed: {after: &removed {entry/unit.yaml: null}}
  removed-with-a-finalizer:
    before: {entry/unit.yaml: {metadata: &final {finalizers: [resources-finalizer.argocd.argoproj.io]}}}
    after: *removed
  removed-with-a-background-finalizer:
    before: {entry/unit.yaml: {metadata: {finalizers: [resources-finalizer.argocd.argoproj.io/background]}}}
    after: *removed
  delete-off-by-a-sync-option:
    before: {entry/unit.yaml: {metadata: *final, spec: {syncPolicy: {syncOptions: [Delete=false]}}}}
    after: *removed
  delete-off-by-annotation:
    before: {entry/unit.yaml: {metadata: *final}, app/claim.yaml: {metadata: {annotations: {argocd.argoproj.io/sync-options: Delete=false}}}}
    after: *removed

  destination-by-name: {first: true, before: {entry/unit.yaml: {spec: {destination: {server: null, name: in-cluster}}}}}
  destination-namespace:
    before: {entry/other.yaml: {like: namespace, metadata: {name: CASE-b}}, app/claim.yaml: {metadata: {namespace: null}}}
    after: {entry/unit.yaml: {spec: {destination: {namespace: CASE-b}}}}
  destination-namespace-missing:
    alone: true
    before: {app/note.yaml: {metadata: {namespace: null}}}
    after: {entry/unit.yaml: {spec: {destination: {namespace: CASE-b}}}}
  create-namespace: {first: true, before: {entry/namespace.yaml: null, entry/unit.yaml: {spec: {syncPolicy: {syncOptions: [CreateNamespace=true]}}}}}
  managed-namespace-metadata:
    first: true
    before: &managed
      entry/namespace.yaml: null
      entry/unit.yaml: {spec: {syncPolicy: {syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {team: shop}}}}}
  managed-namespace-metadata-changed:
    before: *managed
    after: {entry/unit.yaml: {spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: till}}}}}}

  path-changed: {before: {other/note.yaml: {like: note}}, after: {entry/unit.yaml: {spec: {source: {path: CASE/other}}}}}
  path-missing: {after: {entry/unit.yaml: {spec: {source: {path: CASE/nowhere}}}}}
  directory-without-recurse: {after: {app/deep/login.yaml: {like: secret}}}
  directory-recurse: {before: {app/deep/login.yaml: {like: secret}}, after: {entry/unit.yaml: {spec: {source: {directory: {recurse: true}}}}}}
  directory-include: {after: {entry/unit.yaml: {spec: {source: {directory: {include: "{note,other}.yaml"}}}}}}
  directory-exclude: {after: {entry/unit.yaml: {spec: {source: {directory: {exclude: "cl*"}}}}}}
  source-override-file:
    first: true
    before: {entry/unit.yaml: {spec: {source: {path: CASE/overlay}}}, overlay/.argocd-source.yaml: {kustomize: {namePrefix: pre-}}}

  helm-values:
    before: &chart {entry/unit.yaml: {spec: {source: {path: CASE/chart}}}}
    after: {entry/unit.yaml: {spec: {source: {helm: {values: "word: text"}}}}}
  helm-values-object-over-values:
    before: *chart
    after: {entry/unit.yaml: {spec: {source: {helm: {values: "word: {a: text}", valuesObject: {word: {b: object}}}}}}}
  helm-parameters: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {parameters: [{name: word.a, value: "1"}, {name: word.b, value: "x,y"}], values: "word: {}"}}}}}}
  helm-parameter-as-text: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {parameters: [{name: word, value: "1", forceString: true}]}}}}}}
  helm-parameter-from-the-environment: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {parameters: [{name: word, value: $ARGOCD_APP_NAME}]}}}}}}
  helm-file-parameter:
    first: true
    before: {chart/word.txt: "a file\n", entry/unit.yaml: {spec: {source: {path: CASE/chart, helm: {fileParameters: [{name: word, path: word.txt}]}}}}}
  helm-value-files:
    first: true
    before:
      chart/first.yaml: {word: first}
      second.yaml: {word: second}
      entry/unit.yaml: {spec: {source: {path: CASE/chart, helm: {valueFiles: [first.yaml, ../second.yaml]}}}}
  helm-value-file-missing: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {valueFiles: [absent.yaml]}}}}}}
  helm-value-file-missing-ignored: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {valueFiles: [absent.yaml], ignoreMissingValueFiles: true}}}}}}
  helm-release-name: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {releaseName: other}}}}}}
  helm-namespace: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {namespace: told}}}}}}
  helm-capabilities: {before: *chart, after: {entry/unit.yaml: {spec: {source: {helm: {kubeVersion: 1.30.0, apiVersions: [lab.example/v1]}}}}}}
  helm-crds: {first: true, before: {<<: *chart, chart/crds/crd.yaml: {like: crd}}}
  helm-skip-crds: {first: true, before: {chart/crds/crd.yaml: {like: crd}, entry/unit.yaml: {spec: {source: {path: CASE/chart, helm: {skipCrds: true}}}}}}
  helm-schema:
    before: &schema {<<: *chart, chart/values.schema.json: '{"properties": {"word": {"type": "string"}}}'}
    after: {entry/unit.yaml: {spec: {source: {helm: {valuesObject: {word: 1}}}}}}
  helm-skip-schema: {before: *schema, after: {entry/unit.yaml: {spec: {source: {helm: {valuesObject: {word: 1}, skipSchemaValidation: true}}}}}}
  helm-test: {first: true, before: {<<: *chart, chart/templates/test.yaml: {like: job, metadata: {annotations: {helm.sh/hook: test}}}}}
  helm-repository:
    before:
      published/CASE-1/Chart.yaml: {like: chart, name: CASE, version: 1.0.0}
      published/CASE-1/templates/claim.yaml: {like: claim}
      published/CASE-2/Chart.yaml: {like: chart, name: CASE, version: 1.1.0}
      published/CASE-2/templates/note.yaml: {like: note}
      entry/unit.yaml: {spec: {source: {repoURL: "https://charts.example.com", path: null, chart: CASE, targetRevision: 1.0.0}}}
    after: {entry/unit.yaml: {spec: {source: {targetRevision: 1.x}}}}

  kustomize-name-prefix-and-suffix:
    before: &overlay {entry/unit.yaml: {spec: {source: {path: CASE/overlay}}}}
    after: {entry/unit.yaml: {spec: {source: {kustomize: {namePrefix: pre-, nameSuffix: -post}}}}}
  kustomize-namespace:
    before: {<<: *overlay, entry/other.yaml: {like: namespace, metadata: {name: CASE-b}}}
    after: {entry/unit.yaml: {spec: {source: {kustomize: {namespace: CASE-b}}}}}
  kustomize-images: {before: *overlay, after: {entry/unit.yaml: {spec: {source: {kustomize: {images: ["app=mirror/app:2"]}}}}}}
  kustomize-replicas: {before: *overlay, after: {entry/unit.yaml: {spec: {source: {kustomize: {replicas: [{name: web, count: 2}]}}}}}}
  kustomize-patches:
    before: *overlay
    after: {entry/unit.yaml: {spec: {source: {kustomize: {patches: [{target: {kind: ConfigMap}, patch: "- {op: add, path: /data/more, value: two}"}]}}}}}
  kustomize-components:
    before:
      <<: *overlay
      extra/kustomization.yaml: {apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [login.yaml]}
      extra/login.yaml: {like: secret}
    after: {entry/unit.yaml: {spec: {source: {kustomize: {components: [../extra]}}}}}
  kustomize-component-missing: {before: *overlay, after: {entry/unit.yaml: {spec: {source: {kustomize: {components: [../extra]}}}}}}
  kustomize-component-missing-ignored:
    before: *overlay
    after: {entry/unit.yaml: {spec: {source: {kustomize: {components: [../extra], ignoreMissingComponents: true}}}}}
  kustomize-common-labels: {before: *overlay, after: {entry/unit.yaml: {spec: {source: {kustomize: {commonLabels: {team: shop}}}}}}}
  kustomize-labels-without-selector:
    before: *overlay
    after: {entry/unit.yaml: {spec: {source: {kustomize: {commonLabels: {team: shop}, labelWithoutSelector: true}}}}}
  kustomize-labels-in-templates:
    before: *overlay
    after: {entry/unit.yaml: {spec: {source: {kustomize: {commonLabels: {team: shop}, labelWithoutSelector: true, labelIncludeTemplates: true}}}}}
  kustomize-common-annotations:
    before: *overlay
    after: {entry/unit.yaml: {spec: {source: {kustomize: {commonAnnotations: {by: $ARGOCD_APP_NAME}, commonAnnotationsEnvsubst: true}}}}}

  sources:
    after:
      other/note.yaml: {like: note, data: {word: later}}
      entry/unit.yaml:
        spec:
          source: null
          sources:
            - {repoURL: &here "https://git.example.com/lab.git", targetRevision: main, path: CASE/app}
            - {repoURL: *here, targetRevision: main, path: CASE/other}
  sources-with-a-ref:
    first: true
    before:
      own.yaml: {word: by a ref}
      entry/unit.yaml:
        spec:
          source: null
          sources:
            - {repoURL: *here, targetRevision: main, path: CASE/chart, helm: {valueFiles: [$files/CASE/own.yaml]}}
            - {repoURL: *here, targetRevision: main, ref: files}

  immutable-field: {after: &reclassed {app/claim.yaml: {spec: {storageClassName: fast}}}}
  replace: {before: {app/note.yaml: {metadata: {annotations: {argocd.argoproj.io/sync-options: Replace=true}}}}, after: {app/note.yaml: {data: {word: two}}}}
  force-and-replace: {before: {app/claim.yaml: {metadata: {annotations: {argocd.argoproj.io/sync-options: "Force=true,Replace=true"}}}}, after: *reclassed}
  unknown-field: {after: &odd {app/note.yaml: {colour: red, data: {word: two}}}}
  unknown-field-server-side: {before: {entry/unit.yaml: {spec: {syncPolicy: {syncOptions: [ServerSideApply=true]}}}}, after: *odd}
  respect-ignore-differences:
    before:
      entry/unit.yaml:
        spec: {ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/word]}], syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}}
    after: {app/note.yaml: {data: {word: two, more: added}}}
  hook-before-the-sync:
    first: true
    before: {app/task.yaml: {like: job, metadata: {annotations: {argocd.argoproj.io/hook: PreSync}}}}
  hook-deleted-when-it-succeeds:
    first: true
    before: {app/task.yaml: {like: job, metadata: {annotations: {argocd.argoproj.io/hook: PostSync, argocd.argoproj.io/hook-delete-policy: HookSucceeded}}}}
  hook-skipped: {after: {app/login.yaml: {like: secret, metadata: {annotations: {argocd.argoproj.io/hook: Skip}}}}}

  project-permits:
    before: &project {entry/project.yaml: {like: project}, entry/unit.yaml: {spec: {project: CASE}}}
    after: {app/login.yaml: {like: secret}}
  project-forbids-a-kind:
    before: {<<: *project, entry/project.yaml: {like: project, spec: {namespaceResourceBlacklist: [{group: "", kind: Secret}]}}}
    after: {app/login.yaml: {like: secret}}
  project-forbids-cluster-objects: {before: *project, after: {app/other.yaml: {like: namespace, metadata: {name: CASE-b}}}}
  project-forbids-the-source: {before: *project, after: {entry/project.yaml: {spec: {sourceRepos: ["https://git.example.com/other.git"]}}}}
  project-forbids-the-destination: {before: *project, after: {entry/project.yaml: {spec: {destinations: [{server: "*", namespace: other}]}}}}
