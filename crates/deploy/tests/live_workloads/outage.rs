//! An API server that goes away in the middle of a step.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use api::Cluster;
use model::Plan;
use project::DEFAULT_KUBERNETES;
use tokio::net::{TcpListener, TcpStream};

use crate::bench::{Bench, config_map};

/// Passes connections on to `server`, but hangs up on as many as `away` says.
async fn relay(listener: TcpListener, server: String, away: Arc<AtomicUsize>) {
    while let Ok((mut client, _)) = listener.accept().await {
        if away.try_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_err() {
            let mut server = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_applier_carries_on_once_it_is_back() {
    let bench = Bench::new().await;
    let kubeconfig = fs_err::read_to_string(bench.server.kubeconfig()).unwrap();
    let address = kubeconfig.split("https://").nth(1).unwrap().split(['"', '\n']).next().unwrap();
    let (listener, away) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    bench.files.write("relayed", &kubeconfig.replace(address, &listener.local_addr().unwrap().to_string()));
    let relay = tokio::spawn(relay(listener, address.to_owned(), away.clone()));
    bench.files.chart(&config_map("'{{ .Release.Name }}'", "one"));
    for applier in ["server", "client", "helm3", "helm4"] {
        bench.files.workloads(&format!("{{{applier}-webhook: {{chart: ./chart, applier: {applier}}}}}"));
        let (units, file) = (bench.files.render().await.1.units, bench.files.root().join("relayed"));
        let cluster = Cluster::connect(&file, &bench.files.programs, &DEFAULT_KUBERNETES).await.unwrap();
        // Our own requests keep their connections, so for the others it is the programs that meet the outage.
        let seen =
            deploy::observe(if applier == "server" { bench.server.cluster() } else { &cluster }, &units).await.unwrap();
        away.store(if applier == "client" { 6 } else { 2 }, Ordering::SeqCst);
        let plan = Plan::new(planner::plan_units(&units, Some(&seen))).unwrap();
        let step = plan.steps().iter().find(|step| *step.id == *units[0].id).unwrap();
        crate::bench::execute(&cluster, &seen, step, &units, false).await.unwrap();
        assert_eq!(away.load(Ordering::SeqCst), 0);
    }
    assert_eq!(bench.config_maps().await, "client-webhook helm3-webhook helm4-webhook server-webhook");
    relay.abort();
}
