//! `path` workloads.

use serde_json::json;

use crate::bench::{Bench, NAMESPACE, config_map};

#[tokio::test]
async fn only_what_hullwright_made_and_nobody_wants_is_pruned() {
    let bench = Bench::new().await;
    bench.kubectl("create configmap adopted").await;
    let maps = |names: &[&str]| names.iter().map(|name| config_map(name, "one")).collect::<String>();
    bench
        .files
        .workloads("{a: {path: a}, b: {path: b, applier: client, needs: [a]}}")
        .write("b/all.yaml", &maps(&["b"]));
    bench.files.write("a/all.yaml", &maps(&["a", "adopted", "dropped", "moved", "replaced"]));
    assert_eq!(bench.changes().await, ["create workload/a: 5 objects", "create workload/b: 1 object"]);
    bench.apply().await;

    bench.kubectl("delete configmap b replaced").await;
    bench.kubectl("create configmap replaced --from-literal=value=one").await;
    assert_eq!(bench.changes().await, ["update workload/b: missing: ConfigMap/b"]);
    bench.files.write("a/all.yaml", &(config_map("a", "two") + NAMESPACE)).write("b/all.yaml", &maps(&["b", "moved"]));
    let uid = async || bench.kubectl("get configmap moved --output=jsonpath={.metadata.uid}").await;
    let before = uid().await;
    let expected = "update workload/a: changes ConfigMap/a; adds Namespace/data; deletes ConfigMap/dropped";
    assert_eq!(bench.changes().await[0], expected);
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "a adopted b moved replaced");
    assert_eq!(uid().await, before);

    bench.files.write("a/all.yaml", "a: [").workloads("{a: {path: a}}");
    assert_eq!(bench.changes().await, Vec::<String>::new(), "nothing goes while a unit does not render");

    bench.files.workloads("{}");
    let changes = bench.changes().await;
    assert_eq!(changes[0], "delete workload/b: no longer in the project; deletes ConfigMap/b, ConfigMap/moved");
    assert_eq!(changes[1], "!delete workload/a: no longer in the project; deletes Namespace/data, ConfigMap/a");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "adopted replaced");
}

#[tokio::test]
async fn an_unhealthy_unit_names_its_pod_and_is_taken_up_again() {
    let bench = Bench::new().await;
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "web"}]}});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
    bench.files.workloads("{web: {path: web, timeout: 1s}}").write("web/all.yaml", &deployment.to_string());
    bench.kubectl("create serviceaccount default").await;
    let uid = bench.kubectl("run web-1 --image=web --labels=app=web --output=jsonpath={.metadata.uid}").await;
    let involved = json!({"kind": "Pod", "namespace": "default", "name": "web-1", "uid": uid});
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"},
        "involvedObject": involved, "reason": "Failed", "message": "no such image",
    });
    bench.feed("create --filename=-", &event.to_string()).await;
    let error = bench.try_apply().await.unwrap_err().to_string();
    assert!(error.starts_with("not healthy after 1 s: Deployment/web"), "{error}");
    assert!(error.contains("Pod/web-1 is Pending") && error.contains("event Failed: no such image"), "{error}");
    assert!(bench.changes().await[0].starts_with("update workload/web: Deployment/web is not healthy"));
    assert!(!bench.status().await[0].ready);

    let counts = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    bench
        .kubectl(&format!(
            "patch deployment web --subresource=status --type=merge --patch={}",
            json!({"status": counts})
        ))
        .await;
    assert_eq!(bench.changes().await, ["update workload/web: the last apply did not finish"]);
    bench.apply().await;
    assert!(bench.status().await[0].ready);
}

#[tokio::test]
async fn the_server_admits_only_its_own_token() {
    let bench = Bench::new().await;
    let served = bench.server.cluster().api_versions().await.unwrap();
    assert!(served.contains(&"apps/v1".into()) && served.contains(&"apps/v1/Deployment".into()));
    let mut kubeconfig: serde_json::Value =
        serde_json::from_slice(&fs_err::read(bench.server.kubeconfig()).unwrap()).unwrap();
    for user in [json!({}), json!({"token": "guess"})] {
        kubeconfig["users"][0]["user"] = user;
        let file = bench.server.kubeconfig().with_extension("stranger");
        fs_err::write(&file, kubeconfig.to_string()).unwrap();
        let stranger = api::Cluster::connect(&file, &bench.files.programs, &project::DEFAULT_KUBERNETES).await;
        assert_eq!(stranger.unwrap().value_sources().await.unwrap_err().to_string(), "Unauthorized");
    }
}
