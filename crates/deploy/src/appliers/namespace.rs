//! The namespace that a unit creates for itself.

use anyhow::Result;
use api::{Cluster, encode};
use model::UnitKind;
use model::{Unit, kinds};
use serde_json::json;

use super::helm;

/// Creates the unit's namespace, if the unit asks for that and does not bring it along.
pub async fn ensure_namespace(cluster: &Cluster, unit: &Unit) -> Result<()> {
    let (true, Ok(content)) = (unit.create_namespace, &unit.content) else { return Ok(()) };
    let own = content.objects.iter().any(|object| {
        let key = object.key();
        kinds::is_core(&key, "Namespace") && key.name == unit.namespace
    });
    let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": unit.namespace}});
    if own && !unit.applier.kind.is_helm() {
        return Ok(());
    } else if own {
        // Helm needs the namespace for its record first, and then adopts only what bears its marks.
        json_patch::merge(&mut namespace, &helm::ownership(unit));
    } else if let Some(managed) = &unit.settings.namespace_metadata {
        let metadata = json!({"labels": managed["labels"], "annotations": managed["annotations"]});
        json_patch::merge(&mut namespace["metadata"], &metadata);
        namespace["metadata"]["annotations"]["argocd.argoproj.io/sync-options"] = "ServerSideApply=true".into();
        let (name, manager) = (encode(&unit.namespace), encode(&unit.applier.field_manager));
        let path = format!("/api/v1/namespaces/{name}?fieldManager={manager}&force=true");
        return cluster.apply(&path, &namespace).await?.accepted().map(drop);
    }
    if unit.id.kind() == UnitKind::HelmRelease {
        // As Helm labels a namespace that it creates.
        namespace["metadata"]["labels"]["name"] = unit.namespace.as_str().into();
    }
    let reply = cluster.post("/api/v1/namespaces", &namespace).await?;
    if reply.code == 409 { Ok(()) } else { reply.accepted().map(drop) }
}
