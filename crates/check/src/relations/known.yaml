# What objects name, and what operators create. `check.references` and `check.creates` have the same form.
#
# The rehearsal judges a pod's ServiceAccount, PriorityClass and RuntimeClass, and rendering Flux's sources and values.

references:
  - from: [Pod]
    at: ["containers[].env[].valueFrom.secretKeyRef", "initContainers[].env[].valueFrom.secretKeyRef"]
    to: Secret
    parts: {key: &keys [data, stringData, binaryData]}
  - from: [Pod]
    at: ["containers[].env[].valueFrom.configMapKeyRef", "initContainers[].env[].valueFrom.configMapKeyRef"]
    to: ConfigMap
    parts: {key: *keys}
  - from: [Pod]
    at: ["containers[].envFrom[].secretRef", "initContainers[].envFrom[].secretRef", "volumes[].projected.sources[].secret"]
    to: Secret
    parts: &items {"items[].key": *keys}
  - {from: [Pod], at: ["volumes[].secret"], name: secretName, to: Secret, parts: *items}
  - from: [Pod]
    at: ["containers[].envFrom[].configMapRef", "initContainers[].envFrom[].configMapRef", "volumes[].configMap", "volumes[].projected.sources[].configMap"]
    to: ConfigMap
    parts: *items
  - {from: [Pod], at: ["volumes[].persistentVolumeClaim.claimName"], to: PersistentVolumeClaim}

  # A claim that is bound to a volume by name needs no class.
  - {from: [PersistentVolumeClaim], at: [spec.storageClassName], to: StorageClass, unless: [spec.volumeName, spec.selector]}
  - {from: [PersistentVolumeClaim], at: [spec.volumeName], to: PersistentVolume}
  - {from: [StatefulSet], at: ["spec.volumeClaimTemplates[].spec.storageClassName"], to: StorageClass}
  - {from: [Cluster.postgresql.cnpg.io], at: [spec.storage.storageClass, spec.walStorage.storageClass], to: StorageClass}
  - {from: [RoleBinding, ClusterRoleBinding], at: [roleRef]}
  - {from: [HorizontalPodAutoscaler, ScaledObject.keda.sh], at: [spec.scaleTargetRef], to: Deployment}
  - {from: [VerticalPodAutoscaler.autoscaling.k8s.io], at: [spec.targetRef]}

  - {from: [Ingress], at: [spec.ingressClassName], to: IngressClass}
  - from: [Ingress]
    at: [spec.defaultBackend.service, "spec.rules[].http.paths[].backend.service"]
    to: Service
    parts: {port.number: &numbers ["spec.ports[].port"], port.name: ["spec.ports[].name"]}
  - from: &routes
      - HTTPRoute.gateway.networking.k8s.io
      - GRPCRoute.gateway.networking.k8s.io
      - TCPRoute.gateway.networking.k8s.io
      - TLSRoute.gateway.networking.k8s.io
      - UDPRoute.gateway.networking.k8s.io
    at: ["spec.rules[].backendRefs[]"]
    to: Service
    parts: {port: *numbers}
  - from: *routes
    at: ["spec.parentRefs[]"]
    to: Gateway
    parts: &listeners {sectionName: ["spec.listeners[].name"], port: ["spec.listeners[].port"]}
  - from: [Issuer.cert-manager.io, ClusterIssuer.cert-manager.io]
    at: ["spec.acme.solvers[].http01.gatewayHTTPRoute.parentRefs[]"]
    to: Gateway
    parts: *listeners
  - {from: [Gateway.gateway.networking.k8s.io], at: [spec.gatewayClassName], to: GatewayClass}
  - from: [IngressRoute.traefik.io, IngressRouteTCP.traefik.io, IngressRouteUDP.traefik.io]
    at: ["spec.routes[].services[]"]
    to: Service
    parts: {port: ["spec.ports[].port", "spec.ports[].name"]}

  - {from: [Certificate.cert-manager.io], at: [spec.issuerRef], to: Issuer}
  - {from: [Ingress, Gateway.gateway.networking.k8s.io], at: ['metadata.annotations.cert-manager\.io/cluster-issuer'], to: ClusterIssuer}
  - from: [Ingress, Gateway.gateway.networking.k8s.io]
    at: ['metadata.annotations.cert-manager\.io/issuer']
    to: Issuer
    unless: ['metadata.annotations.cert-manager\.io/issuer-kind']
  - {from: [ReplicationSource.volsync.backube], at: [spec.sourcePVC], to: PersistentVolumeClaim}
  - {from: [ExternalSecret.external-secrets.io], at: [spec.secretStoreRef], to: SecretStore}
  - {from: [PushSecret.external-secrets.io], at: ["spec.secretStoreRefs[]"], to: SecretStore}

  - {from: [Kustomization.kustomize.toolkit.fluxcd.io], at: ["spec.healthChecks[]"], unless: [spec.wait, spec.kubeConfig]}
  - {from: [HelmRelease.helm.toolkit.fluxcd.io], at: [spec.storageNamespace], to: Namespace, unless: [spec.kubeConfig]}

# These are often made by hand, or done without, so only a slip is reported.
optional:
  - {from: [Pod], at: ["imagePullSecrets[]"], to: Secret}
  - {from: [Ingress], at: ["spec.tls[].secretName"], to: Secret}
  - {from: [Gateway.gateway.networking.k8s.io], at: ["spec.listeners[].tls.certificateRefs[]"], to: Secret}
  - {from: [RoleBinding, ClusterRoleBinding], at: ["subjects[]"]}
  - {from: [Application.argoproj.io], at: [spec.project], to: AppProject}
  - {from: [ApplicationSet.argoproj.io], at: [spec.template.spec.project], to: AppProject}

creates:
  - {from: [ReplicationSource.volsync.backube, ReplicationDestination.volsync.backube], kind: "*", names: ["volsync-*"]}
  - {from: [StatefulSet], kind: PersistentVolumeClaim, names: ["{spec.volumeClaimTemplates[].metadata.name}-{metadata.name}-*"]}
  # A volume of any class may be made by hand, and a provisioner names its own.
  - {from: [PersistentVolume], kind: StorageClass, names: ["{spec.storageClassName}"]}
  - {from: [PersistentVolumeClaim], kind: PersistentVolume, names: ["pvc-*"]}
  - from: [ExternalSecret.external-secrets.io]
    kind: Secret
    names: ["{spec.target.name|metadata.name}"]
    keys: ["?spec.target.template.templateFrom", "?spec.target.template.mergePolicy", spec.target.template.data, "?spec.dataFrom", "spec.data[].secretKey"]
  - from: [ClusterExternalSecret.external-secrets.io]
    kind: Secret
    names: ["{spec.externalSecretSpec.target.name|spec.externalSecretName|metadata.name}"]
    namespace: "*"
  - {from: [SealedSecret.bitnami.com], kind: Secret, names: ["{metadata.name}"], keys: ["?spec.template.data", spec.encryptedData]}
  - {from: [Certificate.cert-manager.io], kind: Secret, names: ["{spec.secretName}"]}
  - {from: [Ingress], kind: Secret, names: ["{spec.tls[].secretName}"]}
  - {from: [Gateway.gateway.networking.k8s.io], kind: Secret, names: ["{spec.listeners[].tls.certificateRefs[].name}"]}
  - {from: [Gateway.gateway.networking.k8s.io], kind: "*", names: ["*-gateway-{metadata.name}", "{metadata.name}-{spec.gatewayClassName}"]}
  - {from: [Bundle.trust.cert-manager.io], kind: "*", names: ["{metadata.name}"], namespace: "*"}
  - from: [Cluster.postgresql.cnpg.io]
    kind: Secret
    names: ["{metadata.name}-app", "{metadata.name}-superuser", "{metadata.name}-ca", "{metadata.name}-server", "{metadata.name}-replication"]
  - from: [Cluster.postgresql.cnpg.io]
    kind: Service
    names: ["{metadata.name}-rw", "{metadata.name}-ro", "{metadata.name}-r", "{metadata.name}-any", "{spec.managed.services.additional[].serviceTemplate.metadata.name}"]
  - {from: [Cluster.postgresql.cnpg.io], kind: PersistentVolumeClaim, names: ["{metadata.name}-*"]}
  - {from: [Prometheus.monitoring.coreos.com], kind: Service, names: [prometheus-operated]}
  - {from: [Alertmanager.monitoring.coreos.com], kind: Service, names: [alertmanager-operated]}
  - {from: [ThanosRuler.monitoring.coreos.com], kind: Service, names: [thanos-ruler-operated]}
  - {from: [Prometheus.monitoring.coreos.com], kind: "*", names: ["prometheus-{metadata.name}*"]}
  - {from: [Alertmanager.monitoring.coreos.com], kind: "*", names: ["alertmanager-{metadata.name}*"]}
  - {from: [HelmChart.helm.cattle.io], kind: "*", names: ["*"], namespace: "{spec.targetNamespace|metadata.namespace}"}
