//! The protocols, each with the user's own credentials.

mod credentials;
pub(crate) mod export;
pub(crate) mod git;
pub(crate) mod helm_repository;
pub(crate) mod http;
pub(crate) mod oci;
pub(crate) mod registry;
