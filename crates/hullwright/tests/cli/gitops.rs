//! Applying Flux and Argo CD files, as far as that takes no pods.

use std::ops::Deref;

use crate::shop::{RELEASE, Shop};
use crate::stacks::bench::Cluster;
use crate::support::Sandbox;

struct Lab {
    files: Sandbox,
    cluster: Cluster,
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.files
    }
}

impl Lab {
    #[track_caller]
    fn kubectl(&self, args: &[&str]) -> String {
        self.cluster.kubectl(args).exits(0).stdout.trim().to_owned()
    }

    fn define(&self, crd: &str) {
        let file = self.write("crd.yaml", crd).path("crd.yaml").display().to_string();
        self.kubectl(&["apply", "-f", &file]);
        self.kubectl(&["wait", "--for=condition=Established", "-f", &file]);
    }
}

mod server {
    use super::*;

    #[test]
    fn hullwright_does_the_controllers_work() {
        let lab = Lab { files: Sandbox::new(), cluster: Cluster::start() };
        lab.run(&["-C", "lab", "init"]).exits(0);
        lab.write("lab/hullwright.yaml", "version: 1\nname: lab\nkubernetes: {kubeconfig: {file: kubeconfig}}\n");
        lab.write("lab/kubeconfig", lab.cluster.kubeconfig()).run(&["-C", "lab", "doctor", "--fetch"]).exits(0);
        let shop = Shop::open(&lab, |program| lab.call(program));
        shop.edit("crds: CreateReplace", "crds: CreateReplace, disableWait: true");
        shop.apply(&[]);
        drift_and_pruning(&lab, &shop);
        a_claim_goes_only_with_approval(&lab, &shop);
        a_refused_merge_is_stopped_by_the_plan(&lab, &shop);
        a_large_sync_wave_holds_back_the_next(&lab, &shop);
        an_applications_chart_is_told_what_the_cluster_serves(&lab, &shop);
        an_api_may_decide_only_a_field(&lab, &shop);
        an_application_has_its_entry_points_timeout(&lab, &shop);
        shop.has_kept_its_secret("drift in");
    }
}

fn drift_and_pruning(lab: &Lab, shop: &Shop) {
    lab.kubectl(&["-n", "shop", "patch", "configmap", "notes", "-p", r#"{"data": {"word": "edited"}}"#]);
    lab.kubectl(&["-n", "shop", "patch", "secret", "login", "-p", r#"{"stringData": {"password": "edited"}}"#]);
    lab.kubectl(&["-n", "shop", "scale", "deployment", "web", "--replicas=1"]);
    shop.hullwright(&["plan"])
        .exits(0)
        .says("ConfigMap/notes (data.word)")
        .says("+  word: one")
        .says("drift in Deployment/web (spec.replicas)");
    shop.apply(&[]);
    assert_eq!(lab.kubectl(&["-n", "shop", "get", "deployment", "web", "-o", "jsonpath={.spec.replicas}"]), "2");

    lab.kubectl(&["-n", "shop", "create", "configmap", "theirs"]);
    lab.write("lab/shop/theirs.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: shop}}");
    shop.apply(&[]);
    lab.write("lab/shop/theirs.yaml", "");
    shop.edit("name: notes", "name: renamed");
    shop.hullwright(&["plan"]).exits(0).says("deletes ConfigMap/notes\n").says("Plan: 1 update");
    shop.apply(&[]);
    assert_eq!(
        lab.kubectl(&["-n", "shop", "get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}"]),
        "renamed theirs web"
    );
}

fn a_claim_goes_only_with_approval(lab: &Lab, shop: &Shop) {
    shop.edit("claim: false", "claim: true");
    shop.apply(&[]);
    lab.kubectl(&[
        "-n",
        "shop",
        "patch",
        "pvc",
        "data",
        "--subresource=status",
        "-p",
        r#"{"status": {"phase": "Bound"}}"#,
    ]);
    shop.edit("claim: true", "claim: false");
    shop.hullwright(&["apply", "--yes"])
        .exits(1)
        .says("deletes PersistentVolumeClaim/data")
        .says("Nothing was changed");
    assert_eq!(lab.kubectl(&["-n", "shop", "get", "pvc", "data", "-o", "jsonpath={.status.phase}"]), "Bound");
    shop.apply(&[&format!("--allow-destroy={RELEASE}")]);
}

const APPLICATION: &str = "apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: agent, namespace: argocd}
spec:
  destination: {server: 'https://kubernetes.default.svc', namespace: agent}
  source: {repoURL: 'https://git.example.com/lab.git', path: agent}
  syncPolicy: {automated: {prune: true}, syncOptions: [CreateNamespace=true]}
";
/// Unlike a Deployment, it is healthy without a controller.
const AGENT: &str = "apiVersion: batch/v1
kind: CronJob
metadata: {name: agent}
spec:
  schedule: '@daily'
  jobTemplate:
   spec:
    template:
     spec:
      restartPolicy: Never
      containers:
        - name: agent
          image: hullwright.invalid/busybox:1
          env:
            - {name: HOST, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
";

fn a_refused_merge_is_stopped_by_the_plan(lab: &Lab, shop: &Shop) {
    lab.write("lab/argo/agent.yaml", APPLICATION).write("lab/agent/agent.yaml", AGENT);
    lab.edit("lab/hullwright.yaml", "workloads:", "workloads:\n  apps: {argocd: argo/agent.yaml}");
    shop.apply(&[]);
    let stored =
        || lab.kubectl(&["-n", "agent", "get", "cronjob", "agent", "-o", "jsonpath={.metadata.generation} {.spec}"]);
    let before = stored();
    lab.write("lab/agent/agent.yaml", format!("{AGENT}            - {{name: HOST, value: fixed}}\n"));
    shop.hullwright(&["plan"]).exits(1).says("valueFrom: Invalid value").says("agent/agent.yaml:1");
    shop.hullwright(&["apply", "--yes"]).exits(1).says("Nothing was changed");
    assert_eq!(stored(), before);
    lab.write("lab/agent/agent.yaml", AGENT);
}

const PIE_CRD: &str =
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pies.example.com},
      spec: {group: example.com, scope: Cluster, names: {kind: Pie, plural: pies},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";

fn an_applications_chart_is_told_what_the_cluster_serves(lab: &Lab, shop: &Shop) {
    lab.define(PIE_CRD);
    let pie = "{{ if .Capabilities.APIVersions.Has \"example.com/v1/Pie\" }}\napiVersion: example.com/v1\nkind: Pie\nmetadata: {name: apple}\n{{ end }}";
    lab.write("lab/agent/Chart.yaml", "{apiVersion: v2, name: agent, version: 1.0.0}")
        .write("lab/agent/templates/pie.yaml", pie);
    shop.apply(&[]);
    assert_eq!(lab.kubectl(&["get", "pies", "-o", "name"]), "pie.example.com/apple");
}

fn an_api_may_decide_only_a_field(lab: &Lab, shop: &Shop) {
    let menu = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}-menu, namespace: agent},
      data: {pies: '{{ .Capabilities.APIVersions.Has \"example.net/v1/Pie\" }}', table: '{{ randAlpha 12 }}'}}";
    lab.write("lab/agent/templates/menu.yaml", menu)
        .write("lab/inn/charts/inn/Chart.yaml", "{apiVersion: v2, name: inn, version: 1.0.0}")
        .write("lab/inn/charts/inn/values.yaml", "{}")
        .write("lab/inn/charts/inn/templates/menu.yaml", menu)
        .write("lab/inn/kustomization.yaml", "helmCharts: [{name: inn, releaseName: inn}]");
    lab.edit("lab/hullwright.yaml", "workloads:", "workloads:\n  inn: {path: inn}");
    let menus = |key: &str| {
        let field = format!("jsonpath={{.items[*].data.{key}}}");
        lab.kubectl(&["-n", "agent", "get", "configmap", "agent-menu", "inn-menu", "-o", &field])
    };
    shop.apply(&[]);
    assert_eq!(menus("pies"), "false false");
    lab.define(&PIE_CRD.replace("example.com", "example.net"));
    shop.apply(&[]);
    assert_eq!(menus("pies"), "true true");

    let tables = menus("table");
    lab.define(&PIE_CRD.replace("example.com", "unasked.example"));
    shop.apply(&[]);
    assert_eq!(menus("table"), tables);

    let crd = PIE_CRD.replace("example.com", "inn.example");
    let unless_served = "{{ if not (.Capabilities.APIVersions.Has \"inn.example/v1\") }}";
    lab.write("lab/inn/charts/inn/templates/menu.yaml", [unless_served, &crd, "{{ end }}"].join("\n"));
    shop.apply(&[]);
    lab.kubectl(&["get", "crd", "pies.inn.example"]);
}

fn an_application_has_its_entry_points_timeout(lab: &Lab, shop: &Shop) {
    let never_ready = "{apiVersion: batch/v1, kind: Job, metadata: {name: slow},
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: hullwright.invalid/a}]}}}}";
    lab.write("lab/agent/templates/slow.yaml", never_ready);
    lab.edit("lab/hullwright.yaml", "argo/agent.yaml}", "argo/agent.yaml, timeout: 2s}");
    shop.hullwright(&["apply", "--yes"]).exits(1).says("Application/argocd/agent").says("not healthy after 2 s");
}

fn a_large_sync_wave_holds_back_the_next(lab: &Lab, shop: &Shop) {
    let application = |name: &str| {
        APPLICATION.replace("name: agent", &format!("name: {name}")).replace("path: agent", &format!("path: {name}"))
    };
    let member = |number: usize| {
        let name = format!("member-{number}");
        lab.write(
            &format!("lab/{name}/all.yaml"),
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"),
        );
        let marked = format!("argocd, annotations: {{argocd.argoproj.io/sync-wave: '{}'}}}}", number / 9);
        application(&name).replace("argocd}", &marked)
    };
    lab.write("lab/waves/all.yaml", Vec::from_iter((0..10).map(member)).join("---\n"));
    lab.write("lab/argo/waves.yaml", application("waves"));
    lab.edit("lab/hullwright.yaml", "workloads:", "workloads:\n  waves: {argocd: argo/waves.yaml}");
    let has = |name: &str| !lab.kubectl(&["-n", "agent", "get", "configmap", name, "--ignore-not-found"]).is_empty();

    // The cluster has that name already, which only the real apply can find.
    let pies = PIE_CRD.replace("example.com", "example.org");
    lab.define(&pies);
    let tarts = pies.replace("pies", "tarts").replace("kind: Pie", "kind: Tart, shortNames: [pie]");
    lab.write("lab/member-8/crd.yaml", tarts);
    shop.hullwright(&["apply", "--yes"]).exits(1).says("is already in use");
    assert_eq!([has("member-0"), has("member-9")], [true, false]);
    lab.edit("lab/member-8/crd.yaml", "[pie]", "[tt]");
    shop.apply(&[]);
    assert!(has("member-9"));
}
