//! Carrying out one unit's operation.

use anyhow::{Context, Result, ensure};
use api::Cluster;
use engine::Progress;
use model::inventory::Record;
use model::{ObservedUnits, Unit, UnitAction, UnitOperation, some_of};

use crate::apply::Run;
use crate::{handover, hidden_losses, inventory};

/// Does `operation`, which is planned from `observed`, and returns once the unit is healthy or gone.
///
/// `units` are all of the project's. Data is deleted only if it `may_destroy`, even to undo a failed release.
pub async fn execute(
    cluster: &Cluster,
    observed: &ObservedUnits,
    units: &[Unit],
    operation: &UnitOperation,
    may_destroy: bool,
    progress: &Progress,
) -> Result<()> {
    cluster.expect_answers();
    let (id, run) = (&operation.unit, Run { cluster, observed, operation, may_destroy, progress });
    let unit = || units.iter().find(|unit| unit.id == *id).with_context(|| format!("{id} is not in the project"));
    let record = || observed.record(id).with_context(|| format!("{id} is not in the cluster's inventory"));
    let pushed = observed.controllers.pushed.as_ref();
    if matches!(operation.action, UnitAction::Apply | UnitAction::Start) && !may_destroy {
        let lost = hidden_losses(cluster, observed, unit()?).await?;
        ensure!(lost.is_empty(), "this would delete {}; if you mean that, add --allow-destroy={id}", some_of(&lost));
    }
    match operation.action {
        UnitAction::Apply => run.apply(unit()?).await,
        UnitAction::Start => handover::start(cluster, unit()?, progress).await,
        UnitAction::Follow => handover::await_controller(cluster, unit()?, pushed, progress).await,
        UnitAction::HandOver => {
            handover::hand_release_over(cluster, unit()?).await?;
            inventory::remove(cluster, id).await?;
            handover::await_controller(cluster, unit()?, pushed, progress).await
        }
        UnitAction::RecordSuspension => {
            let (removal, parent) = (unit()?.pruning.removal.clone(), unit()?.parent.clone());
            let prunes = unit()?.declared_pruning();
            inventory::write(cluster, &Record { removal, parent, prunes, ..record()?.clone() }).await
        }
        UnitAction::Forget => inventory::remove(cluster, id).await,
        UnitAction::Delete => {
            run.uninstall().await?;
            run.prune(&record()?.objects, |_| true).await?;
            inventory::remove(cluster, id).await
        }
    }
}
