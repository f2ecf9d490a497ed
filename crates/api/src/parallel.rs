//! Doing many things at once, within bounds.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use model::Unit;
use project::ApplierKind;
use tokio::sync::Semaphore;

/// How many requests one piece of work has in flight.
pub const PARALLEL_REQUESTS: usize = 16;
/// How many calls of helm or kubectl look at a live cluster at once. Each takes up to 150 MB.
pub const PARALLEL_PROGRAMS: usize = 3;
const PARALLEL_UNITS: usize = 8;

/// The results of `work`, in its order, with up to `limit` pieces under way at once.
pub fn in_parallel<T, F: Future<Output = Result<T>>>(
    limit: usize,
    work: impl IntoIterator<Item = F>,
) -> impl Future<Output = Result<Vec<T>>> {
    futures::stream::iter(work.into_iter().collect::<Vec<_>>()).buffered(limit).try_collect()
}

/// The result of `work` for each of `units`, in their order. Fewer go at once of those whose applier is a program.
pub async fn for_each_unit<'a, T, F: Future<Output = Result<T>>>(
    units: &[&'a Unit],
    work: impl Fn(&'a Unit) -> F,
) -> Result<Vec<T>> {
    let (programs, work) = (&Semaphore::new(PARALLEL_PROGRAMS), &work);
    let in_turn = |&unit: &&'a Unit| async move {
        let _turn = if unit.applier.kind == ApplierKind::Server { None } else { Some(programs.acquire().await?) };
        work(unit).await
    };
    in_parallel(PARALLEL_UNITS, units.iter().map(in_turn)).await
}
