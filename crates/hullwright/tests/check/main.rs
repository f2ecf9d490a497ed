//! `hullwright check`, run against the real etcd, kube-apiserver, kubectl, helm and git.

#[path = "../support/mod.rs"]
mod support;

mod across_files;
mod argo_sync;
mod base;
mod cases;
mod coverage;
mod examples;
mod flux_apply;
mod formats;
mod gitops;
mod lab;
mod refusals;
mod seal;
mod secrets;
mod shared;
mod silent;
mod unknowns;
