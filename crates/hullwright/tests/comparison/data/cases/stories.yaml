# Incidents that hullwright exists to prevent.
controllers: [flux-2.7, flux-2.8]
cases:
  # A storage driver's first install fails. So does the next attempt, an upgrade with nothing to roll back to.
  driver-stalls:
    before:
      entry/namespace.yaml: {like: namespace}
      chart/Chart.yaml: {like: chart}
      chart/templates/class.yaml: &class {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: CASE}, provisioner: disk.example.com}
      chart/templates/note.yaml: &settings |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: driver}, data: { {{ quote .Values.key }}: "on" }}
      entry/unit.yaml: {like: release, spec: {values: {key: bad key}, install: {remediation: {retries: 1}}, upgrade: {remediation: {retries: 1}}}}
    after: {entry/unit.yaml: {spec: {values: {key: still bad}}}}
    warns: [refused]
  # The commit that leads there.
  driver-fails-to-install:
    first: true
    before:
      entry/namespace.yaml: {like: namespace}
      chart/Chart.yaml: {like: chart}
      chart/templates/class.yaml: *class
      chart/templates/note.yaml: *settings
      entry/unit.yaml: {like: release, spec: {values: {key: bad key}, install: {remediation: {retries: 1}}, upgrade: {remediation: {retries: 1}}}}
    warns: [remediation-can-wedge]
  # The usual cure for that stall removes a working driver when a later upgrade fails.
  driver-is-uninstalled:
    before:
      entry/namespace.yaml: {like: namespace}
      chart/Chart.yaml: {like: chart}
      chart/templates/class.yaml: *class
      chart/templates/note.yaml: *settings
      entry/unit.yaml:
        like: release
        spec: {values: {key: good}, install: {remediation: {retries: 1}}, upgrade: {remediation: {retries: 1, strategy: uninstall}}}
    after: {entry/unit.yaml: {spec: {values: {key: bad key}}}}
    warns: [remediation-uninstalls]

  # A chart sets a variable and appends the user's. Overriding it with a value is refused,
  override-is-refused:
    controllers: [argocd]
    before: &agent
      entry/namespace.yaml: {like: namespace}
      entry/unit.yaml: {like: application}
      app/Chart.yaml: {like: chart}
      app/values.yaml: {env: []}
      app/templates/agent.yaml: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: agent}
        spec:
          selector: {matchLabels: {app: agent}}
          template:
            metadata: {labels: {app: agent}}
            spec:
              containers:
                - name: main
                  image: agent:1
                  env:
                    - {name: NODE_ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                    {{- range .Values.env }}
                    - {{ toJson . }}
                    {{- end }}
    after: {app/values.yaml: {env: [{name: NODE_ID, value: fixed}]}}
    warns: [refused]
  # and overriding it with another reference is accepted, and dropped.
  override-is-dropped:
    controllers: [argocd]
    before: *agent
    after: {app/values.yaml: {env: [{name: NODE_ID, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}]}}
    warns: [not-stored]
