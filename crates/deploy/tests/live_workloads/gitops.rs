//! What is below an entry point, and leaving it to a controller. No controller runs here: the tests write its status.

use api::Tenant;
use serde_json::json;

use crate::bench::{Bench, config_map};

fn crd(group: &str, version: &str, kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions =
        json!([{"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}]);
    let spec =
        json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
    let metadata = json!({"name": format!("{plural}.{group}")});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
    )
}

fn controller(name: &str) -> String {
    let labels = json!({"app.kubernetes.io/name": name});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    format!(
        "---\n{}\n",
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "default", "labels": labels}, "spec": spec})
    )
}

impl Bench {
    async fn set_status(&self, object: &str, status: serde_json::Value) {
        let patch = json!({"status": status}).to_string();
        self.feed(&format!("patch {object} --subresource=status --type=merge --patch-file=/dev/stdin"), &patch).await;
    }

    async fn reason_of(&self, id: &str) -> (bool, String) {
        self.status().await.into_iter().find(|unit| unit.id == id).map(|unit| (unit.ready, unit.reason)).unwrap()
    }

    async fn start_flux(&self) {
        self.feed(
            "apply --filename=-",
            &(crd("helm.toolkit.fluxcd.io", "v2", "HelmRelease") + &controller("kustomize-controller")),
        )
        .await;
        self.kubectl("wait --for=condition=Established crd --all").await;
    }
}

#[tokio::test]
async fn helm_3_post_renders_and_a_suspended_release_is_left_alone() {
    let bench = Bench::new().await;
    let patch = r#"postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '[{"op": "add", "path": "/data/more", "value": "patched"}]'}]}}]"#;
    bench.files.chart(&config_map("notes", "one")).flux(patch).workloads("{home: {flux: flux, fluxVersion: '2.6'}}");
    bench.apply().await;
    assert_eq!(bench.kubectl("get configmap notes --output=jsonpath={.data.more}").await, "patched");
    bench.files.flux("suspend: true").chart(&config_map("notes", "two"));
    bench.apply().await;
    assert_eq!(bench.kubectl("get configmap notes --output=jsonpath={.data.value}").await, "one");
}

#[tokio::test]
async fn a_release_is_handed_to_a_flux_that_appears() {
    let bench = Bench::new().await;
    let id = "HelmRelease/default/app";
    bench.files.chart(&config_map("notes", "one")).flux("");
    bench.apply().await;
    bench.start_flux().await;
    let units = bench.files.render().await.1.units;
    let seen = deploy::observe(bench.server.cluster(), &units).await.unwrap();
    assert!(
        planner::unit_obstacles(&units, Some(&seen))[0].hint.as_ref().unwrap().contains("appliedBy"),
        "it may be another project's"
    );
    assert_eq!(
        bench.changes().await,
        [
            "create workload/home: Flux needs it in order to start, and then adopts it",
            &format!("update {id}: hands it over to Flux")
        ]
    );
    bench.feed("apply --filename=-", &bench.files.read("flux/app.yaml")).await;
    let condition = |kind: &str, status: &str, reason: &str| json!({"type": kind, "status": status, "reason": reason, "message": "it broke"});
    bench
        .set_status("helmrelease app", json!({"observedGeneration": 1, "conditions": [condition("Ready", "True", "")]}))
        .await;
    bench.apply().await;
    assert_eq!(
        bench.kubectl("get configmap notes --show-managed-fields --output=jsonpath={..manager}").await,
        "helm-controller"
    );

    bench.files.chart(&config_map("notes", "two"));
    bench.apply().await;
    assert_eq!(bench.kubectl("get configmap notes --output=jsonpath={.data.value}").await, "one", "it must not fight");

    let stalled = [condition("Ready", "False", "UpgradeFailed"), condition("Stalled", "True", "MissingRollbackTarget")];
    bench.set_status("helmrelease app", json!({"conditions": stalled})).await;
    let (ready, reason) = bench.reason_of(id).await;
    assert!(
        !ready
            && reason.contains("it broke")
            && reason.ends_with("`flux reconcile helmrelease app -n default --force`"),
        "{reason}"
    );
    assert!(bench.try_apply().await.unwrap_err().to_string().contains("--force"));
    bench.kubectl(r#"patch helmrelease app --type=merge --patch={"spec":{"interval":"2h"}}"#).await;
    assert_eq!(bench.reason_of(id).await, (false, "it broke".to_owned()), "a new generation is tried again");
}

#[tokio::test]
async fn only_the_network_is_applied_ahead_of_the_controller() {
    let bench = Bench::new().await;
    bench.files.chart(&config_map("{{ .Release.Name }}", "one")).flux("");
    bench.files.write("flux/other.yaml", &bench.files.read("flux/app.yaml").replace("name: app,", "name: other,"));
    bench
        .files
        .workloads("{home: {flux: flux, appliedBy: controller}}\nkubernetes: {network: HelmRelease/default/app}");
    let plan = bench.plan().await;
    let order: Vec<_> = plan.iter().map(|step| format!("{} {}", step.action, step.id)).collect();
    assert_eq!(order, ["create HelmRelease/default/app", "create workload/home", "run HelmRelease/default/other"]);
    bench.run(&plan[0]).await.unwrap();
    let marks =
        r"get configmaps --show-managed-fields --output=jsonpath={..manager},{..labels.helm\.toolkit\.fluxcd\.io/name}";
    assert_eq!(bench.kubectl(marks).await, "helm-controller,app");

    bench.files.write(
        "flux/app.yaml",
        &bench.files.read("flux/app.yaml").replace("interval", "storageNamespace: elsewhere, interval"),
    );
    bench.files.write("flux/other.yaml", "");
    let obstacles = planner::unit_obstacles(&bench.files.render().await.1.units, None);
    assert!(obstacles[0].message.contains("storageNamespace: default"), "{obstacles:?}");
}

const APPLICATION: &str = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: app, namespace: default}, spec: {
  destination: {server: 'https://kubernetes.default.svc', namespace: default},
  source: {repoURL: 'https://git.example.com/lab.git', path: app, targetRevision: main}, syncPolicy: {automated: {prune: true}}}}";

#[tokio::test]
async fn argo_cd_is_awaited_at_the_pushed_commit_and_unpushed_files_are_named() {
    let bench = Bench::new().await;
    bench.server.cluster().clone().serving(Tenant { guest: None, checkout: Some(bench.files.root()) });
    bench
        .files
        .write("root.yaml", APPLICATION)
        .write("app/notes.yaml", &config_map("notes", "one"))
        .workloads("{apps: {argocd: root.yaml}}");
    bench
        .feed(
            "apply --filename=-",
            &(crd("argoproj.io", "v1alpha1", "Application") + &controller("argocd-application-controller")),
        )
        .await;
    bench.kubectl("wait --for=condition=Established crd --all").await;
    bench.run(&bench.plan().await[0]).await.unwrap();

    // The work goes on in a branch that Argo CD does not follow.
    let history = "git init -q -b main; git init -q --bare ../remote; git remote add origin ../remote; git add -A; git commit -qm old
        git commit -qm new --allow-empty; git push -q origin main; git checkout -qb draft; echo '# note' >>app/notes.yaml
        git commit -qam draft; git push -qu origin draft; git rev-parse main~ main";
    let commits = bench.files.shell(history).await;
    let (old, new) = commits.split_once('\n').unwrap();
    let at = |commit: &str, sync: &str| json!({"sync": {"status": sync, "revision": commit}, "health": {"status": "Healthy"}});
    bench.set_status("application app", at(old, "Synced")).await;
    assert_eq!(
        bench.changes().await,
        [format!("run Application/default/app: waits for Argo CD: it is at {old:.8}, and {new:.8} is pushed")]
    );
    bench.set_status("application app", at(new, "Synced")).await;
    bench.apply().await;
    let preview = bench.preview().await;
    assert!(
        preview.findings[0].message.ends_with("app/notes.yaml") && preview.diff[0].object == "ConfigMap/notes",
        "{preview:?}"
    );
    assert_eq!(bench.config_maps().await, "");

    // What declares it may yet change it.
    let holder = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "holder"}});
    bench.feed("apply --filename=-", &crd("kustomize.toolkit.fluxcd.io", "v1", "Kustomization")).await;
    bench.kubectl("wait --for=condition=Established crd --all").await;
    bench.server.cluster().forget_kinds();
    bench.feed("apply --filename=-", &holder.to_string()).await;
    bench.kubectl("label application app kustomize.toolkit.fluxcd.io/name=holder kustomize.toolkit.fluxcd.io/namespace=default").await;
    bench.set_status("kustomization holder", json!({"lastAttemptedRevision": format!("main@sha1:{old}")})).await;
    let lag = format!("Kustomization/holder declares it; it is at {old:.8}, and {new:.8} is pushed");
    assert_eq!(bench.reason_of("Application/default/app").await, (false, lag));
    bench.set_status("kustomization holder", json!({"lastAttemptedRevision": format!("main@sha1:{new}")})).await;
    assert!(bench.reason_of("Application/default/app").await.0);
    let open = |kind| json!({"type": kind, "status": "Unknown"});
    bench.set_status("kustomization holder", json!({"conditions": [open("Ready")]})).await;
    assert_eq!(
        bench.reason_of("Application/default/app").await.1,
        "Kustomization/holder declares it; it is being applied"
    );
    bench.set_status("kustomization holder", json!({"conditions": [open("Ready"), open("Healthy")]})).await;
    assert!(bench.reason_of("Application/default/app").await.0);

    bench.feed("apply --filename=-", &APPLICATION.replace("name: app,", "name: parent,")).await;
    bench.kubectl("label application app kustomize.toolkit.fluxcd.io/name- app.kubernetes.io/instance=parent").await;
    bench.set_status("application parent", at(new, "OutOfSync")).await;
    bench
        .set_status(
            "application parent",
            json!({"resources": [{"kind": "Application", "name": "app", "status": "OutOfSync"}]}),
        )
        .await;
    assert_eq!(
        bench.reason_of("Application/default/app").await.1,
        "Application/parent declares it; it is being applied"
    );
    bench.set_status("application parent", json!({"operationState": {"syncResult": {"revision": new}}})).await;
    assert!(bench.reason_of("Application/default/app").await.0);

    bench.set_status("application app", at(new, "OutOfSync")).await;
    bench.set_status("application app", json!({"operationState": {"phase": "Failed", "message": "it broke"}})).await;
    assert!(bench.reason_of("Application/default/app").await.1.ends_with("`argocd app sync default/app`"));
    bench.set_status("application parent", at(old, "Synced")).await;
    assert!(bench.reason_of("Application/default/app").await.1.contains("is pushed; until then, its sync failed"));
}

#[tokio::test]
async fn an_application_goes_in_phases_and_waves() {
    let bench = Bench::new().await;
    let marked = |name: &str, marks: &str| {
        format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{{name}, annotations: {{{marks}}}}}}}\n")
    };
    let objects = [
        marked("name: after", "argocd.argoproj.io/hook: PostSync"),
        marked("name: late", "argocd.argoproj.io/sync-wave: '2'"),
        marked("name: on-failure", "argocd.argoproj.io/hook: SyncFail"),
        marked("name: middle", ""),
        marked("name: early", "argocd.argoproj.io/sync-wave: '-1'"),
        marked("generateName: before-", "argocd.argoproj.io/hook: PreSync"),
        marked("name: spent", "argocd.argoproj.io/hook: Sync, argocd.argoproj.io/hook-delete-policy: HookSucceeded"),
    ];
    bench
        .files
        .write("root.yaml", APPLICATION)
        .write("app/all.yaml", &objects.concat())
        .workloads("{apps: {argocd: root.yaml}}");
    bench.apply().await;
    let in_order = bench
        .kubectl("get configmaps --sort-by=.metadata.resourceVersion --output=jsonpath={.items[*].metadata.name}")
        .await;
    assert!(in_order.starts_with("before-") && in_order.ends_with(" early middle late after"), "{in_order}");
}

#[tokio::test]
async fn a_unit_with_unknown_values_holds_back_what_it_declares() {
    let bench = Bench::new().await;
    bench.files.chart(&config_map("notes", "one")).flux("");
    bench
        .files
        .write("apps/app.yaml", &bench.files.read("flux/app.yaml"))
        .write("apps/site.yaml", &config_map("site", "${SITE}"));
    bench.files.kustomization("prune: true, postBuild: {substitute: {SITE: here}}");
    bench.apply().await;
    bench.files.kustomization("prune: true, postBuild: {substituteFrom: [{kind: Secret, name: made-by-an-operator}]}");
    bench.files.chart(&config_map("other", "two"));
    bench.try_apply().await.unwrap();
    assert_eq!(bench.config_maps().await, "notes site");
}

#[tokio::test]
async fn a_release_goes_only_if_the_kustomization_above_it_would_prune_it() {
    let bench = Bench::new().await;
    let release = bench.files.chart(&config_map("notes", "one")).flux("").read("flux/app.yaml");
    for (settings, left) in [("prune: true", ""), ("prune: true, suspend: true", "notes"), ("prune: false", "notes")] {
        bench.files.write("apps/app.yaml", &release).kustomization("prune: true");
        bench.apply().await;
        bench.files.write("apps/app.yaml", "").kustomization(settings);
        bench.apply().await;
        assert_eq!(bench.config_maps().await, left, "{settings}");
    }
}

#[tokio::test]
async fn an_ignored_field_is_neither_drift_nor_taken_back() {
    let bench = Bench::new().await;
    let ignoring = "ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/value]}], syncPolicy: {syncOptions: [RespectIgnoreDifferences=true], ";
    bench
        .files
        .write("root.yaml", &APPLICATION.replace("syncPolicy: {", ignoring))
        .workloads("{apps: {argocd: root.yaml}}");
    bench.files.write("app/notes.yaml", &config_map("notes", "one"));
    bench.apply().await;
    bench.kubectl(r#"patch configmap notes --patch={"data":{"value":"theirs"}}"#).await;
    assert_eq!(bench.changes().await, [""; 0]);
    bench.files.write("app/notes.yaml", &(config_map("notes", "one") + "  more: two\n"));
    bench.apply().await;
    assert_eq!(bench.kubectl("get configmap notes --output=jsonpath={.data.*}").await.len(), "two theirs".len());
}

#[tokio::test]
async fn the_values_in_a_secret_of_the_cluster_are_masked() {
    let bench = Bench::new().await;
    bench
        .feed("create secret generic login --from-file=values.yaml=/dev/stdin", "auth: {token: planted/leaf!value}")
        .await;
    bench.files.chart("").flux("valuesFrom: [{kind: Secret, name: login}]");
    deploy::secrets::mask_value_sources(
        &bench.files.render().await.1.units,
        &bench.server.cluster().value_sources().await.unwrap(),
    );
    assert_eq!(engine::secrets::redact("got planted/leaf!value"), "got ***");
}
