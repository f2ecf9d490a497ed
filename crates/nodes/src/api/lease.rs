//! A lease in the cluster, which lets one person at a time change it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ::api::Answer;
use anyhow::Result;
use engine::Refusal;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease as Object, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::{DeleteParams, PostParams, Preconditions};
use system::{Probe, wait_until};
use tokio::task::JoinHandle;

use super::{Api, OUTAGE_LIMIT, plainly};

const DURATION: Duration = Duration::from_secs(60);
const RENEWAL: Duration = Duration::from_secs(5);
const RELEASE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Claim {
    leases: kube::Api<Object>,
    name: String,
    holder: String,
}

/// What an attempt to take or renew it came to.
enum Attempt {
    Held,
    TakenBy(String),
}

/// Held and renewed until it is dropped. If this process dies, it expires.
pub struct Lease {
    claim: Claim,
    lost: Arc<AtomicBool>,
    renewal: JoinHandle<()>,
}

impl Claim {
    /// The server refuses a write that rests on an old read, so two never both succeed.
    async fn attempt(&self, is_renewal: bool) -> Result<Attempt, kube::Error> {
        let (now, existing) = (Timestamp::now(), self.leases.get_opt(&self.name).await?);
        let spec = existing.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let is_current = spec.renew_time.is_some_and(|renewed| renewed.0 + DURATION > now);
        match spec.holder_identity.filter(|holder| *holder != self.holder) {
            Some(other) if is_current || is_renewal => return Ok(Attempt::TakenBy(other)),
            None if is_renewal && existing.is_none() => return Ok(Attempt::TakenBy("somebody".to_owned())),
            _ => {}
        }
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.holder.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(now)),
            ..LeaseSpec::default()
        });
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        match existing {
            Some(lease) => self.leases.replace(&self.name, &PostParams::default(), &Object { spec, ..lease }).await?,
            None => self.leases.create(&PostParams::default(), &Object { metadata, spec }).await?,
        };
        Ok(Attempt::Held)
    }

    async fn release(&self) -> Result<(), kube::Error> {
        let lease = self.leases.get(&self.name).await?;
        if lease.spec.and_then(|spec| spec.holder_identity).as_ref() == Some(&self.holder) {
            let unchanged = Preconditions { uid: lease.metadata.uid, resource_version: None };
            self.leases.delete(&self.name, &DeleteParams::default().preconditions(unchanged)).await?;
        }
        Ok(())
    }
}

impl Lease {
    /// Takes the lease `name` for `holder`, or refuses. None where a guest in the cluster may not have one.
    pub async fn take(api: &Api, name: &str, holder: &str) -> Result<Option<Self>> {
        let claim = Claim { leases: api.system(), name: name.to_owned(), holder: holder.to_owned() };
        // A conflict may be with our own renewal, and the next look shows whether it was.
        let look = || async {
            Ok(match api.ask(|| claim.attempt(false)).await {
                Answer::Final(Err(kube::Error::Api(status))) if status.code == 403 => Probe::Ready(None),
                Answer::Final(attempt) | Answer::Unavailable(attempt) => Probe::of(attempt.map(Some).map_err(plainly)),
            })
        };
        let other = match wait_until("the cluster's lease", OUTAGE_LIMIT, look).await? {
            Some(Attempt::Held) => return Ok(Some(Self::keep(claim))),
            Some(Attempt::TakenBy(other)) => other,
            None => return Ok(None),
        };
        let hint = format!(
            "wait for them to finish; if their hullwright has died, the lease ends within {} s",
            DURATION.as_secs()
        );
        Err(Refusal::new("locked", format!("{other} is changing this cluster"), hint).into())
    }

    fn keep(claim: Claim) -> Self {
        let lost = Arc::new(AtomicBool::new(false));
        let (renewed, flag) = (claim.clone(), lost.clone());
        let renewal = tokio::spawn(system::log::in_step("lease", async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                // While the API server is unavailable, nobody else can take it either.
                if let Ok(Ok(Attempt::TakenBy(_))) = tokio::time::timeout(2 * RENEWAL, renewed.attempt(true)).await {
                    return flag.store(true, Ordering::Relaxed);
                }
            }
        }));
        Self { claim, lost, renewal }
    }

    /// Whether somebody else has had it since we took it.
    pub fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    /// Lets the next person in at once.
    pub async fn release(&self) {
        self.renewal.abort();
        let _ = tokio::time::timeout(RELEASE_LIMIT, self.claim.release()).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}
