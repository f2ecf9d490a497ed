# Whole repositories that ask what a controller accepts or refuses.
cases:
  application-field-typo:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/till.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: till
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: till
          destination:
            server: https://kubernetes.default.svc
            namespace: shop
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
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
            targetRevision: main
            path: apps
          destination:
            server: https://kubernetes.default.svc
            namespace: argocd
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
      till/settings.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
        data:
          level: "1"
    after:
      apps/till.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: till
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: till
          destination:
            server: https://kubernetes.default.svc
            namespace: shop
          syncPolicy:
            automatic: {prune: true}
            syncOptions: [CreateNamespace=true]

  argo-file-without-metadata:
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
      apps/claim.yaml: |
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
      apps/claim.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metdata:
          name: data
          namespace: default
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: slow
          resources:
            requests:
              storage: 2Gi

  argo-force-on-application:
    controllers: [argocd]
    entry: root.yaml
    before:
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
            syncOptions:
            - Force=true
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
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: default
        spec:
          selector:
            matchLabels:
              app: new
          template:
            metadata:
              labels:
                app: new
            spec:
              containers:
              - name: main
                image: registry.example.com/web:1

  argo-managed-namespace-labels:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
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
            namespace: shop
          syncPolicy:
            automated:
              prune: true
            syncOptions:
            - CreateNamespace=true
            managedNamespaceMetadata:
              labels:
                pod-security.kubernetes.io/enforce: baseline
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
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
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
                securityContext:
                  privileged: true

  argo-no-namespace:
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
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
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

  argo-presync-needs-later-object:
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
        ---
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: migrate
          namespace: default
          annotations:
            argocd.argoproj.io/hook: PreSync
        spec:
          template:
            spec:
              serviceAccountName: migrate
              restartPolicy: Never
              containers:
              - name: m
                image: registry.example.com/m:1
        ---
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: migrate
          namespace: default

  argo-project-forbids:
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
      argo/all.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata:
          name: team
          namespace: argocd
        spec:
          sourceRepos:
          - '*'
          destinations:
          - server: '*'
            namespace: default
        ---
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: shop
          namespace: argocd
        spec:
          project: team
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
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: far
          namespace: kube-system
        data:
          a: '1'
        ---
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: reader
        rules: []

  argo-prunes-first:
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
        apiVersion: v1
        kind: Service
        metadata:
          name: web
          namespace: default
        spec:
          type: NodePort
          selector:
            app: web
          ports:
          - port: 80
            nodePort: 30080
        ---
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
                  image: registry.example.com/app:1.0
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
        ---
        apiVersion: v1
        kind: Service
        metadata:
          name: front
          namespace: default
        spec:
          type: NodePort
          selector:
            app: web
          ports:
          - port: 80
            nodePort: 30080
        ---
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
                  image: registry.example.com/app:1.0

  argo-recurse-kustomization:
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
      apps/sub/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources: [one.yaml]
      apps/sub/one.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: one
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

  argo-respect-ignore-differences:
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
            syncOptions:
            - RespectIgnoreDifferences=true
          ignoreDifferences:
          - kind: PersistentVolumeClaim
            jsonPointers:
            - /spec/storageClassName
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
        spec:
          accessModes:
          - ReadWriteOnce
          storageClassName: fast
          resources:
            requests:
              storage: 2Gi

  argo-roleref:
    controllers: [argocd]
    entry: root.yaml
    before:
      apps/all.yaml: |
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: team
          namespace: default
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: view
        subjects:
        - kind: ServiceAccount
          name: default
          namespace: default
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
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: team
          namespace: default
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: edit
        subjects:
        - kind: ServiceAccount
          name: default
          namespace: default

  argo-switch-to-server-side:
    controllers: [argocd]
    entry: root.yaml
    before:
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
                env:
                - name: A
                  value: '1'
                - name: B
                  value: '1'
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
                env:
                - name: A
                  value: '1'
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
            syncOptions:
            - ServerSideApply=true

  argo-unknown-field:
    controllers: [argocd]
    entry: root.yaml
    before:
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
                limits:
                  memory: 1Gi

  crds-folder-not-upgraded:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      charts/web/Chart.yaml: |
        apiVersion: v2
        name: web
        version: 1.0.0
      charts/web/crds/crd.yaml: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: rules.jobs.example.com
        spec:
          group: jobs.example.com
          scope: Namespaced
          names: {kind: Rule, plural: rules}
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
                        when: {type: string}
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
      clusters/home/apps.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: operator
          namespace: flux-system
        spec:
          interval: 10m
          path: ./operator
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          wait: true
        ---
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: rules
          namespace: flux-system
        spec:
          interval: 10m
          path: ./rules
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          dependsOn: [{name: operator}]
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
      operator/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: rules
        ---
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: engine
          namespace: rules
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/web
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      rules/rule.yaml: |
        apiVersion: jobs.example.com/v1
        kind: Rule
        metadata:
          name: lights
          namespace: rules
        spec:
          when: dusk
    after:
      charts/web/Chart.yaml: |
        apiVersion: v2
        name: web
        version: 1.1.0
      charts/web/crds/crd.yaml: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: rules.jobs.example.com
        spec:
          group: jobs.example.com
          scope: Namespaced
          names: {kind: Rule, plural: rules}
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
                        when: {type: string}
                        until: {type: string}
      rules/rule.yaml: |
        apiVersion: jobs.example.com/v1
        kind: Rule
        metadata:
          name: lights
          namespace: rules
        spec:
          when: dusk
          until: dawn

  encrypted-without-decryption:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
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
      apps/settings.yaml: |
        apiVersion: v1
        kind: Secret
        metadata:
          name: settings
          namespace: shop
        data:
          token: ENC[AES256_GCM,data:Ha+iy/dRKAKSUZQVa078olmAN8DMHXzo,iv:IJdHvfe54p4swf1luVPazr88Q3/IpzfgS7QuYlS0fJM=,tag:5zkh6WcrnjmzCWar6tGjGg==,type:str]
        sops:
          age:
            - recipient: age1exampleexampleexampleexampleexampleexampleexampleexample00
              enc: not a real key
          lastmodified: "2026-01-01T00:00:00Z"
          mac: ENC[AES256_GCM,data:YcoJmF9mOoLxL/DYHB355g3v0/pXPkvI,iv:qVEcWjvH39CvhCyM+CeEhRhLC+SfYdwG2kypG7XavP0=,tag:br6aMw4wSDX/3SAb7P6bfA==,type:str]
          encrypted_regex: ^(data|stringData)$
          version: 3.9.0

  explicit-null-in-nullable:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: backup
      apps/nightly.yaml: |
        apiVersion: backup.example.com/v1
        kind: Schedule
        metadata:
          name: nightly
          namespace: backup
        spec:
          cron: 0 3 * * *
          wholeCluster: true
      clusters/home/apps.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: crds
          namespace: flux-system
        spec:
          interval: 10m
          path: ./crds
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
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
          sourceRef: {kind: GitRepository, name: flux-system}
          dependsOn: [{name: crds}]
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
      crds/crd.yaml: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: schedules.backup.example.com
        spec:
          group: backup.example.com
          scope: Namespaced
          names: {kind: Schedule, plural: schedules}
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
                        cron: {type: string}
                        wholeCluster: {type: boolean, nullable: true}
    after:
      apps/nightly.yaml: |
        apiVersion: backup.example.com/v1
        kind: Schedule
        metadata:
          name: nightly
          namespace: backup
        spec:
          cron: 0 3 * * *
          wholeCluster: null

  flux-chart-repeated-key:
    controllers: [flux-2.8]
    entry: cluster
    before:
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/templates/_labels.tpl: |
        {{- define "shop.labels" -}}
        app: shop
        {{- end }}
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          namespace: default
        data:
          a: '1'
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
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.1
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: note
          labels:
            {{- include "shop.labels" . | nindent 4 }}
            app: again
        data: {a: "1"}

  flux-crd-cabundle-placeholder:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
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
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: hook
          namespace: default
        spec:
          selector:
            matchLabels:
              app: hook
          template:
            metadata:
              labels:
                app: hook
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
        ---
        apiVersion: v1
        kind: Service
        metadata:
          name: hook
          namespace: default
        spec:
          selector:
            app: hook
          ports:
            - {name: https, port: 443, targetPort: 8443}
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
          conversion:
            strategy: Webhook
            webhook:
              conversionReviewVersions:
              - v1
              clientConfig:
                caBundle: Cg==
                service:
                  name: hook
                  namespace: default
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: hook
          namespace: default
        spec:
          selector:
            matchLabels:
              app: hook
          template:
            metadata:
              labels:
                app: hook
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
        ---
        apiVersion: v1
        kind: Service
        metadata:
          name: hook
          namespace: default
        spec:
          selector:
            app: hook
          ports:
            - {name: https, port: 443, targetPort: 8443}

  flux-crd-deadlock:
    controllers: [flux-2.8]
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
        ---
        apiVersion: example.com/v1
        kind: Widget
        metadata:
          name: one
          namespace: default
        spec:
          size: s
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/crds/w.yaml: |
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
      chart/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: shop
          namespace: default
        data:
          a: '1'

  flux-crds-create-updates:
    controllers: [flux-2.8]
    entry: cluster
    before:
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      chart/crds/w.yaml: |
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
      chart/templates/a.yaml: |
        apiVersion: example.com/v1
        kind: Widget
        metadata:
          name: one
          namespace: default
        spec:
          size: s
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
      chart/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.1.0
      chart/crds/w.yaml: |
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
                      colour:
                        type: string
      chart/templates/a.yaml: |
        apiVersion: example.com/v1
        kind: Widget
        metadata:
          name: one
          namespace: default
        spec:
          size: s
          colour: red

  flux-no-namespace:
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
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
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

  flux-oci-without-type:
    controllers: [flux-2.8]
    entry: cluster
    after:
      cluster/all.yaml: |
        apiVersion: source.toolkit.fluxcd.io/v1
        kind: HelmRepository
        metadata:
          name: charts
          namespace: default
        spec:
          interval: 1h
          url: oci://registry.example.com/charts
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
              chart: shop
              version: 1.0.0
              sourceRef:
                kind: HelmRepository
                name: charts
      published/a/Chart.yaml: |
        apiVersion: v2
        name: shop
        version: 1.0.0
      published/a/templates/a.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: note}
        data: {version: "{{ .Chart.Version }}"}

  flux-stringdata:
    controllers: [flux-2.7]
    entry: cluster
    before:
      apps/all.yaml: |
        apiVersion: v1
        kind: Secret
        metadata:
          name: login
          namespace: default
        stringData:
          a: '1'
          b: '2'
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
        kind: Secret
        metadata:
          name: login
          namespace: default
        stringData:
          a: '1'

  flux-unknown-field:
    controllers: [flux-2.7]
    entry: cluster
    before:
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
                limits:
                  memory: 1Gi

  flux-upgrade-27-to-28:
    controllers: [flux-2.8]
    upgradedFrom: flux-2.7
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
      cluster/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: flux-system
          labels:
            app.kubernetes.io/part-of: flux
            app.kubernetes.io/version: v2.7.5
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
    after:
      cluster/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: flux-system
          labels:
            app.kubernetes.io/part-of: flux
            app.kubernetes.io/version: v2.8.0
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

  helm-force-replaces-bound-claim:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
      apps/release.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: shop
          namespace: shop
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/store
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      charts/store/Chart.yaml: |
        apiVersion: v2
        name: store
        version: 1.0.0
      charts/store/templates/claim.yaml: |
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata:
          name: {{ .Release.Name }}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 2Gi}
      charts/store/templates/deployment.yaml: |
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
      charts/store/values.yaml: |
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
          name: shop
          namespace: shop
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/store
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
          upgrade: {force: true}
          values:
            tag: "2.0"

  presync-hook-needs-later-account:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/dns/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: dns
        spec:
          selector:
            matchLabels:
              app: dns
          template:
            metadata:
              labels:
                app: dns
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      argo/dns.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: dns
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: apps/dns
          destination: {server: "https://kubernetes.default.svc", namespace: dns}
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
      charts/volumes/Chart.yaml: |
        apiVersion: v2
        name: volumes
        version: 1.0.0
      charts/volumes/templates/account.yaml: |
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: volumes
      charts/volumes/templates/deployment.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: volumes
        spec:
          selector:
            matchLabels:
              app: volumes
          template:
            metadata:
              labels:
                app: volumes
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
              serviceAccountName: volumes
      charts/volumes/templates/job.yaml: |
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: preflight
          annotations:
            helm.sh/hook: pre-upgrade
        spec:
          template:
            spec:
              serviceAccountName: volumes
              restartPolicy: Never
              containers:
                - {name: main, image: "registry.example.com/app:1.0"}
      charts/volumes/values.yaml: |
        {}
    after:
      argo/volumes.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: volumes
          namespace: argocd
        spec:
          project: default
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: charts/volumes
          destination: {server: "https://kubernetes.default.svc", namespace: volumes}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]

  project-forbids-destination:
    controllers: [argocd]
    entry: bootstrap/root.yaml
    before:
      apps/dns/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: dns
        spec:
          selector:
            matchLabels:
              app: dns
          template:
            metadata:
              labels:
                app: dns
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      argo/dns.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: dns
          namespace: argocd
        spec:
          project: infra
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: apps/dns
          destination: {server: "https://kubernetes.default.svc", namespace: dns}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]
      argo/project.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: AppProject
        metadata:
          name: infra
          namespace: argocd
        spec:
          sourceRepos: ["https://git.example.com/lab.git"]
          clusterResourceWhitelist: [{group: "*", kind: "*"}]
          destinations:
            - {server: "https://kubernetes.default.svc", namespace: dns}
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
      apps/disks/all.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: disks
        spec:
          selector:
            matchLabels:
              app: disks
          template:
            metadata:
              labels:
                app: disks
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:1.0
      argo/disks.yaml: |
        apiVersion: argoproj.io/v1alpha1
        kind: Application
        metadata:
          name: disks
          namespace: argocd
        spec:
          project: infra
          source:
            repoURL: https://git.example.com/lab.git
            targetRevision: main
            path: apps/disks
          destination: {server: "https://kubernetes.default.svc", namespace: disks}
          syncPolicy:
            automated: {prune: true}
            syncOptions: [CreateNamespace=true]

  release-and-its-resource-together:
    controllers: [flux-2.8]
    entry: clusters/home
    before:
      charts/signer/Chart.yaml: |
        apiVersion: v2
        name: signer
        version: 1.0.0
      charts/signer/templates/crd.yaml: |
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: clustersigners.certs.example.com
        spec:
          group: certs.example.com
          scope: Cluster
          names: {kind: ClusterSigner, plural: clustersigners}
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
      charts/signer/templates/deployment.yaml: |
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
      charts/signer/values.yaml: |
        {}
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
      clusters/home/infra.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: infra
          namespace: flux-system
        spec:
          interval: 10m
          path: ./infra
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      infra/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: certs
    after:
      infra/release.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: signer
          namespace: certs
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/signer
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
      infra/signer.yaml: |
        apiVersion: certs.example.com/v1
        kind: ClusterSigner
        metadata:
          name: internal
        spec:
          selfSigned: {}

  release-unknown-field:
    controllers: [flux-2.8]
    entry: clusters/home
    before:
      apps/namespace.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
      apps/release.yaml: |
        apiVersion: helm.toolkit.fluxcd.io/v2
        kind: HelmRelease
        metadata:
          name: shop
          namespace: shop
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
          name: shop
          namespace: shop
        spec:
          interval: 30m
          chart:
            spec:
              chart: ./charts/web
              reconcileStrategy: Revision
              sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
          forceUpgrade: true

  variable-becomes-number:
    controllers: [flux-2.7]
    entry: clusters/home
    before:
      apps/feed.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: feed
          namespace: flux-system
        spec:
          interval: 10m
          path: ./feed
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          postBuild:
            substitute:
              version: "${feed_version}"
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
            substitute: {feed_version: 3.1.2}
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
      feed/all.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: feed
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: feed
          namespace: feed
        spec:
          selector:
            matchLabels:
              app: feed
          template:
            metadata:
              labels:
                app: feed
            spec:
              containers:
                - name: main
                  image: registry.example.com/app:${version}
    after:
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
            substitute: {feed_version: "3.2"}

  wait-on-child-that-depends-on-parent:
    controllers: [flux-2.7]
    entry: clusters/one
    before:
      clusters/one/group.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: group
          namespace: flux-system
        spec:
          interval: 10m
          path: ./group
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
      group/shop.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: shop
          namespace: flux-system
        spec:
          interval: 10m
          path: ./shop
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          dependsOn: [{name: group}]
      shop/kustomization.yaml: |
        apiVersion: kustomize.config.k8s.io/v1beta1
        kind: Kustomization
        resources:
          - ns.yaml
          - settings.yaml
      shop/ns.yaml: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
      shop/settings.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: settings
          namespace: shop
        data:
          level: "1"
    after:
      clusters/one/group.yaml: |
        apiVersion: kustomize.toolkit.fluxcd.io/v1
        kind: Kustomization
        metadata:
          name: group
          namespace: flux-system
        spec:
          interval: 10m
          path: ./group
          prune: true
          sourceRef: {kind: GitRepository, name: flux-system}
          wait: true
