//! Which kinds the server serves, and at which paths.

use std::collections::BTreeSet;

use anyhow::Result;
use model::ObjectRef;
use model::json::Fields;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::resources::Resource;
use crate::{Cluster, PARALLEL_REQUESTS, in_parallel};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// `text` as one segment of a URL's path, or one value of a query.
pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Where an object lives on the server.
#[derive(Debug, Clone)]
pub struct Address {
    /// With a namespace exactly if its kind has one.
    pub key: ObjectRef,
    /// The path at which such objects are created.
    pub collection: String,
}

impl Address {
    /// The object's own path.
    pub fn path(&self) -> String {
        format!("{}/{}", self.collection, encode(&self.key.name))
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", encode(group), encode(version)),
        None => format!("/api/{}", encode(api_version)),
    }
}

impl Cluster {
    /// What it serves, as Helm lists it: each `group/version`, and each `group/version/Kind`.
    pub async fn api_versions(&self) -> Result<Vec<String>> {
        let groups = self.get("/apis").await?.accepted()?;
        let mut versions = vec!["v1".to_owned()];
        for group in groups.items_at("/groups") {
            versions
                .extend(group.items_at("/versions").iter().map(|version| version.text_at("/groupVersion").to_owned()));
        }
        let resources = in_parallel(PARALLEL_REQUESTS, versions.iter().map(|version| self.discover(version))).await?;
        let mut served = versions.clone();
        for (version, resources) in versions.iter().zip(resources) {
            served.extend(resources.iter().map(|resource| format!("{version}/{}", resource.kind)));
        }
        served.sort();
        served.dedup();
        Ok(served)
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>> {
        let reply = self.get(&root(api_version)).await?;
        // 503 is an aggregated API whose own server is down.
        let listing = if reply.code == 503 { None } else { reply.found()? }.unwrap_or_default();
        let resources: Vec<_> = listing
            .items_at("/resources")
            .iter()
            .filter(|resource| !resource.text_at("/name").contains('/'))
            .map(|resource| Resource {
                kind: resource.text_at("/kind").to_owned(),
                plural: resource.text_at("/name").to_owned(),
                namespaced: resource["namespaced"] == true,
            })
            .collect();
        self.0.resources.lock().insert(api_version.to_owned(), resources.clone());
        Ok(resources)
    }

    /// Learns the kinds of `api_versions` ahead, which many requests at once would each ask for.
    pub async fn learn_kinds(&self, mut api_versions: BTreeSet<&str>) -> Result<()> {
        api_versions.retain(|version| !self.0.resources.lock().contains_key(*version));
        in_parallel(PARALLEL_REQUESTS, api_versions.iter().map(|version| self.discover(version))).await.map(drop)
    }

    /// Drops what is known of the served kinds, after CRDs have changed.
    pub fn forget_kinds(&self) {
        self.0.resources.lock().clear();
    }

    /// Where `key` lives at `api_version`; none if that is not served. `namespace` is for a key that names none.
    pub async fn address(&self, api_version: &str, key: &ObjectRef, namespace: &str) -> Result<Option<Address>> {
        let resource = match self.0.resources.find(api_version, &key.kind) {
            Some(resource) => Some(resource),
            None => self.discover(api_version).await?.into_iter().find(|resource| resource.kind == key.kind),
        };
        Ok(resource.map(|resource| {
            let namespace = resource.namespaced.then(|| key.namespace.as_deref().unwrap_or(namespace).to_owned());
            let scope = namespace.as_ref().map(|name| format!("/namespaces/{}", encode(name))).unwrap_or_default();
            Address {
                key: ObjectRef { namespace, ..key.clone() },
                collection: format!("{}{scope}/{}", root(api_version), resource.plural),
            }
        }))
    }

    /// Where `object` would live.
    pub async fn address_of(&self, object: &Value, namespace: &str) -> Result<Option<Address>> {
        self.address(object.text_at("/apiVersion"), &ObjectRef::of(object), namespace).await
    }

    /// The stored object with this key, read at `api_version` or, once that is gone, at its group's preferred one.
    pub async fn find(&self, api_version: &str, key: &ObjectRef, namespace: &str) -> Result<Option<(Address, Value)>> {
        let mut address = self.address(api_version, key, namespace).await?;
        if address.is_none()
            && !key.group.is_empty()
            && let Some(group) = self.get(&format!("/apis/{}", encode(&key.group))).await?.found()?
        {
            address = self.address(group.text_at("/preferredVersion/groupVersion"), key, namespace).await?;
        }
        let Some(address) = address.filter(|_| !key.name.is_empty()) else { return Ok(None) };
        Ok(self.get(&address.path()).await?.found()?.map(|stored| (address, stored)))
    }

    /// The stored form of `object`.
    pub async fn stored(&self, object: &Value, namespace: &str) -> Result<Option<(Address, Value)>> {
        self.find(object.text_at("/apiVersion"), &ObjectRef::of(object), namespace).await
    }
}
