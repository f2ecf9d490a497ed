//! Lets the real controllers carry out the cases, and holds the records to what they do.

mod argocd;
mod bench;
mod flux;
mod installation;
mod settle;

use std::time::Instant;

use self::bench::Bench;
use crate::batch::Batch;
use crate::cases::{self, Controller};
use crate::seal::{announce, sealed};
use crate::{data, record};

#[test]
#[ignore = "needs HULLWRIGHT_TEST_CONTROLLERS"]
fn controllers_of_flux_2_7() {
    sealed(do_as_recorded(Controller::Flux27));
}

#[test]
#[ignore = "needs HULLWRIGHT_TEST_CONTROLLERS"]
fn controllers_of_flux_2_8() {
    sealed(do_as_recorded(Controller::Flux28));
}

#[test]
#[ignore = "needs HULLWRIGHT_TEST_CONTROLLERS"]
fn controllers_of_argo_cd() {
    sealed(do_as_recorded(Controller::ArgoCd));
}

async fn do_as_recorded(controller: Controller) {
    let (all, chosen) = (cases::all(), cases::chosen(controller));
    let recorded = record::read(&chosen);
    let (mut spare, mut differences) = (None, Vec::new());
    for batch in Batch::of(chosen, |_| ()) {
        let started = Instant::now();
        let mut bench = Bench::for_batch(&batch, spare.take()).await;
        for (case, seen) in batch.cases.iter().zip(bench.carry_out(&batch).await) {
            if data::is_updating() {
                record::write(case, seen, &installation::versions(controller), &all);
            } else if recorded.get(&case.id()).is_none_or(|known| known.without_messages() != seen.without_messages()) {
                differences.push(format!("{}\n  recorded {:?}\n  seen {seen:?}", case.id(), recorded.get(&case.id())));
            }
        }
        spare = bench.emptied(&batch).await;
        announce(&format!("{}: {:.1?}", batch.title(), started.elapsed()));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
