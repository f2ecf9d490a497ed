# The fields of a Kustomization, and the marks on its objects.
controllers: [flux-2.7]
base:
  entry/namespace.yaml: {like: namespace}
  entry/unit.yaml: {like: kustomization}
  app/note.yaml: {like: note}
  app/claim.yaml: {like: claim}
cases:
  prune: {after: {app/claim.yaml: null}}
  prune-off: {before: {entry/unit.yaml: {spec: {prune: false}}}, after: {app/claim.yaml: null}}
  # The Kustomization sees the commit before its parent has changed it.
  prune-off-in-the-same-commit: {after: {entry/unit.yaml: {spec: {prune: false}}, app/claim.yaml: null}}
  prune-on-in-the-same-commit:
    before: {entry/unit.yaml: {spec: {prune: false}}}
    after: {entry/unit.yaml: {spec: {prune: true}}, app/claim.yaml: null}
  prune-everything: {after: {app/claim.yaml: null, app/note.yaml: null, app/README.md: "Empty.\n"}}
  prune-disabled-by-label:
    before: {app/claim.yaml: {metadata: {labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}}}
    after: {app/claim.yaml: null}
  prune-disabled-in-capitals:
    before: {app/claim.yaml: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/prune: Disabled}}}}
    after: {app/claim.yaml: null}
  prune-namespace-with-a-protected-claim:
    before:
      app/other.yaml: {like: namespace, metadata: {name: CASE-b}}
      app/claim.yaml: {metadata: {namespace: CASE-b, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}
    after: {app/other.yaml: null, app/claim.yaml: null}
  prune-crd-and-its-resource:
    before: {app/crd.yaml: {like: crd}, app/queue.yaml: {like: queue}}
    after: {app/crd.yaml: null, app/queue.yaml: null}
  prune-waits-for-a-good-apply: {after: {app/claim.yaml: null, app/note.yaml: {data: {"bad key": a}}}}

  removed: {after: {entry/unit.yaml: null}}
  removed-without-prune: {before: {entry/unit.yaml: {spec: {prune: false}}}, after: {entry/unit.yaml: null}}
  deletion-policy-delete:
    before: {entry/unit.yaml: {spec: {prune: false, deletionPolicy: Delete}}}
    after: {entry/unit.yaml: null}
  deletion-policy-orphan: {before: {entry/unit.yaml: {spec: {deletionPolicy: Orphan}}}, after: {entry/unit.yaml: null}}
  deletion-policy-wait:
    before: {entry/unit.yaml: {spec: {prune: false, deletionPolicy: WaitForTermination}}}
    after: {entry/unit.yaml: null}
  removed-with-its-child:
    before:
      app/child.yaml: {like: kustomization, metadata: {name: CASE-child}, spec: {path: ./CASE/child}}
      child/claim.yaml: {like: claim, metadata: {name: inner}}
    after: {entry/unit.yaml: null}

  suspend-from-the-start: {first: true, before: {entry/unit.yaml: {spec: {suspend: true}}}}
  suspend-lifted: {before: {entry/unit.yaml: {spec: {suspend: true}}}, after: {entry/unit.yaml: {spec: {suspend: false}}}}

  path-changed: {before: {other/note.yaml: {like: note}}, after: {entry/unit.yaml: {spec: {path: ./CASE/other}}}}
  path-missing: {after: {entry/unit.yaml: {spec: {path: ./CASE/nowhere}}}}
  path-without-dot: {first: true, before: {entry/unit.yaml: {spec: {path: CASE/app/}}}}
  path-from-the-root: {first: true, before: {entry/unit.yaml: {spec: {path: /CASE/app}}}}
  folder-with-subfolders:
    after:
      app/deep/er/one.yml: {like: note, metadata: {name: one}}
      app/two.json: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "two", "namespace": "CASE"}}'
      app/own/kustomization.yaml: {like: kustomize, resources: [listed.yaml]}
      app/own/listed.yaml: {like: note, metadata: {name: listed}}
      app/own/unlisted.yaml: {like: note, metadata: {name: unlisted}}
  folder-with-other-yaml: {after: {app/values.yaml: "replicas: 2\n"}}
  folder-with-an-object-twice: {after: {app/again.yaml: {like: note}}}
  folder-with-a-list:
    after: {app/list.yaml: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: item, namespace: CASE}}]}}
  generator-replaces-its-config-map:
    before: {app/kustomization.yaml: {like: kustomize, namespace: CASE, configMapGenerator: [{name: made, literals: [a=1]}]}}
    after: {app/kustomization.yaml: {configMapGenerator: [{name: made, literals: [a=2]}]}}

  target-namespace:
    before: {entry/other.yaml: {like: namespace, metadata: {name: CASE-b}}}
    after: {entry/unit.yaml: {spec: {targetNamespace: CASE-b}}}
  target-namespace-missing: {alone: true, after: {entry/unit.yaml: {spec: {targetNamespace: CASE-b}}}}
  target-namespace-renames-a-namespace:
    first: true
    before: {entry/unit.yaml: {spec: {targetNamespace: CASE-b}}, app/own.yaml: {like: namespace, metadata: {name: CASE-c}}}
  name-prefix: {after: {entry/unit.yaml: {spec: {namePrefix: pre-}}}}
  name-suffix: {after: {entry/unit.yaml: {spec: {nameSuffix: -post}}}}
  name-prefix-over-the-files-own:
    first: true
    before:
      app/kustomization.yaml: {like: kustomize, namePrefix: own-, resources: [note.yaml]}
      entry/unit.yaml: {spec: {namePrefix: pre-}}
  common-metadata:
    before: {app/web.yaml: {like: deployment}, app/note.yaml: {metadata: {labels: {team: own}}}}
    after: {entry/unit.yaml: {spec: {commonMetadata: {labels: {team: shop}, annotations: {note: all}}}}}
  common-metadata-removed:
    before: {entry/unit.yaml: {spec: {commonMetadata: {labels: {team: shop}}}}}
    after: {entry/unit.yaml: {spec: {commonMetadata: null}}}
  patch-merge:
    after: {entry/unit.yaml: {spec: {patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: CASE}, data: {word: two}}"}]}}}
  patch-json:
    after: {entry/unit.yaml: {spec: {patches: [{target: {kind: ConfigMap}, patch: "- {op: add, path: /data/more, value: two}"}]}}}
  patch-deletes:
    after: {entry/unit.yaml: {spec: {patches: [{target: {kind: PersistentVolumeClaim}, patch: "{$patch: delete, apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: any}}"}]}}}
  patch-matches-nothing:
    after: {entry/unit.yaml: {spec: {patches: [{target: {kind: Job}, patch: "- {op: remove, path: /spec}"}]}}}
  patch-without-its-object:
    after: {entry/unit.yaml: {spec: {patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"}]}}}
  images:
    before: {app/web.yaml: {like: deployment}}
    after: {entry/unit.yaml: {spec: {images: [{name: app, newName: mirror/app, newTag: "2"}]}}}
  components:
    before:
      extra/kustomization.yaml: {apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [login.yaml]}
      extra/login.yaml: {like: secret}
    after: {entry/unit.yaml: {spec: {components: [../extra]}}}
  component-missing: {after: {entry/unit.yaml: {spec: {components: [../extra]}}}}
  component-missing-ignored: {after: {entry/unit.yaml: {spec: {components: [../extra], ignoreMissingComponents: true}}}}

  substitute:
    before: {app/note.yaml: {data: {word: "${A}", other: "${B:=else}", kept: "$${A}", bare: $A, cut: "${A:1}", up: "${A^^}"}}}
    after: {entry/unit.yaml: {spec: {postBuild: {substitute: {A: given}}}}}
  substitute-undefined:
    first: true
    before: {app/note.yaml: {data: {word: "a${B}z"}}, entry/unit.yaml: {spec: {postBuild: {substitute: {A: given}}}}}
  substitute-without-variables:
    first: true
    before: {app/note.yaml: {data: {word: "${B:=else}"}}, entry/unit.yaml: {spec: {postBuild: {}}}}
  substitute-disabled:
    first: true
    before:
      app/note.yaml: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}}, data: {word: "${A}"}}
      entry/unit.yaml: {spec: {postBuild: {substitute: {A: given}}}}
  substitute-bad-name: {after: {entry/unit.yaml: {spec: {postBuild: {substitute: {my-name: given}}}}}}
  substitute-renames-a-claim:
    before: {app/claim.yaml: {metadata: {name: "data-${A}"}}, entry/unit.yaml: {spec: {postBuild: {substitute: {A: one}}}}}
    after: {entry/unit.yaml: {spec: {postBuild: {substitute: {A: two}}}}}
  substitute-from:
    before:
      entry/first.yaml: {like: note, metadata: {name: CASE-first, namespace: flux-system}, data: {A: first, B: first, C: first}}
      entry/second.yaml: {like: secret, metadata: {name: CASE-second, namespace: flux-system}, data: {B: c2Vjb25k}}
      app/note.yaml: {data: {word: "${A} ${B} ${C}"}}
      entry/unit.yaml:
        spec:
          postBuild:
            substitute: {C: inline}
            substituteFrom: [{kind: ConfigMap, name: CASE-first}, {kind: Secret, name: CASE-second}]
    after: {entry/first.yaml: {data: {A: edited}}}
  substitute-from-missing:
    after: {entry/unit.yaml: {spec: {postBuild: {substituteFrom: [{kind: ConfigMap, name: CASE-absent}]}}}}
  substitute-from-optional:
    before: {app/note.yaml: {data: {word: "${A:=else}"}}}
    after: {entry/unit.yaml: {spec: {postBuild: {substituteFrom: [{kind: ConfigMap, name: CASE-absent, optional: true}]}}}}

  force-off: {after: {app/claim.yaml: {spec: {storageClassName: fast}}}}
  force: {before: {entry/unit.yaml: {spec: {force: true}}}, after: {app/claim.yaml: {spec: {storageClassName: fast}}}}
  force-by-annotation:
    after: {app/claim.yaml: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/force: enabled}}, spec: {storageClassName: fast}}}
  force-a-job:
    before: {entry/unit.yaml: {spec: {force: true}}, app/job.yaml: {like: job}}
    after: {app/job.yaml: {spec: {template: {spec: {containers: [{name: main, image: "task:2"}]}}}}}
  force-what-is-invalid-anyway:
    before: {entry/unit.yaml: {spec: {force: true}}}
    after: {app/claim.yaml: {spec: {accessModes: [Sometimes]}}}
  ssa-if-not-present:
    after: {app/note.yaml: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}}, data: {word: two}}}
  ssa-ignore-a-new-object:
    after: {app/new.yaml: {like: note, metadata: {name: new, annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}}}}
  reconcile-disabled:
    after: {app/note.yaml: {metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}}, data: {word: two}}}

  depends-on:
    after:
      entry/later.yaml: {like: kustomization, metadata: {name: CASE-later}, spec: {path: ./CASE/later, dependsOn: [{name: CASE}]}}
      app/crd.yaml: {like: crd}
      later/queue.yaml: {like: queue}
  depends-on-nothing: {alone: true, after: {entry/unit.yaml: {spec: {dependsOn: [{name: CASE-absent}]}}}}
  depends-on-itself: {after: {entry/unit.yaml: {spec: {dependsOn: [{name: CASE}]}}}}
  depends-on-a-false-expression:
    after:
      entry/later.yaml:
        like: kustomization
        metadata: {name: CASE-later}
        spec: {path: ./CASE/later, dependsOn: [{name: CASE, readyExpr: "dep.metadata.name == 'other'"}]}
      later/note.yaml: {like: note, metadata: {name: later}}
  wait: {after: {entry/unit.yaml: {spec: {wait: true}}, app/web.yaml: {like: deployment}}}
  health-check-of-nothing:
    alone: true
    after: {entry/unit.yaml: {spec: {timeout: 30s, healthChecks: [{apiVersion: apps/v1, kind: Deployment, name: absent, namespace: CASE}]}}}
  health-check-expression-invalid:
    after: {entry/unit.yaml: {spec: {wait: true, healthCheckExprs: [{apiVersion: v1, kind: ConfigMap, current: "data.("}]}}}
  source-missing: {alone: true, after: {entry/unit.yaml: {spec: {sourceRef: {name: CASE-absent}}}}}
  kube-config-missing: {after: {entry/unit.yaml: {spec: {kubeConfig: {secretRef: {name: CASE-absent}}}}}}
  decryption-key-missing: {after: {entry/unit.yaml: {spec: {decryption: {provider: sops, secretRef: {name: CASE-absent}}}}}}
  prune-not-given: {alone: true, after: {entry/second.yaml: {like: kustomization, metadata: {name: CASE-b}, spec: {prune: null, path: ./CASE/b}}, b/b.yaml: {like: secret}}}
