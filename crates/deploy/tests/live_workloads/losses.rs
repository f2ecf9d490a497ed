//! The less obvious ways in which a change could delete data.

use crate::bench::{Bench, NAMESPACE, config_map};

/// It is as ready as it gets without a pod, so no controller has to be played.
const CLASS: &str = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: late}, provisioner: none, volumeBindingMode: WaitForFirstConsumer}";

fn claim(metadata: &str) -> String {
    let spec = "{accessModes: [ReadWriteOnce], storageClassName: late, resources: {requests: {storage: 1Mi}}}";
    format!(
        "---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: data, {metadata}}}, spec: {spec}}}\n"
    )
}

async fn with_chart(template: &str) -> Bench {
    let bench = Bench::new().await;
    bench.feed("apply --filename=-", CLASS).await;
    bench.files.chart(&format!("{}{template}", config_map("notes", "{{ .Values.word }}")));
    bench.files.workloads("{app: {chart: ./chart, values: {word: one}}}");
    bench
}

async fn give_a_claim(bench: &Bench, api_version: &str, kind: &str, name: &str) {
    let uid = bench.kubectl(&format!("get {kind} {name} --output=jsonpath={{.metadata.uid}}")).await;
    let owner = format!("ownerReferences: [{{apiVersion: {api_version}, kind: {kind}, name: {name}, uid: {uid}}}]");
    bench.feed("apply --filename=-", &claim(&owner)).await;
}

async fn claim_state(bench: &Bench) -> String {
    bench.kubectl("get pvc data --output=jsonpath={.metadata.uid}{.metadata.deletionTimestamp}").await
}

#[tokio::test]
async fn an_upgrade_does_not_drop_a_claim_that_the_chart_looks_up() {
    let only_if_absent = format!(
        "{{{{ if not (lookup \"v1\" \"PersistentVolumeClaim\" \"default\" \"data\") }}}}\n{}{{{{ end }}}}\n",
        claim("")
    );
    let bench = with_chart(&only_if_absent).await;
    bench.apply().await;
    let before = claim_state(&bench).await;
    bench.files.workloads("{app: {chart: ./chart, values: {word: two}}}");
    let losses = bench.preview().await.losses.into_iter().map(|(id, lost)| format!("{id} {}", model::some_of(lost)));
    assert_eq!(losses.collect::<Vec<_>>(), ["workload/app PersistentVolumeClaim/data"]);
    assert!(bench.try_apply().await.unwrap_err().to_string().contains("would delete PersistentVolumeClaim/data"));
    assert_eq!(claim_state(&bench).await, before);
}

#[tokio::test]
async fn an_upgrade_does_not_make_a_hooks_claim_anew() {
    let bench = with_chart("").await;
    bench.apply().await;
    bench.feed("apply --filename=-", &claim("")).await;
    bench.files.chart(&claim("annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"));
    assert!(bench.try_apply().await.unwrap_err().to_string().contains("would delete PersistentVolumeClaim/data"));
}

#[tokio::test]
async fn deleting_what_owns_a_claim_is_destructive() {
    let bench = with_chart("").await;
    bench.apply().await;
    give_a_claim(&bench, "v1", "ConfigMap", "notes").await;
    bench.files.workloads("{}");
    assert_eq!(
        bench.changes().await,
        ["!delete workload/app: no longer in the project; deletes ConfigMap/notes with its PVCs"]
    );
}

#[tokio::test]
async fn another_applier_takes_a_release_over_without_deleting_it() {
    let bench = with_chart(&claim("")).await;
    bench.apply().await;
    let before = claim_state(&bench).await;
    bench.files.workloads("{app: {chart: ./chart, values: {word: one}, applier: server}}");
    assert_eq!(bench.changes().await, ["update workload/app: adopts the objects of release default/app"]);
    bench.apply().await;
    assert_eq!((claim_state(&bench).await, bench.kubectl("get secrets --output=name").await), (before, String::new()));
}

#[tokio::test]
async fn a_namespace_stays_while_another_workload_lives_in_it() {
    let bench = Bench::new().await;
    bench.files.write("space.yaml", NAMESPACE).write("notes.yaml", &config_map("notes", "one"));
    bench.files.workloads("{space: {path: space.yaml}, notes: {path: notes.yaml, namespace: data, needs: [space]}}");
    bench.apply().await;
    bench.files.workloads("{notes: {path: notes.yaml, namespace: data}}");
    assert_eq!(bench.changes().await, ["delete workload/space: no longer in the project"]);
    bench.apply().await;
    assert_eq!(bench.kubectl("get namespace data --output=jsonpath={.status.phase}").await, "Active");
}

#[tokio::test]
async fn a_failed_release_is_not_uninstalled_with_its_claim() {
    let bench = with_chart(&format!("{}{}", claim(""), config_map("Invalid", "one"))).await;
    bench.files.flux("install: {disableWait: true, remediation: {retries: 2}}");
    let error = bench.try_apply().await.unwrap_err().to_string();
    assert!(error.contains("undoing it would delete PersistentVolumeClaim/data"), "{error}");
    assert_eq!(claim_state(&bench).await.len(), 36, "a uid, and no time of deletion");
}

#[tokio::test]
async fn a_failed_release_is_not_uninstalled_with_what_it_adopted() {
    let bench = with_chart(&(config_map("theirs", "one") + &config_map("Invalid", "one"))).await;
    bench.kubectl("create configmap theirs").await;
    bench.files.flux("install: {remediation: {retries: 1}}");
    let error = bench.try_apply().await.unwrap_err().to_string();
    assert!(error.contains("undoing it would delete ConfigMap/theirs"), "{error}");
}

const OWNER: &str =
    "---\n{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: none}]}}}}\n";

#[tokio::test]
async fn a_failed_release_is_not_uninstalled_with_the_owner_of_a_claim() {
    let bench = with_chart(OWNER).await;
    bench.files.flux(
        "install: {disableWait: true}, upgrade: {disableWait: true, remediation: {retries: 1, strategy: uninstall}}",
    );
    bench.apply().await;
    give_a_claim(&bench, "apps/v1", "StatefulSet", "db").await;
    bench.files.chart(&format!("{OWNER}{}", config_map("Invalid", "one")));
    let error = bench.try_apply().await.unwrap_err().to_string();
    assert!(error.contains("undoing it would delete StatefulSet/db"), "{error}");
}

#[tokio::test]
async fn force_does_not_make_a_claim_anew() {
    let bench = with_chart("").await;
    bench.files.kustomization("force: true, prune: true").write("apps/claim.yaml", &claim(""));
    bench.apply().await;
    let before = claim_state(&bench).await;
    bench.files.write("apps/claim.yaml", &claim("").replace("late", "other"));
    assert_eq!(bench.preview().await.losses[0].1[0].to_string(), "PersistentVolumeClaim/data");
    assert!(bench.try_apply().await.unwrap_err().to_string().contains("would delete PersistentVolumeClaim/data"));
    assert_eq!(claim_state(&bench).await, before);
}

#[tokio::test]
async fn helm_leaves_what_moved_away_or_was_there_before() {
    let bench = with_chart(&(config_map("moved", "one") + &config_map("theirs", "one"))).await;
    bench.kubectl("create configmap theirs").await;
    bench.files.flux("");
    bench.apply().await;
    let uid = async || bench.kubectl("get configmap moved --output=jsonpath={.metadata.uid}").await;
    let before = uid().await;
    bench.files.chart(&(config_map("notes", "one") + &config_map("theirs", "one")));
    bench
        .files
        .write("flux/moved.yaml", &config_map("moved", "one").replace("  name:", "  namespace: default\n  name:"));
    bench.apply().await;
    bench.files.write("flux/app.yaml", "");
    bench.apply().await;
    assert_eq!((bench.config_maps().await, uid().await), ("moved theirs".to_owned(), before));
}
