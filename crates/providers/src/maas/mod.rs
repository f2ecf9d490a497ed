//! The `maas` provider: machines that MAAS allocates and deploys.

use std::collections::BTreeSet;

use project::MaasProvider;
use serde_json::json;

use crate::opentofu::{Kind, without_credentials};

pub(crate) fn kind(MaasProvider { url, key, pool, zone, tags, backend, env }: MaasProvider) -> Kind {
    Kind {
        backend,
        env,
        credential: Some(("MAAS_API_KEY", key, "the MAAS key")),
        settings: json!({"url": url, "pool": pool, "zone": zone, "tags": tags}),
        files: vec![("main.tf", include_str!("main.tf"))],
        instance: "maas_instance.main",
        place: format!("the MAAS at {}", without_credentials(&url)),
        variant: json!([pool, zone, BTreeSet::from_iter(&tags)]),
        written_variant: json!([pool, zone, tags]),
        lender: Some("MAAS"),
        ..Kind::default()
    }
}
