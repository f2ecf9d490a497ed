//! What a live plan learns from dry runs, and from a rehearsal where none can work.

use engine::Progress;

use crate::bench::{Bench, config_map};

impl Bench {
    /// The errors of the dry runs, and then those of the rehearsal.
    async fn errors(&self) -> (Vec<String>, Vec<String>) {
        let (preview, (project, rendered)) = (self.preview().await, self.files.render().await);
        let rehearsed = match &preview.undecided {
            Some(undecided) => undecided
                .rehearse(self.server.cluster(), &project, &rendered, project::DEFAULT_KUBERNETES, &Progress::default())
                .await
                .unwrap(),
            None => Vec::new(),
        };
        let errors = |findings: Vec<engine::Finding>| {
            findings.into_iter().filter(|one| one.is_error()).map(|one| one.message).collect()
        };
        (errors(preview.findings), errors(rehearsed))
    }
}

#[tokio::test]
async fn each_applier_is_refused_an_immutable_change_before_it_is_made() {
    let bench = Bench::new().await;
    for applier in ["client", "server", "helm3", "helm4"] {
        let frozen = |word| format!("{}immutable: true\n", config_map(applier, word));
        bench.files.chart(&frozen("one")).workloads(&format!("{{{applier}: {{chart: ./chart, applier: {applier}}}}}"));
        assert_eq!(bench.errors().await, (vec![], vec![]));
        bench.apply().await;
        bench.files.chart(&frozen("two"));
        let (live, rehearsed) = bench.errors().await;
        let (errors, none) = if applier == "helm3" { (rehearsed, live) } else { (live, rehearsed) };
        assert!(
            errors.len() == 1 && errors[0].contains("immutable") && none.is_empty(),
            "{applier}: {errors:?} {none:?}"
        );
        assert_eq!(bench.kubectl(&format!("get configmap {applier} --output=jsonpath={{.data.value}}")).await, "one");
    }
}

#[tokio::test]
async fn what_comes_with_its_crd_and_namespace_is_rehearsed() {
    let bench = Bench::new().await;
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: pies.example.com}, spec: {group: example.com,
      scope: Namespaced, names: {kind: Pie, plural: pies}, versions: [{name: v1, served: true, storage: true,
      schema: {openAPIV3Schema: {type: object, properties: {slices: {type: integer}}}}}]}}";
    let pie = |slices| {
        format!("{crd}\n---\n{{apiVersion: example.com/v1, kind: Pie, metadata: {{name: apple}}, slices: {slices}}}")
    };
    bench.files.write("all.yaml", &pie("many")).workloads("{pies: {path: all.yaml, namespace: kitchen}}");
    let (live, rehearsed) = bench.errors().await;
    assert!(live.is_empty() && rehearsed.len() == 1 && rehearsed[0].contains("slices"), "{live:?} {rehearsed:?}");
    bench.files.write("all.yaml", &pie("8"));
    assert_eq!(bench.errors().await, (vec![], vec![]));
}

#[tokio::test]
async fn a_hand_edit_is_drift_and_the_diff_keeps_secrets() {
    let bench = Bench::new().await;
    let login = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: open-sesame}}\n";
    bench.files.chart(&(config_map("notes", "one") + login)).workloads("{app: {chart: ./chart}}");
    bench.apply().await;
    bench.kubectl("label configmap notes theirs=fine").await;
    assert_eq!(bench.changes().await, [""; 0]);
    bench.kubectl(r#"patch configmap notes --patch={"data":{"value":"edited"}}"#).await;
    bench.kubectl(r#"patch secret login --patch={"stringData":{"password":"their-own-word"}}"#).await;
    assert_eq!(
        bench.changes().await,
        ["update workload/app: drift in Secret/login (data.password), ConfigMap/notes (data.value)"]
    );
    let hunks: String = bench.preview().await.diff.into_iter().map(|diff| diff.hunks).collect();
    assert!(
        hunks.contains("-  value: edited\n+  value: one") && hunks.contains("(changed)") && !hunks.contains("b3Blbi1z"),
        "{hunks}"
    );
    bench.apply().await;
    assert_eq!(bench.kubectl("get configmap notes --output=jsonpath={.data.value}").await, "one");
}
