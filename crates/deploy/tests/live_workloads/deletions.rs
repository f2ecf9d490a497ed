//! What stays, what goes, and in which order.

use crate::bench::{Bench, config_map};
use crate::controllers::Controllers;

const CLAIM: &str = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, \
                     spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}\n";

fn stateful_set(metadata: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db, {metadata}}}, spec: {{{spec},
  selector: {{matchLabels: {{app: db}}}},
  template: {{metadata: {{labels: {{app: db}}}}, spec: {{containers: [{{name: db, image: none}}]}}}},
  volumeClaimTemplates: [{{metadata: {{name: v}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Mi}}}}}}}}]}}}}\n"
    )
}

async fn losses(bench: &Bench) -> Vec<String> {
    bench.preview().await.losses.into_iter().map(|(_, lost)| model::some_of(lost)).collect()
}

async fn uid(bench: &Bench, object: &str) -> String {
    bench.kubectl(&format!("get {object} --output=jsonpath={{.metadata.uid}}")).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stateful_set_that_deletes_its_claims_goes_or_shrinks_only_with_approval() {
    let bench = Bench::new().await;
    let _controllers = Controllers::start(&bench.server).await;
    let policy = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}";
    for (namespace, source) in [("one", "path: chart/templates"), ("two", "chart: ./chart")] {
        let write = |spec: &str| bench.files.chart(&stateful_set("", spec));
        write(&format!("replicas: 3, {policy}"))
            .workloads(&format!("{{{namespace}: {{{source}, namespace: {namespace}}}}}"));
        for step in bench.plan().await {
            bench.run(&step).await.unwrap();
        }
        let shed = [
            (format!("replicas: 2, {policy}"), "PersistentVolumeClaim/v-db-2"),
            (policy.to_owned(), "PersistentVolumeClaim/v-db-1, PersistentVolumeClaim/v-db-2"),
            (format!("replicas: 3, ordinals: {{start: 1}}, {policy}"), "PersistentVolumeClaim/v-db-0"),
        ];
        for (spec, claims) in shed {
            write(&spec);
            assert_eq!(losses(&bench).await, [claims], "{spec}");
        }
        assert!(bench.try_apply().await.unwrap_err().to_string().contains("--allow-destroy"));
        write("replicas: 1, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}");
        assert_eq!(losses(&bench).await, [""; 0]);
        bench.files.workloads("{}");
        let removal =
            format!("!delete workload/{namespace}: no longer in the project; deletes StatefulSet/db with its PVCs");
        assert_eq!(bench.changes().await, [removal]);
    }
}

#[tokio::test]
async fn an_operators_resource_answers_for_the_claims_below_it() {
    let bench = Bench::new().await;
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: stores.lab.example},
  spec: {group: lab.example, scope: Namespaced, names: {kind: Store, plural: stores}, versions: [{name: v1, served: true,
  storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";
    let store = |count| {
        format!("{{apiVersion: lab.example/v1, kind: Store, metadata: {{name: shop}}, spec: {{instances: {count}}}}}")
    };
    bench.files.write("crd.yaml", crd).write("store.yaml", &store(3));
    bench.files.workloads("{crd: {path: crd.yaml}, store: {path: store.yaml, needs: [crd]}}");
    bench.apply().await;
    let owned_by = async |api: &str, kind: &str, name: &str| {
        let uid = uid(&bench, &format!("{kind} {name}")).await;
        format!("ownerReferences: [{{apiVersion: {api}, kind: {kind}, name: {name}, uid: {uid}}}]")
    };
    bench
        .feed("apply --filename=-", &stateful_set(&owned_by("lab.example/v1", "Store", "shop").await, "replicas: 3"))
        .await;
    bench.files.write("store.yaml", &store(2));
    assert_eq!(losses(&bench).await, [""; 0], "its PVCs have no owner");

    let claim = CLAIM.replace("name: data", &format!("name: data, {}", owned_by("apps/v1", "StatefulSet", "db").await));
    bench.feed("apply --filename=-", &claim).await;
    assert_eq!(losses(&bench).await, ["any PVCs that Store/shop deletes as it scales down"]);
    bench.files.write("store.yaml", &store(3).replace("instances: 3", ""));
    assert_eq!(losses(&bench).await.len(), 1, "the count is left to the operator's default");
    bench.files.write("store.yaml", &store(4));
    assert_eq!(losses(&bench).await, [""; 0]);
    bench.files.workloads("{crd: {path: crd.yaml}}");
    assert_eq!(
        bench.changes().await,
        ["!delete workload/store: no longer in the project; deletes Store/shop with its PVCs"]
    );
}

#[tokio::test]
async fn a_keep_mark_counts_in_the_files_and_on_the_live_object() {
    let bench = Bench::new().await;
    let maps = |names: &[&str]| names.iter().map(|name| config_map(name, "one")).collect::<String>();
    let written =
        config_map("written", "one").replace("\ndata:", "\n  annotations: {helm.sh/resource-policy: keep}\ndata:");
    bench.files.write("plain.yaml", &(maps(&["a-flux", "a-gone", "a-late"]) + &written));
    bench.files.chart(&maps(&["b-dropped", "b-gone", "b-uninstalled"]));
    bench.files.workloads("{plain: {path: plain.yaml}, app: {chart: ./chart}}");
    bench.apply().await;
    bench.kubectl("label configmap a-flux kustomize.toolkit.fluxcd.io/prune=disabled").await;
    bench.kubectl("annotate configmap b-dropped b-uninstalled helm.sh/resource-policy=keep").await;
    bench.files.chart(&maps(&["b-gone", "b-uninstalled"]));
    bench.apply().await;
    assert!(bench.kubectl("get configmap b-dropped --output=yaml").await.contains("resource-policy: keep"));

    bench.files.workloads("{}");
    let steps = bench.plan().await;
    bench.kubectl("annotate configmap a-late argocd.argoproj.io/sync-options=Delete=false").await;
    for step in steps {
        bench.run(&step).await.unwrap();
    }
    assert_eq!(bench.config_maps().await, "a-flux a-late b-dropped b-uninstalled written");
}

#[tokio::test]
async fn a_setting_that_changes_no_object_counts_when_the_unit_is_removed() {
    let bench = Bench::new().await;
    for (name, setting) in
        [("suspended", "prune: true, suspend: true"), ("orphaned", "prune: true, deletionPolicy: Orphan")]
    {
        bench.files.write("apps/notes.yaml", &config_map(name, "one")).kustomization("prune: true");
        bench.apply().await;
        bench.files.kustomization(setting);
        assert!(bench.changes().await[1].starts_with("update Kustomization/flux-system/apps: records "));
        bench.apply().await;
        bench.files.write("flux/app.yaml", "");
        bench.apply().await;
    }
    assert_eq!(bench.config_maps().await, "orphaned suspended");
}

#[tokio::test]
async fn what_a_controller_would_not_yet_delete_goes_with_the_change_that_frees_it() {
    let bench = Bench::new().await;
    bench.files.chart(&(config_map("stays", "one") + &config_map("goes", "one"))).flux("");
    bench.apply().await;
    bench.files.chart(&config_map("stays", "two"));
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "goes stays", "the chart has kept its version");
    bench.files.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.1}");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "stays");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renamed_release_follows_the_old_one_and_takes_its_data_over() {
    let bench = Bench::new().await;
    let _controllers = Controllers::start(&bench.server).await;
    let service = "---\n{apiVersion: v1, kind: Service, metadata: {name: '{{ .Release.Name }}'}, \
                   spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}\n";
    let fixed = config_map("fixed", "{{ .Release.Name }}") + "immutable: true\n";
    bench.files.chart(&[CLAIM, service, &fixed].concat()).workloads("{old: {chart: ./chart}}");
    bench.apply().await;
    let claim = uid(&bench, "pvc data").await;

    bench.files.workloads("{new: {chart: ./chart}}");
    let steps = bench.plan().await;
    assert_eq!(steps.iter().find(|step| step.id == "workload/new").unwrap().needs, ["workload/old"]);
    assert!(steps.iter().all(|step| !step.is_destructive()) && bench.preview().await.findings.is_empty());
    bench.apply().await;

    // The uninstall is not over while a finalizer holds an object.
    bench.kubectl(r#"patch configmap fixed --patch={"metadata":{"finalizers":["lab.example/slow"]}}"#).await;
    bench.files.workloads("{new: {chart: ./chart, release: newer}}");
    let let_go = async {
        while bench.kubectl("get configmap fixed --output=jsonpath={.metadata.deletionTimestamp}").await.is_empty() {}
        bench.kubectl(r#"patch configmap fixed --type=merge --patch={"metadata":{"finalizers":null}}"#).await;
    };
    tokio::join!(bench.apply(), let_go);
    assert_eq!(bench.kubectl("get configmap fixed --output=jsonpath={.data.value}").await, "newer");
    assert_eq!(uid(&bench, "pvc data").await, claim);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_outlasts_a_failed_upgrade_and_every_hook() {
    let bench = Bench::new().await;
    let _controllers = Controllers::start(&bench.server).await;
    let hook = CLAIM.replace("name: data", "name: hook, annotations: {helm.sh/hook: 'pre-install,pre-delete'}");
    bench.files.chart(&(hook.clone() + CLAIM)).workloads("{app: {chart: ./chart}}");
    bench.apply().await;
    let claims = async || (uid(&bench, "pvc data").await, uid(&bench, "pvc hook").await);
    let before = claims().await;

    bench.files.write("moved.yaml", CLAIM).chart(&(hook.clone() + &config_map("Invalid", "one")));
    bench.files.workloads("{moved: {path: moved.yaml}, app: {chart: ./chart, needs: [moved]}}");
    bench.try_apply().await.unwrap_err();
    bench.files.chart(&hook);
    bench.apply().await;

    bench.files.workloads("{moved: {path: moved.yaml}}");
    bench.apply().await;
    bench.files.workloads("{moved: {path: moved.yaml}, app: {chart: ./chart}}");
    assert_eq!(losses(&bench).await, ["PersistentVolumeClaim/hook"]);
    assert_eq!(claims().await, before);
}

#[tokio::test]
async fn units_whose_needs_have_turned_around_can_be_removed() {
    let bench = Bench::new().await;
    bench.files.write("a.yaml", &config_map("a", "one")).write("b.yaml", &config_map("b", "one"));
    bench.files.workloads("{a: {path: a.yaml, needs: [b]}, b: {path: b.yaml}}");
    bench.apply().await;
    bench
        .files
        .write("b.yaml", &config_map("b", "two"))
        .workloads("{a: {path: a.yaml}, b: {path: b.yaml, needs: [a]}}");
    bench.apply().await;
    bench.files.workloads("{}");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "");
}
