//! What Argo CD accepts and refuses when it syncs.

use crate::lab::{Lab, Report, config_map, deployment, object, place, queue, queue_crd, text};

const REPOSITORY: &str = "https://git.example.com/lab.git";

/// An Application of the folder `name`. `destination` goes on from the server, and `rest` starts on line 10.
fn application(name: &str, destination: &str, rest: &str) -> String {
    let spec = format!(
        "  namespace: argocd\nspec:\n  destination: {{server: https://kubernetes.default.svc, {destination}}}\n  \
         source: {{repoURL: '{REPOSITORY}', path: {name}}}\n{rest}"
    );
    object("argoproj.io/v1alpha1", "Application", name, &spec)
}

fn check(lab: &Lab, status: i32) -> Report {
    Report(lab.check_with(&["--format", "json", "--repository", REPOSITORY, "--entry", "root"]).exits(status).json())
}

#[test]
fn a_project_forbids_kinds_namespaces_and_sources() {
    let lab = Lab::new();
    let limits = "  namespace: argocd\nspec:
  sourceRepos: ['https://git.example.com/*']
  destinations: [{server: '*', namespace: '*'}, {server: '*', namespace: '!kube-*'}]
  clusterResourceWhitelist: [{group: '*', kind: '*Class'}]
  namespaceResourceBlacklist: [{group: '', kind: LimitRange}]";
    let names = ["fine", "wide", "far"];
    let apps = names.map(|name| application(name, "namespace: default", "  project: team")).concat();
    lab.both("root/apps.yaml", &apps)
        .both("root/project.yaml", &object("argoproj.io/v1alpha1", "AppProject", "team", limits));
    for name in names {
        lab.both(&format!("{name}/notes.yaml"), &config_map(name, ""));
    }
    lab.after("fine/class.yaml", &object("scheduling.k8s.io/v1", "PriorityClass", "low", "value: 1"));
    lab.after("wide/role.yaml", &object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", ""));
    lab.after("wide/limits.yaml", &object("v1", "LimitRange", "small", ""));
    lab.after("far/notes.yaml", &config_map("far", "  namespace: kube-system"));
    let forbidden =
        |report: Report| Vec::from_iter(report.found().into_iter().filter(|one| one.starts_with("forbidden")));
    let expected = ["forbidden ClusterRole/reader", "forbidden ConfigMap/far", "forbidden LimitRange/small"];
    let report = check(&lab, 1);
    let far = report.list("findings").iter().find(|one| one["object"] == "ConfigMap/far");
    assert_eq!(place(far.unwrap()), "far/notes.yaml:6");
    assert_eq!(forbidden(report), expected);

    // The Application itself stays as it is.
    let lab = Lab::new();
    lab.both("root/apps.yaml", &application("fine", "namespace: default", "  project: team"));
    lab.both("root/project.yaml", &object("argoproj.io/v1alpha1", "AppProject", "team", limits));
    lab.both("fine/notes.yaml", &config_map("fine", "")).change(
        "root/project.yaml",
        "git.example.com",
        "other.example.com",
    );
    assert_eq!(place(check(&lab, 1).finding("forbidden")), "root/apps.yaml:9");
}

#[test]
fn what_a_sync_does_beyond_kubectl_apply() {
    let lab = Lab::new();
    let policy = |options: &str| format!("  project: default\n  syncPolicy: {{automated: {{prune: true}}, {options}}}");
    let service = |name: &str, port: u32| {
        object("v1", "Service", name, &format!("spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}"))
    };
    let binding = |role: &str| {
        let rest = format!("roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {role}}}");
        object("rbac.authorization.k8s.io/v1", "RoleBinding", "readers", &rest)
    };
    let managed = "syncOptions: [CreateNamespace=true], managedNamespaceMetadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}";
    let apps = [
        application("plain", "namespace: default", &policy("")),
        application("last", "namespace: default", &policy("syncOptions: [PruneLast=true]")),
        application("nowhere", "", &policy("")),
        application("strict", "namespace: strict", &policy(managed)),
    ];
    lab.both("root/apps.yaml", &apps.concat());
    lab.before("plain/all.yaml", &(service("old", 30001) + &binding("one")));
    lab.after(
        "plain/all.yaml",
        &(service("new", 30001) + &binding("other") + &deployment("typo", "", "hostNetwrok: true")),
    );
    lab.before("last/all.yaml", &service("former", 30002)).after("last/all.yaml", &service("latter", 30002));
    lab.both("nowhere/named.yaml", &config_map("named", "  namespace: default"))
        .after("nowhere/bare.yaml", &config_map("bare", ""));
    lab.before("strict/web.yaml", &deployment("web", "", ""))
        .after("strict/web.yaml", &deployment("web", "", "hostPID: true"));
    let expected = [
        "missing-reference RoleBinding/readers",
        "pods-refused Deployment/web",
        "refused ConfigMap/bare",
        "refused Service/latter",
        "unknown-field Deployment/typo",
    ];
    assert_eq!(check(&lab, 1).found(), expected);
}

#[test]
fn a_hook_a_wave_or_a_custom_resource_comes_before_what_it_needs() {
    let lab = Lab::new();
    let marked = |key: &str, value: &str| format!("  annotations: {{argocd.argoproj.io/{key}: '{value}'}}");
    let job = |name: &str, account: &str| {
        let pod = format!(
            "{{restartPolicy: Never, serviceAccountName: {account}, containers: [{{name: main, image: app}}]}}"
        );
        object("batch/v1", "Job", name, &format!("{}\nspec: {{template: {{spec: {pod}}}}}", marked("hook", "PreSync")))
    };
    let account = |name: &str, rest: &str| object("v1", "ServiceAccount", name, rest);
    let mounts = |name: &str| format!("volumes: [{{name: it, configMap: {{name: {name}}}}}]");
    let app = |name| application(name, "namespace: default", "  project: default");
    lab.both("root/apps.yaml", &app("shop")).both("shop/old.yaml", &account("old", ""));
    let objects = [
        job("stuck", "new") + &account("new", ""),
        job("has-old", "old"),
        job("has-hook", "hook") + &account("hook", &marked("hook", "PreSync")),
        deployment("early", "", &mounts("late")) + &config_map("late", &marked("sync-wave", "1")),
        deployment("later", &marked("sync-wave", "2"), &mounts("late")),
        app("operator") + &queue("refused", 1),
        queue("spared", 1).replace("spec:", &(marked("sync-options", "SkipDryRunOnMissingResource=true") + "\nspec:")),
    ];
    lab.after("shop/new.yaml", &objects.concat()).after("operator/crd.yaml", &queue_crd());
    let report = check(&lab, 1);
    let expected =
        ["applied-too-late Deployment/early", "applied-too-late Job/stuck", "applied-too-late Queue/refused"];
    assert_eq!(report.found(), expected);
    assert!(report.list("findings").iter().any(|one| text(&one["message"]).contains("without ServiceAccount/new")));
}

#[test]
fn only_a_change_of_what_an_application_set_ignores_is_not_checked() {
    let set = |name: &str, ignored: &str| {
        let spec = format!(
            "  namespace: argocd\nspec:
  ignoreApplicationDifferences: [{ignored}]
  generators: [{{list: {{elements: [{{name: {name}}}]}}}}]
  template:
    metadata: {{name: '{{{{name}}}}'}}
    spec:
      project: default
      destination: {{server: https://kubernetes.default.svc, namespace: default}}
      source: {{repoURL: '{REPOSITORY}', path: {name}}}
      syncPolicy: {{automated: {{selfHeal: true}}}}"
        );
        object("argoproj.io/v1alpha1", "ApplicationSet", name, &spec)
    };
    let sets = [
        ("by-pointer", "{jsonPointers: [/spec/syncPolicy]}"),
        ("by-jq", "{jqPathExpressions: [.spec.syncPolicy.automated]}"),
        ("other-name", "{name: other, jsonPointers: [/spec/syncPolicy]}"),
        ("other-field", "{jsonPointers: [/spec/source/targetRevision]}"),
    ];
    let (lab, all) = (Lab::new(), sets.map(|(name, ignored)| set(name, ignored)).concat());
    lab.before("root/sets.yaml", &all).after("root/sets.yaml", &all.replace("selfHeal: true", "selfHeal: false"));
    for (name, _) in sets {
        lab.both(&format!("{name}/notes.yaml"), &config_map(name, ""));
    }
    lab.after("other-field/bad.yaml", &config_map("Bad", ""));
    let expected =
        ["change-not-checked Application/by-jq", "change-not-checked Application/by-pointer", "refused ConfigMap/Bad"];
    assert_eq!(check(&lab, 1).found(), expected);
}
