//! The kubeconfig that the user's own distribution has on a machine.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use model::Instance;
use programs::{Host, Script};
use project::KubeconfigSource;
use serde_json::{Map, Value, json};
use url::Url;

const CLUSTER_KEYS: [&str; 3] = ["server", "certificate-authority-data", "tls-server-name"];
const USER_KEYS: [&str; 5] = ["client-certificate-data", "client-key-data", "token", "username", "password"];
/// These change nothing about who is trusted, and are left out.
const IDLE_KEYS: [&str; 2] = ["extensions", "disable-compression"];

/// Its current context. Nothing is kept that would have this host run a program or read a file for the machine.
pub struct MachineKubeconfig {
    server: Url,
    cluster: Map<String, Value>,
    user: Map<String, Value>,
}

impl MachineKubeconfig {
    /// The text that `source` stands for on `host`.
    pub async fn read(host: &Host, source: &KubeconfigSource) -> Result<String> {
        let script = match source {
            KubeconfigSource::File { file, .. } => Script::new(&[]).call("cat", &[&file.to_string_lossy()]),
            KubeconfigSource::Command { command, .. } => {
                Script::new(&[]).call("command --", &Vec::from_iter(command.iter().map(String::as_str)))
            }
            KubeconfigSource::Output { .. } => bail!("a stack's output is on no machine"),
        };
        host.run("read the kubeconfig", &script, Duration::from_secs(60)).await
    }

    /// None for a text that is no kubeconfig, as one that is still being written. No error quotes it.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        let whole = yaml::parse_one(text).map(|node| node.to_json()).unwrap_or_default();
        let entry = |kind: &str, name: &Value| {
            let all = whole[format!("{kind}s")].as_array()?;
            all.iter().find(|entry| entry["name"] == *name)?[kind].as_object().cloned()
        };
        let current = entry("context", &whole["current-context"]).map(Value::Object).unwrap_or_default();
        let Some((cluster, user)) = entry("cluster", &current["cluster"]).zip(entry("user", &current["user"])) else {
            return Ok(None);
        };
        let (cluster, user) = (only(cluster, &CLUSTER_KEYS)?, only(user, &USER_KEYS)?);
        let server = cluster.get("server").and_then(|server| Url::parse(server.as_str()?).ok());
        let server = server.filter(|url| url.scheme() == "https").context("its `server` is no https:// address")?;
        Ok(Some(Self { server, cluster, user }))
    }

    fn host(&self) -> &str {
        self.server.host_str().unwrap_or_default()
    }

    fn port(&self) -> u16 {
        self.server.port_or_known_default().unwrap_or_default()
    }

    /// The server's `HOST:PORT` as the machine sees it.
    pub fn address_there(&self) -> String {
        format!("{}:{}", self.host(), self.port())
    }

    /// The same from here: where the server is `machine` itself, at the address that we reach that at.
    pub fn address_here(&self, machine: &Instance) -> String {
        let is_itself = match self.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address.is_unspecified() || address == machine.address,
            Err(_) => ["localhost", &machine.tags.name].contains(&self.host()),
        };
        match is_itself {
            true => format!("{}:{}", machine.public.unwrap_or(machine.address), self.port()),
            false => self.address_there(),
        }
    }

    /// A kubeconfig called `name` that connects to `address`, and asks the certificate for the name that the machine does.
    pub fn leading_to(&self, address: &str, name: &str) -> Result<String> {
        let mut cluster = self.cluster.clone();
        cluster.insert(
            "server".to_owned(),
            format!("https://{address}{}", self.server.path().trim_end_matches('/')).into(),
        );
        if address != self.address_there() {
            cluster.entry("tls-server-name").or_insert(self.host().trim_matches(['[', ']']).into());
        }
        Ok(yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": self.user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "current-context": name,
        }))?)
    }
}

fn only(mut settings: Map<String, Value>, known: &[&str]) -> Result<Map<String, Value>> {
    settings.retain(|key, value| !IDLE_KEYS.contains(&key.as_str()) && !value.is_null() && *value != false);
    for key in settings.keys() {
        ensure!(
            known.contains(&key.as_str()),
            "it has `{:.40}`, but may hold only a server, its CA and credentials, all within it; \
             `kubectl config view --raw --flatten` puts files in",
            key.escape_debug().to_string()
        );
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use model::{Power, Tags};

    use super::*;

    fn written(server: &str, user: &str) -> String {
        format!(
            "current-context: b
contexts: [{{name: a, context: {{cluster: a, user: a}}}}, {{name: b, context: {{cluster: b, user: b}}}}]
clusters: [{{name: a, cluster: {{server: 'https://other'}}}}, {{name: b, cluster: {{server: '{server}'}}}}]
users: [{{name: a, user: {{exec: {{command: unused}}}}}}, {{name: b, user: {user}}}]"
        )
    }

    #[test]
    fn a_server_on_the_machine_is_reached_at_its_address_under_the_name_that_it_had() {
        let tags = json!({"name": "master", "pool": "", "role": "worker", "cores": 1, "memory": 1, "protect": false, "user": ""});
        let tags: Tags = serde_json::from_value(tags).unwrap();
        let made = Instance::new(tags, [192, 0, 2, 2].into(), Power::Running);
        let machine = Instance { public: Some([198, 51, 100, 2].into()), ..made };
        for (server, expected, name) in [
            ("https://127.0.0.1:16443", "https://198.51.100.2:16443", json!("127.0.0.1")),
            ("https://[::1]:6443", "https://198.51.100.2:6443", json!("::1")),
            ("https://localhost", "https://198.51.100.2:443", json!("localhost")),
            ("https://master:6443/", "https://198.51.100.2:6443", json!("master")),
            ("https://192.0.2.2:6443", "https://198.51.100.2:6443", json!("192.0.2.2")),
            ("https://api.example.com:6443/k8s", "https://api.example.com:6443/k8s", Value::Null),
        ] {
            let read = MachineKubeconfig::parse(&written(server, "{token: t}")).unwrap().unwrap();
            let text = read.leading_to(&read.address_here(&machine), "lab").unwrap();
            let cluster = yaml::parse_one(&text).unwrap().to_json()["clusters"][0]["cluster"].take();
            assert_eq!((&cluster["server"], &cluster["tls-server-name"]), (&json!(expected), &name));
            assert!(!text.contains("unused") && !text.contains("other"));
        }
    }

    #[test]
    fn no_program_file_or_plain_connection_is_taken_from_a_machine() {
        for (server, user, cause) in [
            ("https://a", "{exec: {command: 'true'}}", "`exec`"),
            ("https://a", "{tokenFile: token}", "`tokenFile`"),
            ("https://a", "{client-key: key.pem}", "`client-key`"),
            ("http://a", "{token: t}", "no https://"),
        ] {
            let error = MachineKubeconfig::parse(&written(server, user)).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_file_that_is_half_written_is_waited_for() {
        let whole = written("https://a", "{token: t}");
        assert!((0..whole.len()).all(|length| MachineKubeconfig::parse(&whole[..length]).unwrap().is_none()));
    }
}
