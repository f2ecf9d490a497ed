//! What Flux and Argo CD make of an object before they send it.

use anyhow::Result;
use api::{Address, Cluster};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::json::{Fields, at_mut, walk};
use model::{ObjectRef, Unit, UnitKind, kinds};
use serde_json::{Value, json};
use yaml::Segment;

use super::refusals::NO_NAMESPACE;
use crate::ignored;

/// `object` as it is sent, or why it cannot be.
pub(super) async fn normalized(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Result<Value, String>> {
    let key = ObjectRef::of(object);
    if unit.settings.lacks_namespace
        && key.namespace.is_none()
        && cluster.address_of(object, &unit.namespace).await?.is_some_and(|address| address.key.namespace.is_some())
    {
        return Ok(Err(NO_NAMESPACE.to_owned()));
    }
    let mut object = ignored::as_sent(cluster, unit, object).await?;
    if unit.id.kind() == UnitKind::Kustomization {
        if kinds::is_crd(&key) {
            drop_invalid_bundle(&mut object);
        } else {
            json_patch::merge(&mut object, &json!({"status": null}));
        }
        if kinds::is_core(&key, "Secret") {
            encode_string_data(&mut object);
        }
    }
    Ok(Ok(object))
}

/// As `data`, a key that leaves the manifest leaves the Secret too.
fn encode_string_data(secret: &mut Value) {
    let encoded = secret["stringData"]
        .entries()
        .map(|(key, text)| Some((key.clone(), Value::from(STANDARD.encode(text.as_str()?)))));
    if let Some(data) = encoded.collect::<Option<serde_json::Map<_, _>>>().filter(|data| !data.is_empty()) {
        json_patch::merge(secret, &json!({"data": data, "stringData": null}));
    }
}

/// A placeholder for the certificate that something injects later.
fn drop_invalid_bundle(crd: &mut Value) {
    let Some(Value::Object(client)) = crd.pointer_mut("/spec/conversion/webhook/clientConfig") else { return };
    let decoded = client.get("caBundle").and_then(Value::as_str).and_then(|bundle| STANDARD.decode(bundle).ok());
    if !String::from_utf8_lossy(&decoded.unwrap_or_default()).contains("-----BEGIN CERTIFICATE-----") {
        client.shift_remove("caBundle");
    }
}

/// `object` without the fields that the server does not know, if the unit's controller would not have sent them.
///
/// Flux passes Kubernetes' own kinds through their Go types. It has none for CRDs and APIServices, and spares roles.
pub(super) async fn without_unknown_fields(
    cluster: &Cluster,
    unit: &Unit,
    address: &Address,
    object: &Value,
) -> Result<Option<Value>> {
    let ObjectRef { group, kind, .. } = &address.key;
    let has_type = kinds::is_built_in(group) && !group.starts_with("api") && !kind.ends_with("Role");
    if unit.id.kind() != UnitKind::Kustomization || !has_type {
        return Ok(None);
    }
    let (warnings, mut known) = (cluster.try_create(&address.collection, object).await?.warnings, object.clone());
    walk(object, &mut |path, _| {
        let step = |step: &Segment| match step {
            Segment::Key(key) => format!(".{key}"),
            Segment::Index(index) => format!("[{index}]"),
        };
        if let [above @ .., Segment::Key(key)] = path
            && warnings.contains(&format!("unknown field {:?}", &path.iter().map(step).collect::<String>()[1..]))
            && let Some(Value::Object(fields)) = at_mut(&mut known, above)
        {
            fields.shift_remove(key.as_str());
        }
    });
    Ok(Some(known).filter(|known| known != object))
}
