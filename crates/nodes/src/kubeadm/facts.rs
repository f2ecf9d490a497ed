//! What a machine says about itself, in one round trip.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use model::{Facts, FirstBoot, Membership, NodeRecord};
use programs::{Host, Script, Unreachable};
use serde_json::Value;
use system::{Probe, wait_until};

use super::script::{exclusively, for_facts};
use crate::{files, os};

const BOOT_LIMIT: Duration = Duration::from_secs(300);
/// Users' cloud-init files install packages.
const CLOUD_INIT_LIMIT: Duration = Duration::from_secs(1800);

/// Asks the machine.
pub async fn gather(host: &Host) -> Result<Facts> {
    parse(&host.run("gather facts", &ask(for_facts()), Duration::from_secs(30)).await?)
}

/// Asks the machine once nothing is changing it. The work of a run that was killed may still go on there.
pub(super) async fn once_idle(host: &Host) -> Result<Facts> {
    parse(&host.run("gather facts once it is idle", &ask(exclusively()), CLOUD_INIT_LIMIT).await?)
}

/// Waits until SSH answers and cloud-init has finished, well or not, and then asks.
pub(super) async fn after_boot(host: &Host) -> Result<Facts> {
    let script = ask(for_facts().call("await_cloud_init", &[]));
    wait_until("SSH", BOOT_LIMIT, || async {
        if !host.may_answer().await {
            return Ok(Probe::Waiting(format!("sshd at {} does not answer", host.address)));
        }
        match host.run("wait for cloud-init", &script, CLOUD_INIT_LIMIT).await {
            Err(error) if error.downcast_ref::<Unreachable>().is_some_and(Unreachable::may_pass) => {
                Ok(Probe::Waiting(error.to_string()))
            }
            answer => parse(&answer?).map(Probe::Ready),
        }
    })
    .await
}

/// Reads the lines that the facts script prints.
pub fn parse(lines: &str) -> Result<Facts> {
    let mut facts = Facts::default();
    for (name, value) in lines.lines().filter_map(|line| line.split_once(' ')) {
        take(&mut facts, name, value).with_context(|| format!("cannot read the machine's {name}"))?;
    }
    Ok(facts)
}

fn take(facts: &mut Facts, name: &str, value: &str) -> Result<()> {
    match (name, value) {
        ("booted", _) => facts.booted = systemd_time(value)?,
        ("kubelet-started", _) => facts.kubelet_started = systemd_time(value).unwrap_or_default(),
        ("version", _) => facts.version = Some(value.parse()?),
        ("certificate-expires", _) => {
            let expiry = certificate_time(value)?;
            facts.certificates_expire = Some(facts.certificates_expire.map_or(expiry, |other| other.min(expiry)));
        }
        ("cores", _) => facts.cores = value.parse()?,
        ("memory-kib", _) => facts.memory = value.parse::<u64>()?.saturating_mul(1024),
        ("container", _) => facts.is_container = true,
        ("resolver", _) => facts.resolvers.push(value.to_owned()),
        ("first-boot", "running" | "") => facts.first_boot = FirstBoot::Running,
        ("first-boot", _) => facts.first_boot = first_boot(&serde_json::from_str(value)?),
        ("artifacts", _) => facts.artifacts = Some(value.to_owned()),
        ("record", _) => match serde_json::from_str::<Value>(value)? {
            record if record["format"] == NodeRecord::FORMAT => facts.record = Some(serde_json::from_value(record)?),
            record => bail!("it has format {}, from a newer hullwright", record["format"]),
        },
        ("membership", "forming") => facts.membership = Membership::Forming,
        // Anything else is never cleared.
        ("membership", _) => (facts.membership, facts.has_own_distribution) = (Membership::Member, value == "own"),
        ("lacks", _) => drop(facts.lacks.insert(value.to_owned())),
        ("active", _) => drop(facts.active.insert(value.to_owned())),
        ("stale", _) => drop(facts.stale.insert(value.to_owned())),
        ("file", _) => {
            facts.files.extend(value.split_once("  ").map(|(digest, path)| (path.to_owned(), digest.to_owned())))
        }
        _ => facts.others.entry(name.to_owned()).or_default().push(value.to_owned()),
    }
    Ok(())
}

/// `script`, which goes on to print the facts.
pub(super) fn ask(script: Script) -> Script {
    script.call("node_facts", &[&files::ALL[..], &os::PATHS].concat())
}

fn in_utc(format: &str, text: &str) -> Result<Timestamp> {
    Ok(jiff::tz::Offset::UTC.to_timestamp(jiff::civil::DateTime::strptime(format, text)?)?)
}

/// A time as openssl prints it.
pub(crate) fn certificate_time(text: &str) -> Result<Timestamp> {
    in_utc("%b %e %T %Y GMT", text)
}

fn systemd_time(text: &str) -> Result<i64> {
    Ok(in_utc("%a %F %T UTC", text)?.as_second())
}

fn first_boot(result: &Value) -> FirstBoot {
    let errors: Vec<_> = result["v1"]["errors"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if errors.is_empty() { FirstBoot::Done } else { FirstBoot::Failed(errors.join("; ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_systemd_and_openssl_print_them() {
        let lines = "booted Thu 1970-01-01 00:01:00 UTC\nkubelet-started n/a
certificate-expires Dec 31 10:00:00 2027 GMT\ncertificate-expires Mar  1 10:00:00 2027 GMT";
        let facts = parse(lines).unwrap();
        assert_eq!((facts.booted, facts.kubelet_started), (60, 0));
        assert_eq!(facts.certificates_expire, "2027-03-01T10:00:00Z".parse().ok());
    }

    /// What users' nodes hold. Never edit it: a new format gets a migration, and a sample of its own.
    #[test]
    fn format_1_opens() {
        let cluster = r#"{"version": "1.34.3", "pods": "10.244.0.0/16", "services": "10.96.0.0/16", "network": "bridge", "kube_proxy": true,
            "artifacts": "packages", "endpoint": null}"#;
        let facts = parse(
            &format!(r#"record {{"format": 1, "cluster": {cluster}, "pod_range": "10.244.3.0/24"}}"#).replace('\n', ""),
        );
        assert_eq!(facts.unwrap().pod_range(), "10.244.3.0/24".parse().ok());
        assert!(format!("{:#}", parse(r#"record {"format": 2}"#).unwrap_err()).contains("from a newer hullwright"));
    }
}
