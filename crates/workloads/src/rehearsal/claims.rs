//! What objects compete for.

use model::ObjectRef;
use model::json::Fields;

use crate::kinds;
use crate::revision::Member;

/// Something that only one object in a cluster can have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Claim {
    Name(ObjectRef),
    NodePort(i64),
    ClusterIp(String),
}

pub(super) fn claims(member: &Member) -> Vec<Claim> {
    let mut claims = vec![Claim::Name(member.key.clone())];
    if kinds::is_core(&member.key, "Service") {
        let service = member.value();
        let ports = service.items_at("/spec/ports").iter().map(|port| port.number("/nodePort"));
        claims.extend(ports.chain([service.number("/spec/healthCheckNodePort")]).flatten().map(Claim::NodePort));
        let address = service.text_at("/spec/clusterIP");
        claims.extend((!matches!(address, "" | "None")).then(|| Claim::ClusterIp(address.to_owned())));
    }
    claims
}
