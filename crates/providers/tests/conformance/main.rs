//! One suite of what a provider must do, run against each.

mod local;
mod modules;
mod multipass;
mod proxmox;
mod ssh;
mod suite;
