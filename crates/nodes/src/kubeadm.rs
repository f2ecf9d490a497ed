//! kubeadm's configuration files.

use model::{Facts, NodeSettings};
use project::{API_SERVER_NAME, Role};
use serde_json::{Value, json};

use crate::api::{ABSENCE_LIMIT, taint_objects};
use crate::{artifacts, components, encryption, files};

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
/// Where every API server listens.
pub const API_PORT: u16 = 6443;
/// On every control plane, also those that joined.
pub(crate) const INIT_CONFIG: &str = "/etc/hullwright/kubeadm.yaml";
/// These two hold a token, so they live in memory and only for the join.
pub(crate) const JOIN_CONFIG: &str = "/run/hullwright/join.yaml";
pub(crate) const DISCOVERY_FILE: &str = "/run/hullwright/discovery.yaml";
pub(crate) const ADMIN_KUBECONFIG: &str = "/etc/kubernetes/admin.conf";
const LOG: &str = "/var/log/hullwright-kubeadm.log";
const REPEAT: &str = r#"repeat() {
    local until=$((SECONDS + 90))
    until "$@"; do
        [ $SECONDS -lt $until ] || return 1
        sleep 2
    done
}
"#;

fn documents(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("---\n{document:#}\n")).collect()
}

/// `call` with its output in a log, so that it runs to its end even if we do not.
pub(crate) fn logged(call: &str) -> String {
    // It is short-lived, and starts faster when it collects garbage late.
    format!("GOGC=400 {call} >{LOG} 2>&1 || {{ tail -n 20 {LOG} >&2; exit 1; }}\n")
}

/// As [`logged`], for a call that waits for the kubelet or the control plane. It ends when one of those has exited.
pub(crate) fn watched(call: &str) -> String {
    let complain = format!("grep ' has exited: ' {LOG} || tail -n 20 {LOG}");
    format!("{}GOGC=400 watched {call} >{LOG} 2>&1 || {{ {{ {complain}; }} >&2; exit 1; }}\n", components::FUNCTIONS)
}

/// As [`logged`], for a call that can be made twice. kubeadm takes the refusals of a starting API server for final.
///
/// One that fails late is not repeated: it has done its own waiting, and may have rolled an upgrade back.
pub(crate) fn repeated(call: &str) -> String {
    format!("{REPEAT}{}", logged(&format!("repeat {call}")))
}

/// Like a merge patch, but lists grow: the user's `extraArgs` come after ours.
fn extend(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Object(base), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| extend(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(more)) => base.extend(more),
        (base, more) => *base = more,
    }
}

/// The checks that look at the host's kernel and hardware, which say nothing about a container.
pub(crate) fn idle_checks(facts: &Facts) -> &'static [&'static str] {
    if facts.is_container { &["SystemVerification", "Swap", "NumCPU", "Mem"] } else { &[] }
}

fn registration(node: &NodeSettings, facts: &Facts) -> Value {
    json!({
        "name": node.machine.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "imagePullPolicy": artifacts::pull_policy(&node.source),
        "ignorePreflightErrors": idle_checks(facts),
        "kubeletExtraArgs": [{"name": "node-ip", "value": node.address}],
        "taints": taint_objects(&node.metadata),
    })
}

fn timeouts() -> Value {
    // Twice the default, for slow machines. A component that has exited is not waited for.
    json!({"kubernetesAPICall": format!("{}s", ABSENCE_LIMIT.as_secs()), "controlPlaneComponentHealthCheck": "8m"})
}

fn local_endpoint(node: &NodeSettings) -> Value {
    json!({"advertiseAddress": node.address, "bindPort": API_PORT})
}

/// What the project decides of the `ClusterConfiguration`, but for the version and its images.
fn settings(node: &NodeSettings) -> Value {
    let overrides = &node.overrides;
    let addresses = node.cluster.endpoint.into_iter().chain(node.public).map(|address| address.to_string());
    let names: Vec<_> =
        [API_SERVER_NAME.to_owned()].into_iter().chain(addresses).chain(overrides.extra_sans.clone()).collect();
    let mut settings = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterConfiguration",
        "clusterName": node.cluster_name,
        "controlPlaneEndpoint": format!("{API_SERVER_NAME}:{API_PORT}"),
        "apiServer": {"certSANs": names},
        "encryptionAlgorithm": "ECDSA-P256",
        "networking": {"podSubnet": node.cluster.pods, "serviceSubnet": node.cluster.services},
        "controllerManager": {"extraArgs": [
            {"name": "allocate-node-cidrs", "value": "false"},
            // At its default of 20 requests a second it needs seconds to start, and joins wait for it.
            {"name": "kube-api-qps", "value": "100"},
            {"name": "kube-api-burst", "value": "200"},
            // Its first try for the lease precedes its rights. By default the next one comes 2 to 4.4 s later.
            {"name": "leader-elect-retry-period", "value": "1s"},
        ]},
    });
    if let arguments @ [_, ..] = &encryption::arguments(overrides)[..] {
        settings["apiServer"]["extraArgs"] = arguments.into();
    }
    if !overrides.feature_gates.is_empty() {
        let gates: Vec<_> = overrides.feature_gates.iter().map(|(gate, on)| format!("{gate}={on}")).collect();
        let gates = json!({"extraArgs": [{"name": "feature-gates", "value": gates.join(",")}]});
        extend(&mut settings, json!({"apiServer": gates, "controllerManager": gates, "scheduler": gates}));
    }
    extend(&mut settings, json!(overrides.kubeadm));
    settings
}

/// Differs whenever a control plane has to be configured anew.
pub fn settings_digest(node: &NodeSettings) -> String {
    let mut settings = settings(node);
    settings.sort_all_objects();
    engine::sha256(settings.to_string())
}

/// Commands that write a control plane's configuration, unless kubeadm finds fault with it.
pub(crate) fn write_init(node: &NodeSettings, facts: &Facts) -> String {
    let config = init(node, facts);
    // Only the user's own settings can hold an unknown key, about which kubeadm's other commands merely warn.
    if node.overrides.kubeadm.is_empty() {
        return files::write(INIT_CONFIG, &config, "600");
    }
    let draft = format!("{INIT_CONFIG}.draft");
    let write = files::write(&draft, &config, "600");
    format!("{write}kubeadm config validate --config {draft} >/dev/null\nmv {draft} {INIT_CONFIG}\n")
}

/// Commands that pull the images of the node's version, unless it has them all. `packages` has sent its own.
pub(crate) fn pull_images(node: &NodeSettings, facts: &Facts) -> String {
    if !node.source.is_upstream() {
        return String::new();
    }
    let draft = "/run/hullwright-images.yaml";
    let unused = if node.cluster.kube_proxy { "" } else { " | grep -v /kube-proxy:" };
    format!(
        "{}wanted=$(kubeadm config images list --config {draft}{unused})
if grep -qvxF -f <(ctr --namespace k8s.io images list --quiet) <<<\"$wanted\"; then\n{}fi\n",
        files::write(draft, &init(node, facts), "600"),
        logged(&format!("kubeadm config images pull --config {draft}")),
    )
}

/// Commands that fail if the project's `kubelet` has a key that the kubelet would pass over without a word.
pub(crate) fn check_kubelet(node: &NodeSettings) -> String {
    if node.overrides.kubelet.is_empty() {
        return String::new();
    }
    let mut kubelet = json!(node.overrides.kubelet);
    extend(&mut kubelet, json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}));
    let version = format!("v{}", node.cluster.version);
    let config = documents(&[
        json!({"apiVersion": API_VERSION, "kind": "InitConfiguration", "localAPIEndpoint": local_endpoint(node)}),
        json!({"apiVersion": API_VERSION, "kind": "ClusterConfiguration", "kubernetesVersion": version}),
        kubelet,
    ]);
    let draft = "/run/hullwright-kubelet.yaml";
    format!("{}kubeadm config validate --config {draft} >/dev/null\n", files::write(draft, &config, "600"))
}

fn init(node: &NodeSettings, facts: &Facts) -> String {
    let mut proxy =
        json!({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", "mode": "nftables"});
    // By default it gathers changes for a second, in which a Service whose pods are ready still refuses connections.
    proxy["nftables"] = json!({"minSyncPeriod": "250ms"});
    if facts.is_container {
        // Zero leaves the host's connection tracking as it is.
        proxy["conntrack"] = json!({"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"});
    }
    let mut skipped = vec!["addon/coredns", "show-join-command"];
    skipped.extend((!node.cluster.kube_proxy).then_some("addon/kube-proxy"));
    let mut cluster = artifacts::kubeadm_settings(&node.source);
    extend(&mut cluster, settings(node));
    cluster["kubernetesVersion"] = format!("v{}", node.cluster.version).into();
    documents(&[
        json!({
            "apiVersion": API_VERSION,
            "kind": "InitConfiguration",
            "localAPIEndpoint": local_endpoint(node),
            "nodeRegistration": registration(node, facts),
            // kubeadm always makes a token. Nobody learns this one, and each join gets its own.
            "bootstrapTokens": [{"ttl": "1m"}],
            "skipPhases": skipped,
            "timeouts": timeouts(),
        }),
        cluster,
        json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd"}),
        proxy,
    ])
}

pub(crate) fn join(node: &NodeSettings, facts: &Facts) -> String {
    let mut join = json!({
        "apiVersion": API_VERSION,
        "kind": "JoinConfiguration",
        "nodeRegistration": registration(node, facts),
        "discovery": {"file": {"kubeConfigPath": DISCOVERY_FILE}},
        "timeouts": timeouts(),
    });
    if node.machine.role == Role::ControlPlane {
        join["controlPlane"] = json!({"localAPIEndpoint": local_endpoint(node)});
    }
    documents(&[join])
}

/// With the CA in hand, a node trusts no other server, and need not wait for a signed `cluster-info`.
pub(crate) fn discovery(authority: &str, token: &str) -> String {
    let server = format!("https://{API_SERVER_NAME}:{API_PORT}");
    documents(&[json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "joining", "user": {"token": token}}],
        "contexts": [{"name": "join", "context": {"cluster": "cluster", "user": "joining"}}],
        "current-context": "join",
    })])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_call_is_repeated_until_its_time_is_up() {
        // The shell's clock is moved on instead of slept through.
        let script = format!(
            "set -e\n{REPEAT}sleep() {{ SECONDS=$((SECONDS + 60)); }}
            works_at() {{ calls=$((calls + 1)); [ $calls = $1 ]; }}
            calls=0; repeat works_at 2; echo $calls
            calls=0; repeat works_at 9 || echo gave up"
        );
        let said = std::process::Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(said).unwrap(), "2\ngave up\n");
    }
}
