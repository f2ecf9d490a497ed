//! etcd's members, asked through the `etcdctl` of its own image on a control plane.

use std::time::Duration;

use anyhow::{Context, Result};
use model::EtcdMember;
use programs::Host;
use serde::Deserialize;

const LIMIT: Duration = Duration::from_secs(60);
/// The image that the machine's etcd runs.
pub(crate) const OWN_IMAGE: &str = "$(sed -n 's/^ *image: //p' /etc/kubernetes/manifests/etcd.yaml)";
/// Where snapshots pass through, on the node.
pub(crate) const SCRATCH: &str = "/etc/hullwright/snapshot";

/// Defines `in_etcd PROGRAM…`, `etcdctl` and `restore_snapshot`, which run in `image` with etcd's keys and [`SCRATCH`].
pub(crate) fn tools(image: &str) -> String {
    format!(
        r#"image={image}
pki=/etc/kubernetes/pki/etcd
install -d -m 700 {SCRATCH}
in_etcd() {{
    ctr --namespace k8s.io run --rm --net-host --cgroup '' --mount type=bind,src=$pki,dst=$pki,options=rbind:ro \
        --mount type=bind,src={SCRATCH},dst={SCRATCH},options=rbind:rw "$image" "hullwright-$$-$RANDOM" "$@"
}}
etcdctl() {{
    in_etcd etcdctl --endpoints https://127.0.0.1:2379 --cacert $pki/ca.crt --cert $pki/healthcheck-client.crt \
        --key $pki/healthcheck-client.key "$@"
}}
restore_snapshot() {{
    # The official images of etcd 3.5 lack etcdutl, and the etcdctl of 3.6 no longer restores.
    local program=etcdutl
    in_etcd etcdutl version &>/dev/null || program=etcdctl
    rm -rf {SCRATCH}/data
    # The jump in revisions makes every watcher of the old cluster list again.
    in_etcd $program snapshot restore "$@" --data-dir {SCRATCH}/data --bump-revision 1000000000 --mark-compacted
}}
"#
    )
}

/// Asks the control plane `host`. Fails if etcd has no quorum.
pub async fn members(host: &Host) -> Result<Vec<EtcdMember>> {
    let script =
        "etcdctl member list --write-out json\netcdctl endpoint health --cluster --write-out json 2>/dev/null || true";
    parse(&host.run("list etcd's members", &(tools(OWN_IMAGE) + script), LIMIT).await?)
        .context("cannot read what etcdctl says")
}

fn parse(answers: &str) -> Result<Vec<EtcdMember>> {
    #[derive(Deserialize)]
    struct List {
        members: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        #[serde(rename = "ID")]
        id: u64,
        #[serde(rename = "peerURLs")]
        peers: Vec<String>,
        #[serde(rename = "clientURLs", default)]
        clients: Vec<String>,
        #[serde(rename = "isLearner", default)]
        is_learner: bool,
    }
    #[derive(Deserialize)]
    struct Health {
        endpoint: String,
        health: bool,
    }
    let (list, health) = answers.split_once('\n').context("it is cut short")?;
    let (list, health): (List, Vec<Health>) = (serde_json::from_str(list)?, serde_json::from_str(health)?);
    let member = |listed: Listed| EtcdMember {
        id: listed.id,
        address: listed.peers.first().and_then(|peer| url::Url::parse(peer).ok()?.host_str()?.parse().ok()),
        votes: !listed.is_learner,
        healthy: health.iter().any(|one| one.health && listed.clients.contains(&one.endpoint)),
    };
    Ok(list.members.into_iter().map(member).collect())
}

/// Removes the member `id`.
pub async fn remove(host: &Host, id: u64) -> Result<()> {
    let script = format!("{}etcdctl member remove {id:x}", tools(OWN_IMAGE));
    host.run("etcdctl member remove", &script, LIMIT).await.map(drop)
}
