//! `hullwright render`, against the real helm, kustomize, sops, git and a registry on loopback.

#[path = "../support/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;

mod application_sets;
mod argocd;
mod argocd_config;
mod argocd_directories;
mod cache;
mod charts;
mod discovery;
mod fields;
mod flux;
mod flux_artifacts;
mod flux_command;
mod flux_sources;
mod limits;
mod provenance;
mod registries;
mod remote;
mod repo;
mod resource_sets;
mod secrets;
mod shared;
mod stored;
mod untrusted;
mod workloads;
