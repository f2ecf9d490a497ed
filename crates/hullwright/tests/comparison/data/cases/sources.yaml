# Flux's sources. The charts below `published` are in a Helm repository and a registry.
controllers: [flux-2.8]
base:
  entry/namespace.yaml: {like: namespace}
  app/note.yaml: {like: note}
  app/claim.yaml: {like: claim}
  published/CASE-1/Chart.yaml: {like: chart, name: CASE, version: 1.0.0}
  published/CASE-1/templates/note.yaml: {like: note, data: {word: "{{ .Chart.Version }}"}}
  published/CASE-1/templates/claim.yaml: {like: claim}
  published/CASE-1/plain/login.yaml: {like: secret}
  published/CASE-2/Chart.yaml: {like: chart, name: CASE, version: 1.1.0}
  published/CASE-2/templates/note.yaml: {like: note, data: {word: "{{ .Chart.Version }}"}}
  published/CASE-3/Chart.yaml: {like: chart, name: CASE, version: 2.0.0-rc.1}
  published/CASE-3/templates/note.yaml: {like: note, data: {word: "{{ .Chart.Version }}"}}
cases:
  git-ignore:
    before: &git
      entry/source.yaml: {like: git}
      entry/unit.yaml: {like: kustomization, spec: {sourceRef: {name: CASE}}}
    after: {entry/source.yaml: {spec: {ignore: "claim.yaml\n"}}}
  # Any such file switches the default exclusions off for the whole repository.
  git-sourceignore: {alone: true, before: *git, after: {app/.sourceignore: "claim.yaml\n"}}
  git-default-exclusions: {before: *git, after: {app/.github/hidden.yaml: {like: secret}, app/.travis.yml: "language: go\n"}}
  git-sparse-checkout: {before: *git, after: {entry/source.yaml: {spec: {sparseCheckout: [CASE/app]}}}}
  git-sparse-checkout-without-the-path: {before: *git, after: {entry/source.yaml: {spec: {sparseCheckout: [cluster]}}}}
  git-include:
    before: *git
    after:
      parts/login.yaml: {like: secret}
      entry/source.yaml: {spec: {include: [{repository: {name: flux-system}, fromPath: CASE/parts, toPath: CASE/app/parts}]}}
  git-branch-missing: {before: *git, after: {entry/source.yaml: {spec: {ref: {branch: absent}}}}}
  git-secret-missing: {before: *git, after: {entry/source.yaml: {spec: {secretRef: {name: CASE-absent}}}}}
  git-suspended:
    first: true
    before: {entry/source.yaml: {like: git, spec: {suspend: true}}, entry/unit.yaml: {like: kustomization, spec: {sourceRef: {name: CASE}}}}
  git-removed: {alone: true, before: *git, after: {entry/source.yaml: null}}

  helm-version:
    before: &helm
      entry/source.yaml: {like: charts}
      entry/unit.yaml: &release
        like: release
        spec: {chart: {spec: {chart: CASE, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts, namespace: null}}}}
    after: {entry/unit.yaml: {spec: {chart: {spec: {version: 1.1.0}}}}}
  helm-version-range: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {version: ">=1.0.0"}}}}}}
  helm-version-range-with-prereleases: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {version: ">=1.0.0-0"}}}}}}
  helm-version-partial: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {version: "1.0"}}}}}}
  helm-version-not-given: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {version: null}}}}}}
  helm-version-missing: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {version: 3.0.0}}}}}}
  helm-repository-in-another-namespace: {before: *helm, after: {entry/unit.yaml: {spec: {chart: {spec: {sourceRef: {namespace: default}}}}}}}
  helm-repository-of-type-oci:
    before:
      entry/source.yaml: {like: charts, spec: {type: oci, url: "oci://registry.example.com/charts", insecure: true}}
      entry/unit.yaml: *release
    after: {entry/unit.yaml: {spec: {chart: {spec: {version: 1.x}}}}}
  helm-chart:
    before:
      entry/source.yaml: {like: charts}
      entry/chart.yaml:
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: HelmChart
        metadata: {name: shop, namespace: CASE}
        spec: {interval: 1h, chart: CASE, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}
      entry/unit.yaml: {like: release, spec: {chart: null, chartRef: {kind: HelmChart, name: shop}}}
    after: {entry/chart.yaml: {spec: {version: 1.1.0}}}

  oci-tag:
    before: &oci
      entry/source.yaml:
        like: oci
        spec: {ref: {tag: 1.0.0}, layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}}
      entry/unit.yaml: {like: release, spec: {chart: null, chartRef: {kind: OCIRepository, name: CASE, namespace: flux-system}}}
      published/CASE-1/templates/note.yaml: {data: {word: '{{ regexFind `[^+]*` .Chart.Version }}'}}
      published/CASE-2/templates/note.yaml: {data: {word: '{{ regexFind `[^+]*` .Chart.Version }}'}}
      published/CASE-3/templates/note.yaml: {data: {word: '{{ regexFind `[^+]*` .Chart.Version }}'}}
    after: {entry/source.yaml: {spec: {ref: {tag: 1.1.0}}}}
  oci-semver-over-tag: {before: *oci, after: {entry/source.yaml: {spec: {ref: {semver: 1.x}}}}}
  oci-semver-filter: {before: *oci, after: {entry/source.yaml: {spec: {ref: {semver: ">=1.0.0-0", semverFilter: "^1\\."}}}}}
  oci-tag-missing: {before: *oci, after: {entry/source.yaml: {spec: {ref: {tag: 3.0.0}}}}}
  oci-without-a-ref: {before: *oci, after: {entry/source.yaml: {spec: {ref: null}}}}
  oci-layer-missing: {before: *oci, after: {entry/source.yaml: {spec: {layerSelector: {mediaType: application/other}}}}}
  oci-manifests:
    first: true
    before:
      entry/source.yaml: {like: oci, spec: {ref: {tag: 1.0.0}}}
      entry/unit.yaml: {like: kustomization, spec: {path: ./CASE/plain, sourceRef: {kind: OCIRepository, name: CASE}}}
