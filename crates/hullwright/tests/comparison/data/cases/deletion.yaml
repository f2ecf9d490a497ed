# Whole repositories that ask what a controller deletes.
cases:
  applicationset-element-removed:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/ledger/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ledger
        spec:
          selector:
            matchLabels:
              app: ledger
          template:
            metadata:
              labels:
                app: ledger
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
              volumes:
                - name: data
                  persistentVolumeClaim: {claimName: ledger}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: ledger
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      apps/mailer/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: mailer
        spec:
          selector:
            matchLabels:
              app: mailer
          template:
            metadata:
              labels:
                app: mailer
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          generators:
            - list:
                elements:
                  - name: ledger
                  - name: mailer
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "apps/{{ .name }}"}
              destination: {name: in-cluster, namespace: records}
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
    after:
      apps/ledger/all.yaml: null
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          generators:
            - list:
                elements:
                  - name: mailer
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "apps/{{ .name }}"}
              destination: {name: in-cluster, namespace: records}
              syncPolicy:
                automated: {prune: true}
                syncOptions: [CreateNamespace=true]

  applicationset-element-removed-twin:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/ledger/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ledger
        spec:
          selector:
            matchLabels:
              app: ledger
          template:
            metadata:
              labels:
                app: ledger
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
              volumes:
                - name: data
                  persistentVolumeClaim: {claimName: ledger}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: ledger
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      apps/mailer/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: mailer
        spec:
          selector:
            matchLabels:
              app: mailer
          template:
            metadata:
              labels:
                app: mailer
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          syncPolicy: {preserveResourcesOnDeletion: true}
          generators:
            - list:
                elements:
                  - name: ledger
                  - name: mailer
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "apps/{{ .name }}"}
              destination: {name: in-cluster, namespace: records}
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
    after:
      apps/ledger/all.yaml: null
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          syncPolicy: {preserveResourcesOnDeletion: true}
          generators:
            - list:
                elements:
                  - name: mailer
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "apps/{{ .name }}"}
              destination: {name: in-cluster, namespace: records}
              syncPolicy:
                automated: {prune: true}
                syncOptions: [CreateNamespace=true]

  applicationset-folder-renamed:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/ledger/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ledger
        spec:
          selector:
            matchLabels:
              app: ledger
          template:
            metadata:
              labels:
                app: ledger
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
              volumes:
                - name: data
                  persistentVolumeClaim: {claimName: ledger}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: ledger
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      argo/apps.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: ApplicationSet
        metadata:
          name: apps
          namespace: argocd
        spec:
          goTemplate: true
          generators:
            - git:
                repoURL: https://git.example.com/lab.git
                revision: main
                directories: [{path: apps/*}]
          template:
            metadata:
              name: "{{ .path.basename }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "{{ .path.path }}"}
              destination: {name: in-cluster, namespace: records}
              syncPolicy:
                automated: {prune: false}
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
    after:
      apps/accounts/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ledger
        spec:
          selector:
            matchLabels:
              app: ledger
          template:
            metadata:
              labels:
                app: ledger
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
              volumes:
                - name: data
                  persistentVolumeClaim: {claimName: ledger}
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: ledger
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      apps/ledger/all.yaml: null

  argo-allow-empty:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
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
    after:
      apps/all.yaml: |
        # nothing

  argo-app-deleted-kept:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
          annotations:
            argocd.argoproj.io/sync-options: Delete=false
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: kept
          namespace: default
          annotations:
            helm.sh/resource-policy: keep
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
        ---
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: widgets.example.com
        spec:
          group: example.com
          scope: Namespaced
          names:
            kind: Widget
            plural: widgets
          versions:
          - name: v1
            served: true
            storage: true
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec:
                    type: object
                    properties:
                      size:
                        type: string
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
          finalizers:
          - resources-finalizer.argocd.argoproj.io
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
        ---
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: other
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: other
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      other/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: other
          namespace: default
        data:
          a: '1'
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
    after:
      apps/all.yaml: null
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: other
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: other
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-app-deleted-prune-false:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
          annotations:
            argocd.argoproj.io/sync-options: Prune=false
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
          finalizers:
          - resources-finalizer.argocd.argoproj.io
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
        ---
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: other
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: other
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true
      other/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: other
          namespace: default
        data:
          a: '1'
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
    after:
      apps/all.yaml: null
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: other
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: HEAD
            path: other
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-app-renamed:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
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
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
          finalizers:
          - resources-finalizer.argocd.argoproj.io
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
    after:
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: store
          namespace: argocd
          finalizers:
          - resources-finalizer.argocd.argoproj.io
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

  argo-appset-finalizer:
    controllers: [argocd]
    entry: root.yaml
    before:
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
              - name: b
          template:
            metadata:
              name: '{{name}}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: envs/{{name}}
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
    after:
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
              name: '{{name}}'
            spec:
              project: default
              source:
                repoURL: https://git.example.com/lab.git
                targetRevision: HEAD
                path: envs/{{name}}
              destination:
                server: https://kubernetes.default.svc
                namespace: default
              syncPolicy:
                automated:
                  prune: true

  argo-appset-parent-no-prune:
    controllers: [argocd]
    entry: root.yaml
    before:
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
              - path: envs/*
          template:
            metadata:
              name: '{{path.basename}}'
              finalizers:
              - resources-finalizer.argocd.argoproj.io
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
            automated: {}
    after:
      envs/b/all.yaml: null

  argo-crd-pruned:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
        ---
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: widgets.example.com
        spec:
          group: example.com
          scope: Namespaced
          names:
            kind: Widget
            plural: widgets
          versions:
          - name: v1
            served: true
            storage: true
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec:
                    type: object
                    properties:
                      size:
                        type: string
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
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'

  argo-empty-directory-block-prunes:
    controllers: [argocd]
    entry: root.yaml
    before:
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
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      chart/templates/b.yaml: |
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
            directory:
              recurse: false
          destination:
            server: https://kubernetes.default.svc
            namespace: default
          syncPolicy:
            automated:
              prune: true

  argo-force-replace-claim:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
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
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
          annotations:
            argocd.argoproj.io/sync-options: Force=true,Replace=true
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: fast
          resources:
            requests:
              storage: 2Gi

  flux-chart-version-not-bumped:
    controllers: [flux-2.8]
    entry: cluster
    before:
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
      chart/templates/b.yaml: |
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
    after:
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '2'
      chart/templates/b.yaml: null

  flux-force-any-invalid:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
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
          force: true
    after:
      apps/all.yaml: |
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
              storage: 1Gi

  flux-force-recreates-claim:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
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
          force: true
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: fast
          resources:
            requests:
              storage: 2Gi

  flux-kustomization-renamed:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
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
    after:
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: shop
          namespace: flux-system
        spec:
          interval: 10m
          path: ./apps
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  flux-ssa-ignore-prune:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: default
          annotations:
            kustomize.toolkit.fluxcd.io/ssa: Ignore
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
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
    after:
      apps/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'

  flux-suspended-removed:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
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
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/templates/c.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: cache
          namespace: default
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi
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
          suspend: true
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: other
          namespace: flux-system
        spec:
          interval: 10m
          path: ./other
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system
        ---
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
          suspend: true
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
      other/all.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: other
          namespace: default
        data:
          a: '1'
    after:
      apps/all.yaml: null
      chart/Chart.yaml: null
      chart/templates/c.yaml: null
      cluster/all.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: other
          namespace: flux-system
        spec:
          interval: 10m
          path: ./other
          prune: true
          sourceRef:
            kind: GitRepository
            name: flux-system

  force-recreates-claim:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/claim.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: library
          namespace: photos
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: photos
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
          force: true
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
      apps/claim.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: library
          namespace: photos
        spec:
          accessModes: [ReadWriteMany]
          resources:
            requests: {storage: 2Gi}

  list-to-git-generator:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/ledger/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ledger
        spec:
          selector:
            matchLabels:
              app: ledger
          template:
            metadata:
              labels:
                app: ledger
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: ledger
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      apps/mailer/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: mailer
        spec:
          selector:
            matchLabels:
              app: mailer
          template:
            metadata:
              labels:
                app: mailer
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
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
                elements: [{name: ledger}, {name: mailer}]
          template:
            metadata:
              name: "{{ .name }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "apps/{{ .name }}"}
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
    after:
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
            - git:
                repoURL: https://git.example.com/lab.git
                revision: main
                directories: [{path: apps/*}]
          template:
            metadata:
              name: "{{ .path.basename }}"
            spec:
              project: default
              source: {repoURL: "https://git.example.com/lab.git", targetRevision: main, path: "{{ .path.path }}"}
              destination: {name: in-cluster, namespace: "{{ .path.basename }}"}
              syncPolicy:
                automated: {prune: true}
                syncOptions: [CreateNamespace=true]

  statefulset-takes-its-claims:
    controllers: [flux-2.7]
    entry: cluster
    before:
      base/o.yaml: |
        ---
        apiVersion: v1
        kind: Namespace
        metadata: {name: d}
        ---
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: lazy}
        provisioner: kubernetes.io/no-provisioner
        volumeBindingMode: WaitForFirstConsumer
        ---
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: lazy2}
        provisioner: kubernetes.io/no-provisioner
        volumeBindingMode: WaitForFirstConsumer
        ---
        apiVersion: v1
        kind: PersistentVolume
        metadata: {name: v-db-0}
        spec: {storageClassName: lazy, capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /srv/v-db-0, type: DirectoryOrCreate}, claimRef: {namespace: d, name: v-db-0}}
      cluster/all.yaml: "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata:\n  name: members\n  namespace: flux-system\nspec:\n  interval: 1m\n  url: https://git.example.com/lab.git\n  ref: {branch: main}\n---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: base, namespace: flux-system}\nspec:\n  interval: 10m\n  sourceRef: {kind: GitRepository, name: members}\n  path: ./base\n  prune: true\n  \n---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: force, namespace: flux-system}\nspec:\n  interval: 10m\n  sourceRef: {kind: GitRepository, name: members}\n  path: ./force\n  prune: true\n  dependsOn: [{name: base}]\n  force: true\n---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: sts, namespace: flux-system}\nspec:\n  interval: 10m\n  sourceRef: {kind: GitRepository, name: members}\n  path: ./sts\n  prune: true\n  dependsOn: [{name: base}]\n  \n"
      force/o.yaml: |
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: d
          annotations: {}
          labels: {}
        spec: {storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
      sts/o.yaml: |
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: other, namespace: d}
        ---
        apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: db, namespace: d, annotations: {}}
        spec:
          replicas: 1
          serviceName: a
          persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
          selector: {matchLabels: {a: db}}
          template:
            metadata: {labels: {a: db}}
            spec:
              terminationGracePeriodSeconds: 0
              containers: [{name: c, image: "hullwright.invalid/busybox:1", command: [sleep, "99999"], volumeMounts: [{name: v, mountPath: /v}]}]
          volumeClaimTemplates: [{metadata: {name: v}, spec: {storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]
    after:
      force/o.yaml: |
        ---
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: data
          namespace: d
          annotations: {}
          labels: {}
        spec: {storageClassName: lazy2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
      sts/o.yaml: |
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: other, namespace: d}
