//! Applying in a controller's place, in the ways in which that differs from a plain apply.

use crate::bench::{Bench, config_map};

#[tokio::test]
async fn a_release_moves_to_helm_4_keeps_its_values_and_is_tested() {
    let bench = Bench::new().await;
    let test = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Values.test }}', annotations: {helm.sh/hook: test}}}\n";
    let value = async || bench.kubectl("get configmap notes --output=jsonpath={.data.value}").await;
    bench.files.chart(&(config_map("notes", "{{ .Values.a }}-{{ .Values.b }}") + test));
    bench.files.flux("values: {a: one, b: one, test: tested}").workloads("{home: {flux: flux, fluxVersion: '2.7'}}");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "notes");

    bench
        .files
        .flux("values: {b: two, test: tested}, upgrade: {preserveValues: true, force: true}, test: {enable: true}");
    bench.apply().await;
    assert_eq!((&*value().await, &*bench.config_maps().await), ("one-two", "notes tested"));

    let failing = "values: {a: new, b: new, test: In_Valid}, upgrade: {remediation: {remediateLastFailure: true}}";
    bench.files.flux(&format!("{failing}, test: {{enable: true}}"));
    let error = format!("{:#}", bench.try_apply().await.unwrap_err());
    assert!(error.contains("a test of the chart has failed"), "{error}");
    assert_eq!(value().await, "one-two", "it is rolled back");
    bench.files.flux(&format!("{failing}, test: {{enable: true, ignoreFailures: true}}"));
    bench.apply().await;
    assert_eq!(value().await, "new-new");
}

#[tokio::test]
async fn an_application_prunes_first_and_takes_its_fields_to_the_server_side() {
    let bench = Bench::new().await;
    let files = |service: &str, data: &str, options: &str| {
        let application = format!(
            "{{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {{name: shop, namespace: argocd}}, spec: {{
              project: default, source: {{repoURL: 'https://git.example.com/lab.git', path: shop}},
              destination: {{server: 'https://kubernetes.default.svc', namespace: shop}},
              syncPolicy: {{automated: {{prune: true}}, syncOptions: [CreateNamespace=true, {options}],
                managedNamespaceMetadata: {{labels: {{team: {service}}}}}}}}}}}"
        );
        let objects = format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {service}}}, spec: {{type: NodePort, ports: [{{port: 80, nodePort: 30001}}]}}}}\n---\n\
             {{apiVersion: v1, kind: ConfigMap, metadata: {{name: notes}}, data: {{{data}}}}}"
        );
        bench.files.write("root/app.yaml", &application).write("shop/all.yaml", &objects);
        bench.files.workloads("{home: {argocd: root}}\nrepository: https://git.example.com/lab.git");
    };
    files("old", "a: one, b: two", "");
    bench.apply().await;
    files("new", "a: one", "ServerSideApply=true");
    bench.apply().await;
    assert_eq!(bench.kubectl("get services --namespace=shop --output=name").await, "service/new");
    assert_eq!(bench.kubectl("get configmap notes --namespace=shop --output=jsonpath={.data}").await, r#"{"a":"one"}"#);
    assert_eq!(bench.kubectl("get namespace shop --output=jsonpath={.metadata.labels.team}").await, "new");
}
