//! What the server refuses, and what it takes and should not: kinds of change beyond the measured cases.

use crate::lab::{Lab, config_map, deployment, object, place, queue, queue_crd, text};

#[test]
fn helm_gives_up_all_of_its_refusals_and_its_hooks() {
    let lab = Lab::project("workloads: {three: {chart: ./three, applier: helm3}, four: {chart: ./four}}");
    for name in ["three", "four"] {
        let hook =
            "  annotations: {helm.sh/hook: pre-upgrade}\nspec: {template: {spec: {containers: [{name: a, image: a}]}}}";
        let additions = [
            object("v1", "Service", &format!("{name}-port"), "spec: {ports: [{port: 99999, targetPort: 80}]}"),
            config_map(&format!("{name}_name"), ""),
            object("batch/v1", "Job", &format!("{name}-hook"), hook),
        ];
        let template = format!("{name}/templates/all.yaml");
        lab.chart(name, &deployment(name, "", "")).change(&template, &format!("app: {name}"), "app: other");
        lab.after(&format!("{name}/templates/more.yaml"), &additions.concat());
    }
    let refused = ["ConfigMap/four_name", "ConfigMap/three_name", "Deployment/four", "Deployment/three"]
        .into_iter()
        .chain(["Job/four-hook", "Job/three-hook", "Service/four-port", "Service/three-port"]);
    assert_eq!(lab.check(1).found(), refused.map(|object| format!("refused {object}")).collect::<Vec<_>>());
}

#[test]
fn the_real_chart_is_upgraded_with_its_lookups() {
    let secret = "immutable: true
{{- $old := lookup \"v1\" \"Secret\" .Release.Namespace \"key\" }}
data: {key: {{ if $old }}{{ $old.data.key }}{{ else }}{{ randAlpha 16 | b64enc }}{{ end }}}";
    let guard =
        "{{ if and .Release.IsUpgrade (eq .Values.step \"leap\") }}{{ fail \"upgrade one step at a time\" }}{{ end }}";
    let lab = Lab::project("workloads: {app: {chart: ./app, values: {step: one}}}");
    lab.chart("app", &(object("v1", "Secret", "key", secret) + guard));
    lab.change("hullwright.yaml", "step: one", "step: two");
    assert_eq!(lab.check(0).found(), Vec::<String>::new());
    lab.change("hullwright.yaml", "step: two", "step: leap");
    let report = lab.check(1);
    assert_eq!(report.found(), ["refused"]);
    assert!(text(&report.finding("refused")["message"]).contains("upgrade one step at a time"));
}

#[test]
fn a_fault_of_the_base_is_not_new_and_hides_no_other() {
    let lab = Lab::project("workloads: {app: {chart: ./app}}");
    lab.chart("app", &(config_map("Bad", "") + &config_map("fixed", "immutable: true\ndata: {a: one}")));
    lab.after("app/templates/more.yaml", &config_map("more", ""));
    let report = lab.check(0);
    assert_eq!(report.found(), ["refused ConfigMap/Bad"]);
    assert_eq!(report.finding("refused")["new"], false);
    lab.change("app/templates/all.yaml", "a: one", "a: two");
    let run = lab.check_with(&[]).exits(1).says("field is immutable").says("not new: the base has it too");
    run.says("Failed: 1 error, 0 warnings, 1 error that the base has too.");
}

#[test]
fn a_change_is_held_against_the_unchanged_units_that_rest_on_it() {
    let lab = Lab::project(
        "workloads: {ground: {path: ground}, agent: {path: agent}, queue: {path: queue}, far: {path: far}, \
         port: {path: port}}",
    );
    let service = |name| object("v1", "Service", name, "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}");
    let namespace = object("v1", "Namespace", "apps", "  labels: {pod-security.kubernetes.io/enforce: privileged}");
    lab.both("ground/all.yaml", &(namespace + &queue_crd()));
    lab.both("agent/all.yaml", &deployment("agent", "  namespace: apps", "hostNetwork: true"));
    lab.both("queue/all.yaml", &queue("orders", 8)).both("far/all.yaml", &config_map("far", ""));
    lab.both("port/all.yaml", &service("first")).after("ground/service.yaml", &service("second"));
    lab.change("ground/all.yaml", "privileged", "baseline").change("ground/all.yaml", "maximum: 9", "maximum: 5");
    let report = lab.check(1);
    let found = ["pods-refused Deployment/agent", "refused Service/second", "refused-when-new Queue/orders"];
    assert_eq!(report.found(), found);
    assert_eq!(place(report.finding("refused-when-new")), "queue/all.yaml:7");
    assert_eq!(report.unit("workload/agent")["status"], "checked");
    assert_eq!(report.unit("workload/far")["status"], "unchanged");
    assert_eq!(report.unit("workload/port")["status"], "unchanged");
}

#[test]
fn policies_limits_and_accounts_of_unchanged_units_are_in_force() {
    let lab = Lab::project("workloads: {app: {path: app}, rules: {path: rules}}");
    let policy = "spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [services], operations: [CREATE, UPDATE]}]
  validations: [{expression: object.spec.type != params.data.banned, message: not that type}]";
    let binding = "spec:
  policyName: types
  validationActions: [Deny]
  paramRef: {name: banned, namespace: default, parameterNotFoundAction: Deny}";
    let rules = [
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "types", policy),
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "types", binding),
        config_map("banned", "data: {banned: NodePort}"),
        object("v1", "ServiceAccount", "known", ""),
        object("v1", "Namespace", "tight", ""),
        object("v1", "ResourceQuota", "cpu", "  namespace: tight\nspec: {hard: {limits.cpu: '1'}}"),
    ];
    lab.both("rules/all.yaml", &rules.concat());
    let service = object("v1", "Service", "web", "spec: {type: ClusterIP, ports: [{port: 80}]}");
    lab.both("app/all.yaml", &(service + &deployment("fine", "", "serviceAccountName: known")));
    lab.change("app/all.yaml", "ClusterIP", "NodePort");
    let more = deployment("typo", "", "serviceAccountName: knwon") + &deployment("greedy", "  namespace: tight", "");
    let report = lab.after("app/more.yaml", &more).check(1);
    assert_eq!(
        report.found(),
        ["pods-refused Deployment/greedy", "pods-refused Deployment/typo", "refused Service/web"]
    );
    assert!(text(&report.finding("refused")["message"]).contains("not that type"));
}

#[test]
fn what_a_merge_leaves_behind_and_the_servers_warnings_are_passed_on() {
    let lab = Lab::project("workloads: {app: {path: app, applier: client}}");
    let account = object("v1", "ServiceAccount", "own", "");
    lab.both("app/all.yaml", &(account + &deployment("web", "", "serviceAccountName: own, dnsPolicy: Default")));
    lab.change("app/all.yaml", "serviceAccountName: own, dnsPolicy: Default", "");
    lab.after("app/old.yaml", &deployment("old", "", "nodeSelector: {beta.kubernetes.io/os: linux}"));
    let report = lab.check(0);
    assert!(text(&report.finding("left-behind")["message"]).contains(r#"stays "own", where a fresh install has none"#));
    assert!(
        text(&report.finding("falls-back-to-default")["message"])
            .contains(r#""Default" to its default, "ClusterFirst""#)
    );
    assert!(text(&report.finding("server-warning")["message"]).contains("deprecated since v1.14"));
}

#[test]
fn a_first_install_brings_its_own_namespace_kinds_and_pods() {
    let lab =
        Lab::project("workloads: {user: {path: user}, app: {chart: ./app}, crds: {chart: ./crds, applier: helm3}}");
    let pod = object("v1", "Pod", "bare", "  namespace: own\nspec: {containers: [{name: a, image: a}]}");
    lab.chart("app", &(object("v1", "Namespace", "own", "") + &pod + &queue("fits", 1))).chart("crds", &queue_crd());
    lab.after("user/all.yaml", &(queue("large", 10) + &config_map("guest", "  namespace: own")));
    let report = lab.install(1);
    assert_eq!(report.found(), ["refused Queue/large"]);
    assert!(text(&report.0["assumptions"][0]).contains("first install"));
}

#[test]
fn a_changed_schema_is_in_force_where_a_policy_admits_no_other_crd() {
    let lab = Lab::project("workloads: {ground: {path: ground}, queue: {path: queue, needs: [ground]}}");
    let policy = "spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apiextensions.k8s.io], apiVersions: [v1], resources: ['*'], operations: ['*']}]
  validations: [{expression: object.spec.group == 'lab.example'}]";
    let rules = [
        ("ValidatingAdmissionPolicy", policy),
        ("ValidatingAdmissionPolicyBinding", "spec: {policyName: own, validationActions: [Deny]}"),
    ];
    let rules = rules.map(|(kind, spec)| object("admissionregistration.k8s.io/v1", kind, "own", spec));
    lab.both("ground/all.yaml", &(rules.concat() + &queue_crd())).both("queue/all.yaml", &queue("orders", 4));
    lab.change("ground/all.yaml", "maximum: 9", "maximum: 5").change("queue/all.yaml", "size: 4", "size: 8");
    assert_eq!(lab.check(1).found(), ["refused Queue/orders"]);
}

#[test]
fn helms_refusals_name_their_objects_and_a_chart_may_read_all_values_at_once() {
    let lab = Lab::project(
        "workloads:
  hooked: {chart: ./hooked}
  typed: {chart: ./typed, applier: helm3}
  whole: {chart: ./whole, values: {any: one}}",
    );
    lab.chart("hooked", &config_map("seed", "  annotations: {helm.sh/hook: pre-install}"));
    lab.change("hooked/templates/all.yaml", "helm.sh/hook", "note");
    lab.chart("typed", &(config_map("fine", "") + &config_map("typed", "  labels: {tier: one}")));
    lab.change("typed/templates/all.yaml", "tier: one", "tier: 1");
    lab.chart("whole", &config_map("whole", "data: {all: {{ toJson .Values | quote }} }")).change(
        "hullwright.yaml",
        "any: one",
        "other: two",
    );
    assert_eq!(lab.check(1).found(), ["refused ConfigMap/seed", "refused ConfigMap/typed"]);
}
