//! etcd's members, as `etcdctl` lists them.

use anyhow::{Context, Result};
use model::EtcdMember;
use serde::Deserialize;

/// Reads what `list_etcd_members` prints.
pub fn parse(answers: &str) -> Result<Vec<EtcdMember>> {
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
