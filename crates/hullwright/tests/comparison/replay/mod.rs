//! Holds hullwright to the records. No GitOps controller runs.

mod apply;
mod check;
mod differences;
mod lab;

use std::collections::BTreeMap;
use std::time::Instant;

use self::differences::Differences;
use self::lab::Lab;
use crate::batch::Batch;
use crate::cases::{self, Case, Controller};
use crate::record::{self, Record};
use crate::seal::{announce, sealed};

type Records = BTreeMap<String, Record>;

/// The gate takes the stories, and one in this many of the other cases that can share a cluster.
const SAMPLE: usize = 96;

mod server {
    use super::*;

    fn sample(controller: Controller) -> Vec<Case> {
        let is_drawn = |case: &Case| usize::from_str_radix(&case.token()[1..], 16).unwrap().is_multiple_of(SAMPLE);
        let mut cases = cases::chosen(controller);
        cases.retain(|case| case.group == "stories" || (!case.alone && is_drawn(case)));
        cases
    }

    #[test]
    fn a_sample_agrees_with_flux_2_7() {
        sealed(agrees(sample(Controller::Flux27)));
    }

    #[test]
    fn a_sample_agrees_with_flux_2_8() {
        sealed(agrees(sample(Controller::Flux28)));
    }

    #[test]
    fn a_sample_agrees_with_argo_cd() {
        sealed(agrees(sample(Controller::ArgoCd)));
    }
}

#[test]
#[ignore = "long"]
fn long_every_case_agrees_with_flux_2_7() {
    sealed(agrees(cases::chosen(Controller::Flux27)));
}

#[test]
#[ignore = "long"]
fn long_every_case_agrees_with_flux_2_8() {
    sealed(agrees(cases::chosen(Controller::Flux28)));
}

#[test]
#[ignore = "long"]
fn long_every_case_agrees_with_argo_cd() {
    sealed(agrees(cases::chosen(Controller::ArgoCd)));
}

async fn agrees(cases: Vec<Case>) {
    let records = record::read(&cases);
    let mut lab = Lab::start().await;
    let mut surprises = Vec::new();
    // While one unit does not render, hullwright holds back some verdicts and deletions for all.
    let class = |case: &Case| records[&case.id()].refused.is_empty();
    for batch in Batch::of(cases, class) {
        let (started, mut found) = (Instant::now(), Differences::default());
        let at_risk = check::compare(&lab, &batch, &records, &mut found);
        let checked = started.elapsed();
        apply::compare(&mut lab, &batch, &records, &at_risk, &mut found).await;
        surprises.extend(found.against_the_list(&batch));
        announce(&format!("{}: check {checked:.1?}, apply {:.1?}", batch.title(), started.elapsed() - checked));
    }
    assert!(surprises.is_empty(), "differences.txt is not true:\n{}", surprises.join("\n"));
}
