//! The ids of steps and units, which users see and type.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(String);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self)
            }
        }

        impl<T: Deref<Target = str>> From<&T> for $name {
            fn from(text: &T) -> Self {
                Self::new(&**text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self::new(text)
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                self.0 == *text
            }
        }

        impl $name {
            /// The id that is written as `text`.
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            /// As it is written.
            pub fn as_str(&self) -> &str {
                self
            }
        }

        impl From<&$name> for String {
            fn from(id: &$name) -> Self {
                id.0.clone()
            }
        }
    };
}

id! {
    /// `kind/name`, unique in its plan.
    StepId
}

id! {
    /// `workload/NAME`, `addon/NAME`, `Kustomization/NS/NAME`, `HelmRelease/NS/NAME` or `Application/NS/NAME`.
    UnitId
}

/// What declares a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitKind {
    /// An entry of the project file's `workloads`.
    Workload,
    /// One of its `addons`.
    Addon,
    /// A Flux Kustomization.
    Kustomization,
    /// A Flux HelmRelease.
    HelmRelease,
    /// A ResourceSet of flux-operator.
    ResourceSet,
    /// An Argo CD Application.
    Application,
    /// An ApplicationSet, which is a unit only if its Applications are not known.
    ApplicationSet,
}

impl UnitKind {
    /// That of the unit whose id, or whose step's id, is `id`.
    pub fn of(id: &str) -> Self {
        match id.split('/').next() {
            Some("addon") => Self::Addon,
            Some("Kustomization") => Self::Kustomization,
            Some("HelmRelease") => Self::HelmRelease,
            Some("ResourceSet") => Self::ResourceSet,
            Some("Application") => Self::Application,
            Some("ApplicationSet") => Self::ApplicationSet,
            _ => Self::Workload,
        }
    }
}

impl UnitId {
    /// What declares it.
    pub fn kind(&self) -> UnitKind {
        UnitKind::of(self)
    }

    /// The namespace of its declaration, if it has one.
    pub fn namespace(&self) -> &str {
        self.split('/').nth(1).unwrap_or_default()
    }
}

/// The thing that a step acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target<'a> {
    /// What a provider's machines share.
    Provider(&'a str),
    /// A machine, by its name.
    Machine(&'a str),
    /// containerd and the kubelet. Apart from the node, so that workers get them while the control plane starts.
    Runtime(&'a str),
    /// The API server. Apart from its node, so that workers join without waiting for that to be Ready.
    Cluster,
    /// Becoming a node, where a unit has to bring the network before it can be Ready.
    Join(&'a str),
    /// A Ready node.
    Node(&'a str),
    /// All nodes at once, so that edges grow with nodes plus units, and not with their product.
    Nodes,
    /// The Applications of a large sync wave, by the id of the unit that declares them and its number.
    Wave(&'a str),
    /// The backup that is taken before an upgrade.
    Snapshot,
    /// A node's version of Kubernetes.
    Upgrade(&'a str),
    /// The settings and certificates of a control plane that exists.
    ControlPlane(&'a str),
    /// The Secrets that etcd holds in the clear.
    Encryption,
    /// The routes of the built-in pod network.
    Bridge,
    /// The nftables rules of `ports`, on all nodes.
    Firewall,
    /// CoreDNS.
    Dns,
    /// The units that have left the project, while the cluster cannot be asked which they are.
    RemovedUnits,
    /// An OpenTofu root module.
    Stack(&'a str),
    /// An Ansible playbook.
    Playbook(&'a str),
    /// An add-on or workload, or a unit that one leads to.
    Unit(&'a str),
}

impl StepId {
    /// Whether it only stands for other steps.
    pub fn is_barrier(&self) -> bool {
        matches!(self.target(), Target::Nodes | Target::Wave(_))
    }

    /// What it names.
    pub fn target(&self) -> Target<'_> {
        match self.split_once('/') {
            Some(("provider", name)) => Target::Provider(name),
            Some(("machine", name)) => Target::Machine(name),
            Some(("runtime", name)) => Target::Runtime(name),
            Some(("cluster", "api")) => Target::Cluster,
            Some(("join", name)) => Target::Join(name),
            Some(("cluster", "snapshot")) => Target::Snapshot,
            Some(("cluster", "encryption")) => Target::Encryption,
            Some(("upgrade", name)) => Target::Upgrade(name),
            Some(("control-plane", name)) => Target::ControlPlane(name),
            Some(("node", name)) => Target::Node(name),
            Some(("cluster", "nodes")) => Target::Nodes,
            Some(("wave", name)) => Target::Wave(name),
            Some(("addon", "bridge")) => Target::Bridge,
            Some(("addon", "coredns")) => Target::Dns,
            Some(("cluster", "removed-units")) => Target::RemovedUnits,
            Some(("cluster", "firewall")) => Target::Firewall,
            Some(("stack", name)) => Target::Stack(name),
            Some(("playbook", name)) => Target::Playbook(name),
            _ => Target::Unit(self),
        }
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Provider(name) => write!(f, "provider/{name}"),
            Self::Machine(name) => write!(f, "machine/{name}"),
            Self::Runtime(name) => write!(f, "runtime/{name}"),
            Self::Cluster => f.write_str("cluster/api"),
            Self::Join(name) => write!(f, "join/{name}"),
            Self::Node(name) => write!(f, "node/{name}"),
            Self::Nodes => f.write_str("cluster/nodes"),
            Self::Wave(name) => write!(f, "wave/{name}"),
            Self::Snapshot => f.write_str("cluster/snapshot"),
            Self::Encryption => f.write_str("cluster/encryption"),
            Self::Upgrade(name) => write!(f, "upgrade/{name}"),
            Self::ControlPlane(name) => write!(f, "control-plane/{name}"),
            Self::Bridge => f.write_str("addon/bridge"),
            Self::Dns => f.write_str("addon/coredns"),
            Self::RemovedUnits => f.write_str("cluster/removed-units"),
            Self::Firewall => f.write_str("cluster/firewall"),
            Self::Stack(name) => write!(f, "stack/{name}"),
            Self::Playbook(name) => write!(f, "playbook/{name}"),
            Self::Unit(id) => f.write_str(id),
        }
    }
}

impl From<Target<'_>> for StepId {
    fn from(target: Target<'_>) -> Self {
        Self(target.to_string())
    }
}
