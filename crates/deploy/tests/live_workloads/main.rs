//! Observing, planning and executing against a real API server, on which the tests play the controllers.

mod bench;
mod controllers;
mod deletions;
mod first_install;
mod gitops;
mod health;
mod imitation;
mod losses;
mod manifests;
mod outage;
mod preview;
mod releases;
mod shared;
