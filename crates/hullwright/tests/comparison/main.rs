//! hullwright beside the real Flux and Argo CD. docs/reference/comparison-suite.md is the manual.

#[path = "../support/mod.rs"]
mod support;

mod batch;
mod cases;
mod cluster;
mod data;
mod hosting;
mod real;
mod record;
mod replay;
mod seal;
