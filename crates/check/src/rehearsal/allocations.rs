//! What objects compete for.

use model::json::Fields;
use model::{ObjectRef, kinds};

use crate::revision::Member;

/// Something that only one object in a cluster can have.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Allocation {
    Name(ObjectRef),
    NodePort(i64),
    ClusterIp(String),
}

pub(super) fn allocations(member: &Member) -> Vec<Allocation> {
    let mut allocations = vec![Allocation::Name(member.key.clone())];
    if kinds::is_core(&member.key, "Service") {
        let service = member.value();
        let ports = service.items_at("/spec/ports").iter().map(|port| port.number("/nodePort"));
        allocations
            .extend(ports.chain([service.number("/spec/healthCheckNodePort")]).flatten().map(Allocation::NodePort));
        let address = service.text_at("/spec/clusterIP");
        allocations.extend((!matches!(address, "" | "None")).then(|| Allocation::ClusterIp(address.to_owned())));
    }
    allocations
}
