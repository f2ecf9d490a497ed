# Whole repositories that ask which objects a controller gets from the files.
cases:
  argo-appset-broken-file:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: set
          namespace: argocd
        spec:
          generators:
          - git:
              repoURL: https://git.example.com/lab.git
              revision: HEAD
              files:
              - path: envs/*/app.json
          template:
            metadata:
              name: '{{path.basename}}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: apps
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true
      envs/a/app.json: "just words"
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-appset-directory-spelling:
    controllers: [argocd]
    entry: root.yaml
    after:
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: set
          namespace: argocd
        spec:
          generators:
          - git:
              repoURL: https://git.example.com/lab.git
              revision: HEAD
              directories:
              - path: ./envs/*/
          template:
            metadata:
              name: '{{path.basename}}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: '{{path}}'
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true
      envs/a/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      envs/b/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-appset-files-double-star:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: set
          namespace: argocd
        spec:
          generators:
          - git:
              repoURL: https://git.example.com/lab.git
              revision: HEAD
              files:
              - path: envs/**/app.json
          template:
            metadata:
              name: '{{name}}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: apps
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true
      envs/a/app.json: |
        {"name": "nested"}
      envs/app.json: |
        {"name": "topmost"}
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-appset-missingkey-default:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: set
          namespace: argocd
        spec:
          generators:
          - list:
              elements:
              - name: a
          template:
            metadata:
              name: '{{ .name }}-{{ .tier | default "main" }}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: apps
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true
          goTemplateOptions:
          - missingkey=error
          goTemplate: true
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-appset-nested-missing:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: set
          namespace: argocd
        spec:
          generators:
          - list:
              elements:
              - name: a
          template:
            metadata:
              name: '{{ .name }}-{{ .helm.release | default "main" }}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: apps
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true
          goTemplate: true
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-empty-helm-block:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      apps/kustomization.yaml: |
        resources: [all.yaml]
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: apps
            helm:
              valueFiles: []
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-include-double-star:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: topmost
          namespace: default
        data:
          a: '1'
      apps/sub/one.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: nested
          namespace: default
        data:
          a: '1'
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: apps
            directory:
              recurse: true
              include: '**/*.yaml'
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-utf16:
    controllers: [argocd]
    entry: root.yaml
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      apps/wide.yaml: {"base64": "//5hAHAAaQBWAGUAcgBzAGkAbwBuADoAIAB2ADEACgBrAGkAbgBkADoAIABDAG8AbgBmAGkAZwBNAGEAcAAKAG0AZQB0AGEAZABhAHQAYQA6AAoAIAAgAG4AYQBtAGUAOgAgAHcAaQBkAGUACgAgACAAbgBhAG0AZQBzAHAAYQBjAGUAOgAgAGQAZQBmAGEAdQBsAHQACgBkAGEAdABhADoACgAgACAAYQA6ACAAJwAxACcACgA="}
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: apps
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  chart-insists-on-api:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      argo/crds.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: crds
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: crds
          destination: {server: "https://kubernetes.default.svc", namespace: monitoring}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
      argo/proxy.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: proxy
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: charts/proxy
          destination: {server: "https://kubernetes.default.svc", namespace: proxy}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
      bootstrap/root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: argo
          destination: {server: "https://kubernetes.default.svc", namespace: argocd}
          syncPolicy:
            automated: {prune: true}
            syncOptions: []
      charts/proxy/Chart.yaml: |
        apiVersion: v2
        name: proxy
        version: 1.0.0
      charts/proxy/templates/deployment.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector:
            matchLabels:
              app: {{ .Release.Name }}
          template:
            metadata:
              labels:
                app: {{ .Release.Name }}
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      charts/proxy/templates/monitor.yaml: |
        {{- if .Values.monitor }}
        {{- if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "install the monitoring operator before this chart" }}{{ end }}
        apiVersion: monitoring.coreos.com/v1
        kind: ServiceMonitor
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector:
            matchLabels: {app: {{ .Release.Name }}}
          endpoints:
            - port: http
              interval: 45s
        {{- end }}
      charts/proxy/templates/service.yaml: |
        apiVersion: v1
        kind: Service
        metadata:
          name: {{ .Release.Name }}
          labels:
            app: {{ .Release.Name }}
        spec:
          selector:
            app: {{ .Release.Name }}
          ports:
            - {name: http, port: 80, targetPort: 8080}
      charts/proxy/values.yaml: |
        monitor: false
      crds/crd.yaml: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: servicemonitors.monitoring.coreos.com
        spec:
          group: monitoring.coreos.com
          scope: Namespaced
          names: {kind: ServiceMonitor, plural: servicemonitors}
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
    after:
      argo/proxy.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: proxy
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: charts/proxy
            helm:
              valuesObject: {monitor: true}
          destination: {server: "https://kubernetes.default.svc", namespace: proxy}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]

  dashboard-variable-eaten:
    controllers: [flux-2.8]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: graphs
      clusters/home/apps.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          postBuild:
            substituteFrom:
              - {kind: ConfigMap, name: settings}
      clusters/home/flux-system/gotk-sync.yaml: |
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 1m
          url: https://git.example.com/lab.git
          ref: {branch: main}
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 10m
          path: ./clusters/home
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      clusters/home/flux-system/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources:
          - gotk-sync.yaml
      clusters/home/settings.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
          namespace: flux-system
        data:
          DOMAIN: example.com
    after:
      apps/board.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: board
          namespace: graphs
        data:
          board.json: |
            {"title": "Disks", "panels": [{"datasource": {"uid": "${METRICS_SOURCE}"}}]}

  file-dependency-outside-chart:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/tools/wiki/Chart.yaml: |
        apiVersion: v2
        name: wiki
        version: 1.0.0
        dependencies:
          - {name: probe, version: 1.0.0, repository: "file://../../../shared/templates/probe"}
      apps/tools/wiki/templates/deployment.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector:
            matchLabels:
              app: {{ .Release.Name }}
          template:
            metadata:
              labels:
                app: {{ .Release.Name }}
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      apps/tools/wiki/values.yaml: |
        {}
      argo/wiki.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: wiki
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: apps/tools/wiki
          destination: {server: "https://kubernetes.default.svc", namespace: wiki}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
      bootstrap/root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: argo
          destination: {server: "https://kubernetes.default.svc", namespace: argocd}
          syncPolicy:
            automated: {prune: true}
            syncOptions: []
      shared/templates/probe/Chart.yaml: |
        apiVersion: v2
        name: probe
        version: 1.0.0
      shared/templates/probe/templates/config.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ .Release.Name }}-probe
        data:
          every: 30s
      shared/templates/probe/values.yaml: |
        {}
    after:
      shared/templates/probe/templates/config.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ .Release.Name }}-probe
        data:
          every: 45s

  flux-envsubst-mixed-pattern:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: ${HOST%.${DOMAIN}}
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
          postBuild:
            substitute:
              HOST: a.b.c
              DOMAIN: b.c

  flux-envsubst-replace-no-slash:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: ${HOST//.}
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
          postBuild:
            substitute:
              HOST: a.b.c

  flux-ignored-file-listed:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      apps/kustomization.yaml: |
        resources: [all.yaml, ../shared/extra.yaml]
      cluster/all.yaml: |
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 1m
          url: https://git.example.com/lab.git
          ref:
            branch: main
          ignore: '/*

            !/cluster

            !/apps

            '
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
      cluster/flux-system.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 10m
          path: ./cluster
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
      shared/extra.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: extra
          namespace: default
        data:
          a: '1'

  flux-ignored-png:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/kustomization.yaml: |
        namespace: default
        configMapGenerator:
        - {name: logo, files: [logo.png]}
      apps/logo.png: |
        not really a picture
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  flux-images-merge:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: default
        spec:
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
              - name: main
                image: registry.example.com/web:1
      apps/kustomization.yaml: |
        resources: [all.yaml]
        images:
        - {name: registry.example.com/web, newName: mirror.example.com/web}
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
          images:
          - name: registry.example.com/web
            newTag: '2'

  flux-kustomization-number-tag:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: default
        spec:
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
              - name: main
                image: registry.example.com/web:1
      apps/kustomization.yaml: |
        resources: [all.yaml]
        images:
        - {name: registry.example.com/web, newTag: 12345}
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  flux-kustomization-unknown-key:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      apps/kustomization.yaml: |
        name: apps
        resources: [all.yaml]
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  flux-symlink:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      apps/extra.yaml: {link: ../shared/extra.yaml}
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
      shared/extra.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: extra
          namespace: default
        data:
          a: '1'

  flux27-helm-315:
    controllers: [flux-2.7]
    entry: cluster
    after:
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: note}
        data:
          a: {{ toYamlPretty (list "pretty-item") | quote }}
      cluster/all.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: shop
          namespace: default
        spec:
          interval: 10m
          chart:
            spec:
              chart: ./chart
              sourceRef:
                kind: GitRepository
                name: flux-system
                namespace: flux-system

  helmignore-reaches-subchart:
    controllers: [argocd]
    entry: root.yaml
    after:
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: chart
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      chart/.helmignore: |
        scripts/
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
        dependencies: [{name: db, version: 1.0.0, repository: "https://charts.example.com"}]
      chart/charts/db-1.0.0.tgz: {"base64": "H4sIAO5HNGsC/+3Vu26DMBQGYGY/xVEewNiAqMQaKZ26dj/EbrHKrdiJFCW8e0ibqhJLp9Db/y3HPh48WP+xKeN1xUOQB27q6DbUJM+ytzqZV6Wyu8/1pa9VkquIVLSAnQ88TNdH/xP37tEO3nVtQftEtNzYgkwp9h9NLZVUIoK/yZRxsE1fc7A+5ttMga/yr/N0ln+dpRnyv3j+tXhxrSlo3bVP7vmBe9HYwIYDF3R8Hw2udWEU19ZlI301rY4kN662Xt7bQCu/HVwffHw9X9GJXnddsDSONGKW/LD8z17rG/5/nczzn2qN/C/BbquOBsvmgCwAAAAAAAAAAAAAAAAAAPxmZ1ZITa0AKAAA"}
      root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: argo
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  kustomize-empty-nested:
    controllers: [flux-2.7]
    entry: cluster
    after:
      apps/db/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
      apps/db/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources:
        # - all.yaml
      apps/kustomization.yaml: |
        resources: [db]
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  optional-values-files:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          goTemplateOptions: [missingkey=error]
          generators:
            - list:
                elements:
                  - {name: billing, tier: gold}
                  - {name: search, tier: plain}
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              sources:
                - repoURL: https://git.example.com/lab.git
                  targetRevision: main
                  path: charts/web
                  helm:
                    ignoreMissingValueFiles: true
                    valueFiles:
                      - $config/values/all.yaml
                      - $config/values/tiers/{{ .tier }}.yaml
                      - $config/values/apps/{{ .name }}.yaml
                - {repoURL: "https://git.example.com/lab.git", targetRevision: main, ref: config}
              destination: {name: in-cluster, namespace: "{{ .name }}"}
              syncPolicy:
                automated: {prune: true}
                syncOptions: [CreateNamespace=true]
      bootstrap/root.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: root
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: argo
          destination: {server: "https://kubernetes.default.svc", namespace: argocd}
          syncPolicy:
            automated: {prune: true}
            syncOptions: []
      charts/web/Chart.yaml: |
        apiVersion: v2
        name: web
        version: 1.0.0
      charts/web/templates/deployment.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector:
            matchLabels:
              app: {{ .Release.Name }}
          template:
            metadata:
              labels:
                app: {{ .Release.Name }}
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:{{ .Values.tag }}
      charts/web/values.yaml: |
        tag: "1.0"
      values/all.yaml: |
        tag: "1.1"
    after:
      values/tiers/gold.yaml: |
        tag: "2.0"

  schema-validation-off:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: dns
      apps/release.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: resolver
          namespace: dns
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/web
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      charts/web/Chart.yaml: |
        apiVersion: v2
        name: web
        version: 1.0.0
      charts/web/templates/deployment.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: {{ .Release.Name }}
        spec:
          selector:
            matchLabels:
              app: {{ .Release.Name }}
          template:
            metadata:
              labels:
                app: {{ .Release.Name }}
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:{{ .Values.tag }}
      charts/web/values.schema.json: "{\"type\": \"object\", \"properties\": {\"tag\": {\"type\": \"string\", \"enum\": [\"1.0\"]}}}"
      charts/web/values.yaml: |
        tag: "1.0"
      clusters/home/apps.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      clusters/home/flux-system/gotk-sync.yaml: |
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 1m
          url: https://git.example.com/lab.git
          ref: {branch: main}
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 10m
          path: ./clusters/home
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      clusters/home/flux-system/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources:
          - gotk-sync.yaml
    after:
      apps/release.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: resolver
          namespace: dns
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/web
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
          install: {disableSchemaValidation: true}
          upgrade: {disableSchemaValidation: true}
          values:
            tag: "2.0"

  sops-config-among-manifests:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: shop
          namespace: shop
        spec:
          selector:
            matchLabels:
              app: shop
          template:
            metadata:
              labels:
                app: shop
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      clusters/home/apps.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: apps
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      clusters/home/flux-system/gotk-sync.yaml: |
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: GitRepository
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 1m
          url: https://git.example.com/lab.git
          ref: {branch: main}
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: flux-system
          namespace: flux-system
        spec:
          interval: 10m
          path: ./clusters/home
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      clusters/home/flux-system/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources:
          - gotk-sync.yaml
    after:
      apps/.sops.yaml: |
        creation_rules:
          - path_regex: .*\.secret\.yaml
            encrypted_regex: ^(data|stringData)$
      apps/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: shop
          namespace: shop
        spec:
          selector:
            matchLabels:
              app: shop
          template:
            metadata:
              labels:
                app: shop
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:2.0
