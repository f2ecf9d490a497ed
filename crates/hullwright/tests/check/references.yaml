# Each case is a namespace. `both` is on either side of the change, and `found` is what `check` says of references there.
# An object is [apiVersion, kind, name, the rest]; `[pod, NAME, SPEC]` is a Deployment whose pods have the label `app: NAME`.

secret-misspelt:
  both: [[v1, Secret, login, {stringData: {word: a}}]]
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: lgoin}}]}]]
  found: error missing-reference Deployment/web
secret-perhaps-by-hand:
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: login}}]}]]
  found: warning missing-reference Deployment/web
secret-that-the-base-does-without:
  both: [[pod, old, &login {volumes: [{name: a, secret: {secretName: login}}]}]]
  after: [[pod, web, *login]]
secret-optional:
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: login, optional: true}}]}]]
secret-deleted:
  before: [[v1, Secret, login, {}]]
  both: [[pod, web, *login]]
  found: warning deletes-what-is-used Deployment/web
secret-misnamed:
  both: [[pod, web, *login]]
  before: [[external-secrets.io/v1, ExternalSecret, store, {spec: {target: {name: login}}}]]
  after: [[external-secrets.io/v1, ExternalSecret, store, {spec: {target: {name: lgoin}}}]]
  found: error missing-reference ExternalSecret/store
secret-misspelt-beside-an-operator:
  both: [[v1, Secret, web-login, {}], [lab.example/v1, Backup, web, {}]]
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: web-lgoin}}]}]]
  found: error missing-reference Deployment/web
secret-deleted-beside-an-operator:
  before: [[v1, Secret, login, {}]]
  both: [[pod, web, *login], [lab.example/v1, Backup, login, {}]]
  found: warning deletes-what-is-used Deployment/web
secret-left-to-an-operator:
  before: [[v1, Secret, login, {}]]
  both: [[pod, web, *login]]
  after: [[lab.example/v1, Vault, login, {}]]
pull-secret-misspelt:
  both: [[v1, Secret, login, {}]]
  after: [[pod, web, {imagePullSecrets: [{name: lgoin}]}], [pod, other, {imagePullSecrets: [{name: by-hand}]}]]
  found: error missing-reference Deployment/web
certificate-misspelt:
  both: [[v1, Secret, wildcard, {}]]
  after:
    - [networking.k8s.io/v1, Ingress, web, {spec: {tls: [{secretName: wildcrad}]}}]
    - [networking.k8s.io/v1, Ingress, asks, {metadata: {annotations: {kubernetes.io/tls-acme: "true"}}, spec: {tls: [{secretName: wildcards}]}}]
  found: error missing-reference Ingress/web
subject-misspelt:
  both: [[v1, ServiceAccount, backup, {}]]
  after: [[rbac.authorization.k8s.io/v1, RoleBinding, web, {roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: bakcup}, {kind: User, name: backups}]}]]
  found: error missing-reference RoleBinding/web
secret-of-a-certificate:
  after: [[pod, web, *login], [cert-manager.io/v1, Certificate, web, {spec: {secretName: login}}]]
secret-of-a-database:
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: db-app}}]}], [postgresql.cnpg.io/v1, Cluster, db, {}]]
secret-of-an-unknown-operator:
  after: [[pod, web, *login], [lab.example/v1, Vault, main, {spec: {writeTo: login}}]]
secret-of-the-projects-operator:
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: of-q}}]}], [lab.example/v1, Queue, q, {}]]
secret-of-a-job:
  after: [[pod, web, *login], [pod, maker, {containers: [{name: main, image: "app:1", args: [--secret=login]}]}]]
copied-from-here:
  both: [[v1, Secret, shared, {metadata: {annotations: {reflector.v1.k8s.emberstack.com/reflection-allowed: "true"}}}]]
copied-to-here:
  after: [[pod, web, {volumes: [{name: a, secret: {secretName: shared}}]}]]

key-missing:
  both: [[v1, ConfigMap, settings, {data: {level: a}}]]
  after: [[pod, web, {containers: [{name: main, image: "app:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]}]}]]
  found: error missing-reference Deployment/web
key-taken-from-a-sealed-secret:
  both: [[pod, web, &word {volumes: [{name: a, secret: {secretName: login, items: [{key: word, path: a}]}}]}]]
  before: [[bitnami.com/v1alpha1, SealedSecret, login, {spec: {encryptedData: {word: a}}}]]
  after: [[bitnami.com/v1alpha1, SealedSecret, login, {spec: {encryptedData: {phrase: a}}}]]
  found: error missing-reference Deployment/web
key-not-in-the-template:
  after: [[pod, web, *word], [external-secrets.io/v1, ExternalSecret, login, {spec: {dataFrom: [{}], target: {template: {data: {phrase: a}}}}}]]
  found: warning missing-reference Deployment/web
key-that-only-the-store-knows:
  after: [[pod, web, *word], [external-secrets.io/v1, ExternalSecret, login, {spec: {dataFrom: [{}], data: [{secretKey: phrase}]}}]]
key-that-is-generated:
  after: [[pod, web, *word], [v1, Secret, login, {metadata: {annotations: {secret-generator.v1.mittwald.de/autogenerate: word}}, stringData: {user: a}}]]

claim-missing:
  both: [[v1, PersistentVolumeClaim, data, {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]]
  after: [[pod, web, {volumes: [{name: a, persistentVolumeClaim: {claimName: files}}]}]]
  found: error missing-reference Deployment/web
class-misspelt-from-one-in-use:
  both: [[v1, PersistentVolumeClaim, old, {spec: &claim {storageClassName: longhorn, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]]
  after: [[v1, PersistentVolumeClaim, new, {spec: {<<: *claim, storageClassName: longhron}}]]
  found: error missing-reference PersistentVolumeClaim/new
class-from-elsewhere:
  after: [[v1, PersistentVolumeClaim, new, {spec: {<<: *claim, storageClassName: nfs}}]]
role-missing:
  after: [[rbac.authorization.k8s.io/v1, RoleBinding, web, {roleRef: {kind: Role, name: reader}}]]
  found: warning missing-reference RoleBinding/web
role-built-in:
  after: [[rbac.authorization.k8s.io/v1, RoleBinding, web, {roleRef: {kind: ClusterRole, name: view}}]]
scale-target-renamed:
  both: [[autoscaling/v2, HorizontalPodAutoscaler, web, {spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}]]
  before: [[pod, web, {}]]
  after: [[pod, shop, {}]]
  found: error missing-reference HorizontalPodAutoscaler/web
store-of-the-other-kind:
  both: [[external-secrets.io/v1, ClusterSecretStore, vault, {}]]
  after: [[external-secrets.io/v1, ExternalSecret, login, {spec: {secretStoreRef: {name: vault}}}]]
  found: error missing-reference ExternalSecret/login
the-projects-reference:
  both: [[v1, ConfigMap, settings, {}]]
  after: [[lab.example/v1, Queue, q, {spec: {settings: setings}}]]
  found: error missing-reference Queue/q

backend-port:
  both: [&web [pod, web, {containers: [{name: main, image: "app:1", ports: [{name: http, containerPort: 80}]}]}], &service [v1, Service, web, {spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}]]
  after: [[networking.k8s.io/v1, Ingress, web, {spec: {defaultBackend: {service: {name: web, port: {number: 8080}}}}}]]
  found: error missing-reference Ingress/web
backend-outside:
  after:
    - [v1, Service, nas, {spec: {type: ExternalName, externalName: nas.example, ports: [{port: 80}]}}]
    - [networking.k8s.io/v1, Ingress, web, {spec: {defaultBackend: {service: {name: nas, port: {number: 8080}}}}}]
backend-of-an-operator:
  both: [*web, *service, [ceph.rook.io/v1, CephObjectStore, objects, {}]]
  after:
    - [networking.k8s.io/v1, Ingress, store, {spec: {defaultBackend: {service: {name: rook-ceph-mgr, port: {number: 80}}}}}]
    - [networking.k8s.io/v1, Ingress, other, {spec: {defaultBackend: {service: {name: dashboard, port: {number: 80}}}}}]
  found: warning missing-reference Ingress/other
listener:
  both: [[gateway.networking.k8s.io/v1, Gateway, edge, {spec: {listeners: [{name: https}]}}]]
  after: [[gateway.networking.k8s.io/v1, HTTPRoute, web, {spec: {parentRefs: [{name: edge, sectionName: http}]}}]]
  found: error missing-reference HTTPRoute/web
solver:
  both: [[gateway.networking.k8s.io/v1, Gateway, edge, {spec: {listeners: [{name: http}]}}]]
  after: [[cert-manager.io/v1, Issuer, acme, {spec: {acme: {solvers: [{http01: {gatewayHTTPRoute: {parentRefs: [{name: egde}]}}}]}}}]]
  found: error missing-reference Issuer/acme
selector-changed:
  both: [*web]
  before: [*service]
  after: [[v1, Service, web, {spec: {selector: {app: web, tier: front}, ports: [{port: 80}]}}]]
  found: error selects-nothing Service/web
selector-for-an-operators-pods:
  after: [[postgresql.cnpg.io/v1, Cluster, db, {}], [v1, Service, sql, {spec: {selector: {cnpg.io/cluster: db}, ports: [{port: 80}]}}]]
port-renamed:
  both: [*service]
  before: [*web]
  after: [[pod, web, {containers: [{name: main, image: "app:1", ports: [{name: web, containerPort: 80}]}]}]]
  found: error selects-nothing Service/web

# This namespace has a release that does not render.
unseen:
  both: [[v1, Secret, token, {}]]
  after: [[pod, web, *login], [pod, slip, {volumes: [{name: a, secret: {secretName: tokne}}]}], [v1, Service, db, {spec: {selector: {app: db}, ports: [{port: 80}]}}]]
  found: error missing-reference Deployment/slip
