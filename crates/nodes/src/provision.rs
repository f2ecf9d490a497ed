//! kubeadm as a [`Distribution`].

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use engine::Progress;
use jiff::Timestamp;
use model::{Drift, EtcdMember, Facts, Firewall, NodeSettings, Route, RuntimeDrift};
use programs::Host;

use crate::api::join_token::JoinToken;
use crate::backup::Backup;
use crate::{
    Artifacts, Distribution, Moment, addons, control_plane, drain, encryption, etcd, facts, firewall, membership,
    routes, runtime, upgrade, virtual_ip,
};

/// Nodes that kubeadm forms, with containerd.
#[derive(Default)]
pub struct Kubeadm {
    /// What machines are sent, if any needs it.
    pub artifacts: Option<Artifacts>,
    /// What a new cluster starts from, in place of nothing.
    pub backup: Option<Backup>,
}

impl Drift for Kubeadm {
    fn runtime(&self, node: &NodeSettings, facts: &Facts) -> RuntimeDrift {
        runtime::differences(node, facts)
    }

    fn control_plane(&self, node: &NodeSettings, facts: &Facts, now: Timestamp) -> Vec<String> {
        control_plane::differences(node, facts, now)
    }

    fn has_settings(&self, node: &NodeSettings, facts: &Facts) -> bool {
        control_plane::is_current(node, facts)
    }

    fn needs_recovery(&self, facts: &Facts, now: Timestamp) -> bool {
        control_plane::needs_recovery(facts, now)
    }

    fn other_encryption<'a>(&self, facts: &'a Facts) -> Option<&'a str> {
        encryption::unknown_in_use(facts)
    }

    fn has_routes(&self, facts: &Facts, address: Ipv4Addr, all: &[Route]) -> bool {
        routes::has_routes(facts, address, all)
    }

    fn has_firewall(&self, facts: &Facts) -> bool {
        firewall::is_present(facts)
    }

    fn has_rules(&self, firewall: Firewall<'_>, facts: &Facts) -> bool {
        firewall::is_current(firewall, facts)
    }

    fn corefile(&self, facts: &Facts) -> String {
        addons::corefile(facts)
    }
}

#[async_trait::async_trait(?Send)]
impl Distribution for Kubeadm {
    async fn facts(&self, host: &Host, moment: Moment) -> Result<Facts> {
        match moment {
            Moment::Now => facts::gather(host).await,
            Moment::Idle => facts::once_idle(host).await,
            Moment::Booted => facts::after_boot(host).await,
        }
    }

    async fn set_up(&self, host: &Host, node: &NodeSettings, facts: &Facts, progress: &Progress) -> Result<()> {
        let artifacts = self.artifacts.as_ref().context("the plan did not say that a machine would need Kubernetes")?;
        runtime::converge(host, node, facts, artifacts, progress).await
    }

    async fn init(&self, host: &Host, node: &NodeSettings, facts: &Facts) -> Result<(Facts, String)> {
        membership::init(host, node, facts, self.backup.as_ref()).await
    }

    async fn join(
        &self,
        host: &Host,
        node: &NodeSettings,
        facts: &Facts,
        token: &JoinToken,
        member: &Host,
        is_current: bool,
    ) -> Result<()> {
        membership::join(host, node, facts, token, member, is_current).await
    }

    fn may_retry_join(&self, error: &anyhow::Error) -> bool {
        membership::join_may_pass(error)
    }

    async fn reset_membership(&self, host: &Host) -> Result<()> {
        membership::unmark(host).await
    }

    async fn start_kubelet(&self, host: &Host) -> Result<()> {
        membership::start_kubelet(host).await
    }

    async fn restart_kubelet(&self, host: &Host) -> Result<()> {
        membership::restart_kubelet(host).await
    }

    async fn kubelet_log(&self, host: &Host) -> Result<String> {
        membership::kubelet_log(host).await
    }

    async fn reconfigure(&self, host: &Host, node: &NodeSettings, facts: &Facts) -> Result<()> {
        control_plane::reconfigure(host, node, facts).await
    }

    async fn recover(&self, host: &Host, node: &NodeSettings, facts: &Facts) -> Result<()> {
        control_plane::recover(host, node, facts).await
    }

    async fn await_api_server(&self, host: &Host, node: &NodeSettings) -> Result<()> {
        control_plane::await_health(host, node).await
    }

    async fn upgrade(&self, host: &Host, node: &NodeSettings, facts: &Facts, is_first: bool) -> Result<()> {
        upgrade::components(host, node, facts, is_first).await
    }

    async fn finish_upgrade(&self, host: &Host, node: &NodeSettings) -> Result<()> {
        upgrade::finish(host, node).await
    }

    async fn drain(&self, control_plane: &Host, name: &str) -> Result<()> {
        drain::drain(control_plane, name).await
    }

    async fn etcd_members(&self, control_plane: &Host) -> Result<Vec<EtcdMember>> {
        etcd::members(control_plane).await
    }

    async fn remove_etcd_member(&self, control_plane: &Host, id: u64) -> Result<()> {
        etcd::remove(control_plane, id).await
    }

    async fn release_virtual_ip(&self, host: &Host) -> Result<()> {
        virtual_ip::give_up(host).await
    }

    async fn write_routes(&self, host: &Host, address: Ipv4Addr, all: &[Route]) -> Result<()> {
        routes::write_routes(host, address, all).await
    }

    async fn write_rules(&self, host: &Host, firewall: Firewall<'_>, facts: &Facts) -> Result<()> {
        firewall::converge(host, firewall, facts).await
    }

    async fn install_kube_proxy(&self, control_plane: &Host) -> Result<()> {
        addons::install_kube_proxy(control_plane).await
    }

    async fn dns_manifest(&self, control_plane: &Host) -> Result<String> {
        addons::dns_manifest(control_plane).await
    }

    async fn require_one_key(&self, control_planes: &[Host]) -> Result<()> {
        encryption::require_one_key(control_planes).await
    }

    async fn start_encrypting(&self, host: &Host, node: &NodeSettings) -> Result<()> {
        encryption::start_writing(host, node).await
    }

    async fn unencrypted_secrets(&self, control_plane: &Host) -> Result<Vec<String>> {
        encryption::in_the_clear(control_plane).await
    }

    async fn compact_etcd(&self, host: &Host) -> Result<()> {
        encryption::forget_history(host).await
    }

    async fn finish_encryption(&self, host: &Host) -> Result<()> {
        encryption::note_done(host).await
    }
}
