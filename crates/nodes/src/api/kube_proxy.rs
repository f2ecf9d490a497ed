//! kube-proxy, as kubeadm installs it.

use anyhow::Result;
use futures::future::try_join4;
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{ConfigMap, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;

use super::Api;
use super::plainly;

const NAME: &str = "kube-proxy";
/// The kinds of its objects that the cluster lacks.
pub async fn lacking(api: &Api) -> Result<Vec<&'static str>> {
    let (sets, configs, accounts) =
        (api.system::<DaemonSet>(), api.system::<ConfigMap>(), api.system::<ServiceAccount>());
    let bindings = kube::Api::<ClusterRoleBinding>::all(api.client.clone());
    let read = || {
        try_join4(
            sets.get_opt(NAME),
            configs.get_opt(NAME),
            accounts.get_opt(NAME),
            bindings.get_opt("kubeadm:node-proxier"),
        )
    };
    let (set, config, account, binding) = api.persistently(read).await.map_err(plainly)?;
    let all = [
        ("DaemonSet", set.is_none()),
        ("ConfigMap", config.is_none()),
        ("ServiceAccount", account.is_none()),
        ("ClusterRoleBinding", binding.is_none()),
    ];
    Ok(all.into_iter().filter_map(|(kind, is_gone)| is_gone.then_some(kind)).collect())
}
