//! The programs that hullwright drives, and where their builds come from.

use std::fmt;

use semver::Version;

use crate::builds::{Build, builds};
use crate::pins::{Pin, pins};

/// What nodes may run on, by the names that Debian and Kubernetes share.
pub const NODE_ARCHITECTURES: [&str; 2] = ["amd64", "arm64"];
/// The programs that every node has.
pub const NODE_PROGRAMS: [KubernetesPart; 3] =
    [KubernetesPart::Kubelet, KubernetesPart::Kubeadm, KubernetesPart::Kubectl];

/// A program of the Kubernetes project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the program of that name")]
pub enum KubernetesPart {
    ApiServer,
    ControllerManager,
    Scheduler,
    Proxy,
    Kubelet,
    Kubeadm,
    Kubectl,
}

impl KubernetesPart {
    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Proxy => "kube-proxy",
            Self::Kubelet => "kubelet",
            Self::Kubeadm => "kubeadm",
            Self::Kubectl => "kubectl",
        }
    }

    fn package(self) -> &'static str {
        match self {
            Self::ApiServer | Self::ControllerManager | Self::Scheduler => "kubernetes-server",
            Self::Proxy | Self::Kubelet | Self::Kubeadm => "kubernetes-node",
            Self::Kubectl => "kubernetes-client",
        }
    }
}

/// A program that is downloaded on first use.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the program of that name")]
pub enum Program {
    Helm3,
    Helm4,
    Kustomize,
    Sops,
    Etcd,
    CoreDns,
    OpenTofu,
    Kubernetes(KubernetesPart, Version),
}

impl Program {
    /// The name of its file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Helm3 | Self::Helm4 => "helm",
            Self::Kustomize => "kustomize",
            Self::Sops => "sops",
            Self::Etcd => "etcd",
            Self::CoreDns => "coredns",
            Self::OpenTofu => "tofu",
            Self::Kubernetes(part, _) => part.name(),
        }
    }

    /// The environment variable that names the user's own copy.
    pub fn variable(&self) -> String {
        let name = match self {
            Self::Helm3 => "helm3",
            Self::Helm4 => "helm4",
            other => other.name(),
        };
        format!("HULLWRIGHT_{}", name.to_uppercase().replace('-', "_"))
    }

    /// The version that is wanted. [`Programs::version`](crate::Programs::version) is the one that a platform gets.
    pub fn version(&self) -> String {
        match self {
            Self::Helm3 => "3.19.0",
            Self::Helm4 => "4.2.0",
            Self::Kustomize => "5.8.1",
            Self::Sops => "3.13.1",
            Self::Etcd => "3.4.16",
            Self::CoreDns => "1.8.4",
            Self::OpenTofu => "1.11.5",
            Self::Kubernetes(_, version) => return version.to_string(),
        }
        .to_owned()
    }

    /// Where its build for `platform` comes from, if from anywhere.
    pub(crate) fn source(&self, platform: &'static str) -> Option<Source> {
        let released = match (self, platform) {
            (Self::Kubernetes(..), "linux-64") => Some("linux/amd64"),
            (Self::Kubernetes(..), "linux-aarch64") => Some("linux/arm64"),
            // The Kubernetes project builds nothing else for macOS.
            (Self::Kubernetes(KubernetesPart::Kubectl, _), "osx-64") => Some("darwin/amd64"),
            (Self::Kubernetes(KubernetesPart::Kubectl, _), "osx-arm64") => Some("darwin/arm64"),
            _ => None,
        };
        let pinned = self.pin(platform).map(Source::Package).or_else(|| self.build(platform).map(Source::Build));
        pinned.or(released.map(Source::Release))
    }

    fn build(&self, platform: &'static str) -> Option<Build<'static>> {
        let will_do = |built: &str| match self {
            // A rehearsal's verdicts rest on the API server's minor version, and not on its store.
            Self::Etcd => true,
            Self::Kubernetes(_, wanted) => built.starts_with(&format!("{}.{}.", wanted.major, wanted.minor)),
            _ => built == self.version(),
        };
        builds(platform).find(|build| build.version_of(self.name()).is_some_and(will_do))
    }

    fn pin(&self, platform: &'static str) -> Option<Pin> {
        let package = match self {
            Self::Helm3 | Self::Helm4 => "kubernetes-helm",
            Self::Sops => "go-sops",
            Self::OpenTofu => "opentofu",
            Self::Kubernetes(part, _) => part.package(),
            other => other.name(),
        };
        let version = self.version();
        pins(platform).find(|pin| pin.version_of(package) == Some(&version))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.version())
    }
}

/// Where a build comes from.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Source {
    /// conda-forge.
    Package(Pin),
    /// The program's makers, or for etcd and kube-apiserver the Kubernetes project's envtest.
    Build(Build<'static>),
    /// The Kubernetes project's releases, which call the platform by this name.
    Release(&'static str),
}
