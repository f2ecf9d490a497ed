# The fields of a HelmRelease, and the marks in its chart.
controllers: [flux-2.7, flux-2.8]
base:
  entry/namespace.yaml: {like: namespace}
  entry/unit.yaml: {like: release}
  chart/Chart.yaml: {like: chart}
  chart/values.yaml: {word: chart, key: word, claim: true}
  chart/templates/note.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}}
    data: { {{ quote .Values.key }}: {{ toJson .Values.word | quote }} }
  chart/templates/claim.yaml: |
    {{- if .Values.claim }}
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, annotations: {{ .Values.marks | default dict | toJson }} }
    spec: {accessModes: [ReadWriteOnce], storageClassName: slow, resources: {requests: {storage: 1Gi}}}
    {{- end }}
cases:
  values: {after: {entry/unit.yaml: {spec: {values: {word: inline}}}}}
  values-with-a-large-number: {after: {entry/unit.yaml: {spec: {values: {word: 12345678}}}}}
  values-drop-a-claim: {after: {entry/unit.yaml: {spec: {values: {claim: false}}}}}
  values-drop-a-kept-claim:
    before: {chart/values.yaml: {marks: {helm.sh/resource-policy: keep}}}
    after: {entry/unit.yaml: {spec: {values: {claim: false}}}}
  values-from:
    before:
      entry/first.yaml: {like: note, metadata: {name: first}, data: {values.yaml: "word: {a: first, b: first, c: first}"}}
      entry/second.yaml: {like: note, metadata: {name: second}, data: {own: "word: {b: second}"}}
      entry/unit.yaml:
        spec:
          values: {word: {c: inline}}
          valuesFrom: [{kind: ConfigMap, name: first}, {kind: ConfigMap, name: second, valuesKey: own}]
    after: {entry/second.yaml: {data: {own: "word: {b: edited}"}}}
  values-from-target-path:
    before: {entry/login.yaml: {like: secret}}
    after: {entry/unit.yaml: {spec: {values: {word: inline}, valuesFrom: [{kind: Secret, name: login, valuesKey: word, targetPath: word}]}}}
  values-from-target-path-with-a-comma:
    before: {entry/text.yaml: {like: note, data: {word: "a,b"}}}
    after: {entry/unit.yaml: {spec: {valuesFrom: [{kind: ConfigMap, name: note, valuesKey: word, targetPath: word}]}}}
  values-from-missing: {after: {entry/unit.yaml: {spec: {valuesFrom: [{kind: ConfigMap, name: absent}]}}}}
  values-from-optional: {after: {entry/unit.yaml: {spec: {valuesFrom: [{kind: ConfigMap, name: absent, optional: true}]}}}}
  values-from-missing-key:
    before: {entry/text.yaml: {like: note}}
    after: {entry/unit.yaml: {spec: {valuesFrom: [{kind: ConfigMap, name: note}]}}}
  values-files:
    first: true
    before:
      chart/large.yaml: {word: large}
      entry/unit.yaml: {spec: {chart: {spec: {valuesFiles: [./CASE/chart/values.yaml, ./CASE/chart/large.yaml]}}}}
  values-files-replace-the-defaults:
    first: true
    before:
      chart/large.yaml: {word: large, key: word}
      entry/unit.yaml: {spec: {chart: {spec: {valuesFiles: [./CASE/chart/large.yaml]}}}}
  values-file-missing: {first: true, before: {entry/unit.yaml: {spec: {chart: {spec: {valuesFiles: [./CASE/absent.yaml]}}}}}}
  values-file-missing-ignored:
    first: true
    before: {entry/unit.yaml: {spec: {chart: {spec: {valuesFiles: [./CASE/chart/values.yaml, ./CASE/absent.yaml], ignoreMissingValuesFiles: true}}}}}
  preserve-values:
    before: {entry/unit.yaml: {spec: {upgrade: {preserveValues: true}, values: {word: first}}}}
    after: {entry/unit.yaml: {spec: {values: {word: null, key: other}}}}
  schema:
    before: {chart/values.schema.json: '{"properties": {"word": {"type": "string"}}}'}
    after: {entry/unit.yaml: {spec: {values: {word: 1}}}}
  schema-off-for-upgrades:
    before: {chart/values.schema.json: '{"properties": {"word": {"type": "string"}}}'}
    after: {entry/unit.yaml: {spec: {values: {word: 1}, upgrade: {disableSchemaValidation: true}}}}
  schema-off-for-installs-only:
    before: {chart/values.schema.json: '{"properties": {"word": {"type": "string"}}}'}
    after: {entry/unit.yaml: {spec: {values: {word: 1}, install: {disableSchemaValidation: true}}}}

  chart-edited: {after: {chart/values.yaml: {word: edited, claim: false}}}
  chart-edited-with-a-new-version: {after: {chart/values.yaml: {word: edited, claim: false}, chart/Chart.yaml: {version: 1.0.1}}}
  reconcile-strategy-revision:
    before: {entry/unit.yaml: {spec: {chart: {spec: {reconcileStrategy: Revision}}}}}
    after: {chart/values.yaml: {word: edited, claim: false}}
  chart-renamed: {after: {chart/Chart.yaml: {name: store, version: 1.0.1}}}
  chart-missing: {after: {entry/unit.yaml: {spec: {chart: {spec: {chart: ./CASE/absent}}}}}}
  chart-needs-a-newer-kubernetes: {after: {chart/Chart.yaml: {version: 1.0.1, kubeVersion: ">=1.99.0"}}}
  chart-asks-what-it-is:
    after:
      chart/Chart.yaml: {version: 1.0.1}
      chart/templates/facts.yaml: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: facts}, data: {upgrade: "{{ .Release.IsUpgrade }}", minor: "{{ .Capabilities.KubeVersion.Minor }}"}}
  unknown-field: {after: {chart/Chart.yaml: {version: 1.0.1}, chart/templates/odd.yaml: {like: note, colour: red}}}
  unknown-field-without-validation:
    before: {entry/unit.yaml: {spec: {upgrade: {disableOpenAPIValidation: true}}}}
    after: {chart/Chart.yaml: {version: 1.0.1}, chart/templates/odd.yaml: {like: note, colour: red}}

  removed: {after: {entry/unit.yaml: null}}
  removed-with-a-kept-claim: {before: {chart/values.yaml: {marks: {helm.sh/resource-policy: keep}}}, after: {entry/unit.yaml: null}}
  removed-keeping-history: {before: {entry/unit.yaml: {spec: {uninstall: {keepHistory: true}}}}, after: {entry/unit.yaml: null}}
  suspend: {after: {entry/unit.yaml: {spec: {suspend: true, values: {claim: false}}}}}
  release-name: {after: {entry/unit.yaml: {spec: {releaseName: other}}}}
  target-namespace:
    before: {entry/other.yaml: {like: namespace, metadata: {name: CASE-b}}}
    after: {entry/unit.yaml: {spec: {targetNamespace: CASE-b}}}
  target-namespace-missing: {alone: true, first: true, before: {entry/unit.yaml: {spec: {targetNamespace: CASE-b}}}}
  target-namespace-created: {first: true, before: {entry/unit.yaml: {spec: {targetNamespace: CASE-b, install: {createNamespace: true}}}}}
  target-namespace-shortens-the-name:
    first: true
    before: {entry/unit.yaml: {metadata: {name: a-name-that-is-longer-than-a-release-may-be-called}, spec: {targetNamespace: CASE}}}
  storage-namespace:
    before: {entry/other.yaml: {like: namespace, metadata: {name: CASE-b}}}
    after: {entry/unit.yaml: {spec: {storageNamespace: CASE-b}}}
  storage-namespace-missing: {alone: true, first: true, before: {entry/unit.yaml: {spec: {storageNamespace: CASE-b}}}}

  post-renderer-patch:
    after: {entry/unit.yaml: {spec: {postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: "- {op: add, path: /data/more, value: two}"}]}}]}}}
  post-renderer-deletes:
    after: {entry/unit.yaml: {spec: {postRenderers: [{kustomize: {patches: [{target: {kind: PersistentVolumeClaim}, patch: "{$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: any}}"}]}}]}}}
  post-renderer-images:
    before: {chart/templates/web.yaml: {like: deployment}}
    after: {entry/unit.yaml: {spec: {postRenderers: [{kustomize: {images: [{name: app, newTag: "2"}]}}]}}}
  post-renderer-and-a-hook:
    first: true
    before:
      chart/templates/hook.yaml: {like: note, metadata: {annotations: {helm.sh/hook: pre-install}}}
      entry/unit.yaml: {spec: {postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: "- {op: add, path: /data/more, value: two}"}]}}]}}
  common-metadata: {after: {entry/unit.yaml: {spec: {commonMetadata: {labels: {team: shop}, annotations: {note: all}}}}}}

  crds-installed: {first: true, before: {chart/crds/crd.yaml: {like: crd}, chart/templates/queue.yaml: {like: queue}}}
  crds-skipped: {first: true, before: {chart/crds/crd.yaml: {like: crd}, entry/unit.yaml: {spec: {install: {crds: Skip}}}}}
  crds-added-by-an-upgrade: {after: {chart/Chart.yaml: {version: 1.0.1}, chart/crds/crd.yaml: {like: crd}}}
  crds-created-by-an-upgrade:
    before: {entry/unit.yaml: {spec: {upgrade: {crds: Create}}}}
    after: {chart/Chart.yaml: {version: 1.0.1}, chart/crds/crd.yaml: {like: crd}}
  crds-replaced-by-an-upgrade:
    before: {entry/unit.yaml: {spec: {upgrade: {crds: CreateReplace}}}, chart/crds/crd.yaml: {like: crd}}
    after: {chart/Chart.yaml: {version: 1.0.1}, chart/crds/crd.yaml: {spec: {names: {shortNames: [qCASE]}}}}
  crds-outlive-the-release: {before: {chart/crds/crd.yaml: {like: crd}}, after: {entry/unit.yaml: null}}
  crds-among-the-templates: {before: {chart/templates/crd.yaml: {like: crd}}, after: {entry/unit.yaml: null}}

  hook-recreates-a-claim:
    before: {chart/values.yaml: {marks: {helm.sh/hook: "pre-install,pre-upgrade"}}}
    after: {entry/unit.yaml: {spec: {values: {word: two}}}}
  hooks-disabled-for-upgrades:
    before: {chart/values.yaml: {marks: {helm.sh/hook: "pre-install,pre-upgrade"}}}
    after: {entry/unit.yaml: {spec: {values: {word: two}, upgrade: {disableHooks: true}}}}
  hooks-disabled-for-installs:
    first: true
    before: {chart/values.yaml: {marks: {helm.sh/hook: pre-install}}, entry/unit.yaml: {spec: {install: {disableHooks: true}}}}
  hook-outlives-the-release: {before: {chart/values.yaml: {marks: {helm.sh/hook: pre-install}}}, after: {entry/unit.yaml: null}}
  hook-on-deletion:
    before: {chart/templates/hook.yaml: {like: note, metadata: {annotations: {helm.sh/hook: pre-delete}}}}
    after: {entry/unit.yaml: null}
  hook-on-deletion-disabled:
    before:
      chart/templates/hook.yaml: {like: note, metadata: {annotations: {helm.sh/hook: pre-delete}}}
      entry/unit.yaml: {spec: {uninstall: {disableHooks: true}}}
    after: {entry/unit.yaml: null}
  test-off: {first: true, before: {chart/templates/test.yaml: {like: job, metadata: {annotations: {helm.sh/hook: test}}}}}
  test:
    before: {chart/templates/test.yaml: {like: job, metadata: {annotations: {helm.sh/hook: test}}}}
    after: {entry/unit.yaml: {spec: {test: {enable: true}}}}
  test-is-invalid:
    before: {chart/templates/test.yaml: {like: note, metadata: {annotations: {helm.sh/hook: test}}, data: {"bad key": a}}}
    after: {entry/unit.yaml: {spec: {test: {enable: true}}}}

  takes-over-an-object:
    before: {entry/theirs.yaml: {like: note, metadata: {name: shop, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}, entry/unit.yaml: null}
    after: {entry/theirs.yaml: null, entry/unit.yaml: {like: release}}
  disable-take-ownership:
    before: {entry/theirs.yaml: {like: note, metadata: {name: shop, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}, entry/unit.yaml: null}
    after: {entry/theirs.yaml: null, entry/unit.yaml: {like: release, spec: {install: {disableTakeOwnership: true}}}}
  force-without-a-claim:
    before: {chart/values.yaml: {claim: false}}
    after: {entry/unit.yaml: {spec: {upgrade: {force: true}, values: {word: two}}}}
  force-with-a-claim: {after: {entry/unit.yaml: {spec: {upgrade: {force: true}, values: {word: two}}}}}
  server-side-apply-off:
    controllers: [flux-2.8]
    before: {entry/unit.yaml: {spec: {install: {serverSideApply: false}}}}
    after: {chart/Chart.yaml: {version: 1.0.1}, chart/templates/web.yaml: {like: service, spec: {ports: [{name: a, port: 80}], colour: red}}}
  depends-on-nothing: {alone: true, first: true, before: {entry/unit.yaml: {spec: {dependsOn: [{name: absent}]}}}}

  failed-upgrade: {after: {entry/unit.yaml: {spec: {values: {key: bad key, claim: false}}}}}
  failed-upgrade-rolled-back: {after: {entry/unit.yaml: {spec: {values: {key: bad key}, upgrade: {remediation: {retries: 1}}}}}}
  failed-upgrade-retried:
    after: {entry/unit.yaml: {spec: {values: {key: bad key}, upgrade: {strategy: {name: RetryOnFailure}}}}}
  failed-install-uninstalled:
    first: true
    before: {entry/unit.yaml: {spec: {values: {key: bad key}, install: {remediation: {remediateLastFailure: true}}}}}
