//! Secrets in etcd, encrypted by the API servers with a key that only the control planes and backups hold.
//!
//! A new cluster writes with the key from the start. One that exists gets it in two rounds, so that no API server
//! writes what another cannot read: each learns to read with it when it is reconfigured, and then all write with it.

use std::time::Duration;

use anyhow::Result;
use model::{Facts, NodeSettings, Overrides};
use programs::Host;
use serde_json::{Value, json};

use crate::etcd;
use crate::files::EXCLUSIVELY;
use crate::kubeadm::{self, ADMIN_KUBECONFIG, API_PORT};

const ARGUMENT: &str = Overrides::ENCRYPTION;
/// Among the cluster's keys, which kubeadm mounts into the API server's pod.
const FILE: &str = "/etc/kubernetes/pki/encryption.yaml";
/// Says that etcd holds no Secret in the clear. Like the key, it passes to new control planes and into backups.
const DONE: &str = "/etc/kubernetes/pki/encryption.done";
const FUNCTIONS: &str = include_str!("node/encryption.sh");
const LIMIT: Duration = Duration::from_secs(900);
/// The API server reads the file once a minute.
const RELOAD_SECONDS: u32 = 240;
/// Sets `secrets` to where etcd keeps them.
const PREFIX: &str = r#"prefix=$(sed -n 's/^ *- --etcd-prefix=//p' /etc/kubernetes/manifests/kube-apiserver.yaml | tail -n 1)
prefix=${prefix:-/registry} prefix=/${prefix#/} secrets=${prefix%/}/secrets/
"#;

/// The configuration that the control plane runs with, if hullwright's would not read what that has written.
pub fn unknown_in_use(facts: &Facts) -> Option<&str> {
    facts.other("encryption-in-use").filter(|file| !file.is_empty() && *file != FILE)
}

/// What the API server's `extraArgs` need.
pub(crate) fn arguments(overrides: &Overrides) -> Vec<Value> {
    let ours = [(ARGUMENT.to_owned(), FILE), (format!("{ARGUMENT}-automatic-reload"), "true")];
    let ours = ours.into_iter().filter(|_| overrides.own_encryption().is_none());
    ours.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// Commands that give the first control plane a key, unless its backup has brought one.
pub(crate) fn found(node: &NodeSettings, is_empty: bool) -> String {
    if node.overrides.own_encryption().is_some() {
        return String::new();
    }
    let done = if is_empty { format!(": >{DONE}\n") } else { String::new() };
    format!("{FUNCTIONS}[ -e {FILE} ] || head -c 32 /dev/urandom | add_key\nwrite_with_key\n{done}")
}

/// Commands that go before a control plane of a cluster that exists is given the project's settings.
pub(crate) fn prepare(node: &NodeSettings) -> String {
    match node.overrides.own_encryption() {
        None => format!("{FUNCTIONS}ensure_key\n"),
        Some(own) => {
            let file = path_on_node(&node.overrides, own);
            format!("{FUNCTIONS}require_key_in {}\nrm -f {DONE}\n", shell_words::quote(&file))
        }
    }
}

/// Commands that go before kubeadm gives a control plane the cluster's settings, which another may have changed.
pub(crate) fn prepare_for_clusters_settings(node: &NodeSettings) -> String {
    if node.overrides.own_encryption().is_none() { prepare(node) } else { String::new() }
}

fn path_on_node(overrides: &Overrides, in_pod: &str) -> String {
    let volumes = overrides.kubeadm.get("apiServer").and_then(|server| server["extraVolumes"].as_array());
    let on_node = |volume: &Value| {
        let below = in_pod.strip_prefix(volume["mountPath"].as_str()?.trim_end_matches('/'))?;
        let top = volume["hostPath"].as_str().filter(|_| below.is_empty() || below.starts_with('/'))?;
        Some(format!("{top}{below}"))
    };
    volumes.into_iter().flatten().find_map(on_node).unwrap_or_else(|| in_pod.to_owned())
}

/// Fails unless the API servers of all `control_planes` run with the same key.
pub async fn require_one_key(control_planes: &[Host]) -> Result<()> {
    let script = format!(
        "{FUNCTIONS}grep -qszxF -f <(echo --{ARGUMENT}={FILE}) /proc/[0-9]*/cmdline ||
            {{ echo 'its API server does not run with the key for Secrets' >&2; exit 1; }}
        {{ echo {}; key; }} | sha256sum",
        system::random_hex(16)?
    );
    let asked = control_planes.iter().map(|host| host.run("compare the key for Secrets", &script, LIMIT));
    let digests = futures::future::try_join_all(asked).await?;
    let odd = digests.iter().position(|digest| *digest != digests[0]);
    odd.map_or(Ok(()), |odd| {
        anyhow::bail!("{} and {} have different keys in {FILE}", control_planes[0].name, control_planes[odd].name)
    })
}

/// Makes the control plane's API server write with the key, and waits until a Secret that it stores shows that.
pub async fn start_writing(host: &Host, node: &NodeSettings) -> Result<()> {
    let (address, tools) = (node.address, etcd::tools(etcd::OWN_IMAGE));
    let script = format!(
        r#"{EXCLUSIVELY}{FUNCTIONS}{tools}{PREFIX}write_with_key
probe=hullwright-probe-{address}
ask() {{ kubectl --kubeconfig {ADMIN_KUBECONFIG} --server https://{address}:{API_PORT} --request-timeout 10s -n kube-system "$@"; }}
withdraw() {{ ask delete secret $probe --ignore-not-found --wait=false >/dev/null; }}
encrypts() {{
    withdraw && ask create secret generic $probe >/dev/null &&
        etcdctl get "${{secrets}}kube-system/$probe" --write-out fields | grep '^"Value" : "k8s:enc:' >/dev/null && withdraw
}}
until=$((SECONDS + {RELOAD_SECONDS}))
until said=$(encrypts 2>&1); do
    [ $SECONDS -lt $until ] || {{ withdraw || true; echo "its API server does not encrypt Secrets: $said" >&2; exit 1; }}
    sleep 5
done"#
    );
    host.run("turn on the encryption of Secrets", &script, LIMIT).await.map(drop)
}

/// `NAMESPACE/NAME` of each Secret that etcd holds in the clear. No value leaves the machine.
pub async fn in_the_clear(host: &Host) -> Result<Vec<String>> {
    let list = r#"etcdctl get --command-timeout 5m --prefix "$secrets" --write-out fields | awk -F '"' -v secrets="$secrets" '
        $2 == "Key" { name = substr($4, length(secrets) + 1) }
        $2 == "Value" && $4 !~ /^k8s:enc:/ { print name }
        $2 == "Count" { is_whole = 1 }
        END { exit !is_whole }'"#;
    let script = [&etcd::tools(etcd::OWN_IMAGE), PREFIX, list].concat();
    Ok(host.run("list the Secrets that lie in the clear", &script, LIMIT).await?.lines().map(str::to_owned).collect())
}

/// Takes the earlier revisions of all objects out of the control plane's etcd, which pauses for that.
pub async fn forget_history(host: &Host) -> Result<()> {
    let compact = r#"compact() {
    revision=$(etcdctl get none --write-out fields | sed -n 's/^"Revision" : //p') &&
        etcdctl compact --command-timeout 5m --physical "$revision" && etcdctl defrag --command-timeout 5m
}
rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*
"#;
    let script = [EXCLUSIVELY, &etcd::tools(etcd::OWN_IMAGE), compact, &kubeadm::repeated("compact")].concat();
    host.run("compact etcd", &script, LIMIT).await.map(drop)
}

/// Records on the control plane that no Secret lies in the clear.
pub async fn note_done(host: &Host) -> Result<()> {
    host.run("record that Secrets are encrypted", &format!(": >{DONE}"), LIMIT).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubernetes(api_server: Value) -> Overrides {
        Overrides { kubeadm: [("apiServer".to_owned(), api_server)].into_iter().collect(), ..Overrides::default() }
    }

    #[test]
    fn the_users_own_configuration_takes_the_place_of_ours() {
        let other = kubernetes(json!({"extraArgs": [{"name": "v", "value": "2"}]}));
        assert_eq!(arguments(&other)[0], json!({"name": ARGUMENT, "value": FILE}));
        let own = kubernetes(json!({
            "extraArgs": [{"name": ARGUMENT, "value": "/etc/enc/kms.yaml"}],
            "extraVolumes": [{"mountPath": "/etc/en", "hostPath": "/no"}, {"mountPath": "/etc/enc/", "hostPath": "/srv/keys"}],
        }));
        assert!(arguments(&own).is_empty());
        assert_eq!(path_on_node(&own, own.own_encryption().unwrap()), "/srv/keys/kms.yaml");
    }

    #[test]
    fn control_planes_agree_on_a_key_read_before_they_write_and_never_replace_it() {
        let folder = tempfile::tempdir().unwrap();
        let run = |machine: &str, script: &str| {
            let root = folder.path().join(machine);
            ["pki", "manifests"].iter().for_each(|part| fs_err::create_dir_all(root.join(part)).unwrap());
            let script = format!("{FUNCTIONS}{script}").replace("/etc/kubernetes", root.to_str().unwrap());
            let ran = std::process::Command::new("bash").args(["-euo", "pipefail", "-c", &script]).output().unwrap();
            let [said, complaint] = [ran.stdout, ran.stderr].map(|text| String::from_utf8(text).unwrap());
            if ran.status.success() { Ok(said) } else { Err(complaint) }
        };
        let providers = |text: String| yaml::parse_one(&text).unwrap().to_json()["resources"][0]["providers"].take();
        let first = |machine, cluster| {
            let script = format!("echo {cluster} >/etc/kubernetes/pki/sa.key; ensure_key; cat {FILE}");
            providers(run(machine, &script).unwrap())
        };
        let reading = first("one", "ours");
        assert_eq!(reading[0], json!({"identity": {}}));
        assert!(reading == first("two", "ours") && reading != first("three", "theirs"));
        assert_eq!(first("one", "rotated"), reading);

        let writing = run("one", &format!("write_with_key; write_with_key; ensure_key; cat {FILE}")).unwrap();
        assert_eq!(providers(writing), json!([reading[1], reading[0]]));
        run("one", &format!("echo '    - --{ARGUMENT}={FILE}' >$api_manifest; require_key_in {FILE}")).unwrap();
        assert!(run("one", "require_key_in ''").unwrap_err().contains("add its provider"));
        assert!(run("one", &format!("rm {FILE}; ensure_key")).unwrap_err().contains("is missing"));
    }
}
