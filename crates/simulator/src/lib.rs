//! A Proxmox VE API on loopback, for tests.
//!
//! It knows the calls that hullwright makes, with the privileges, locks and refusals of the real server's source.

mod disc;
mod http;
mod routes;
mod schema;
mod storage;
mod vms;
mod world;

use std::ffi::OsString;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

pub use disc::Disc;
pub use world::{Fault, Guest, GuestEvent, Vm, World};

/// The one token that the server accepts.
pub const TOKEN: &str = "hullwright@pve!test=5f0c2d1e-7a31-4b6f-9c58-0e4d8a2b6c17";

/// A running server. Dropping it ends it, and fails the test if a request broke the API's rules.
pub struct Simulator {
    address: SocketAddr,
    identity: http::Identity,
    world: Arc<Mutex<World>>,
    socket: TcpListener,
    listener: Option<JoinHandle<()>>,
}

impl Simulator {
    /// Two hosts, `pve1` and `pve2`, each with the storages `local` (files) and `local-zfs` (disks).
    ///
    /// Where `HULLWRIGHT_TEST_SHARED` names the shared folder, each request and answer must fit the published API.
    pub fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let (identity, tls) = http::Identity::new();
        let (world, address) = (Arc::new(Mutex::new(World::new())), socket.local_addr().unwrap());
        let published =
            |shared: OsString| schema::Schema::load(&Path::new(&shared).join("corpus/proxmox/pve-api.json"));
        lock(&world).schema = std::env::var_os("HULLWRIGHT_TEST_SHARED").map(published);
        let (shared, listening) = (world.clone(), socket.try_clone().unwrap());
        let listener = std::thread::spawn(move || {
            for stream in listening.incoming().map_while(Result::ok) {
                let (world, tls) = (shared.clone(), tls.clone());
                std::thread::spawn(move || http::serve(stream, tls, |request| lock(&world).answer(request)));
            }
        });
        Self { address, identity, world, socket, listener: Some(listener) }
    }

    /// Its address.
    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// The SHA-256 of its certificate, as Proxmox shows it.
    pub fn fingerprint(&self) -> &str {
        &self.identity.fingerprint
    }

    /// The certificate of the authority that signed its own, as PEM.
    pub fn authority(&self) -> &str {
        &self.identity.authority
    }

    /// A provider for this server, as one line of YAML. `more` are further keys, each after a comma.
    /// It reads [`TOKEN`] from the project's file `token`.
    pub fn provider(&self, more: &str) -> String {
        let (url, fingerprint) = (self.url(), self.fingerprint());
        format!(
            "{{type: proxmox, url: '{url}', fingerprint: '{fingerprint}', token: {{file: token}}, storage: local-zfs{more}}}"
        )
    }

    /// All that it holds, to look at or to change as an administrator would. Requests wait meanwhile.
    pub fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}

fn lock(world: &Mutex<World>) -> MutexGuard<'_, World> {
    world.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Drop for Simulator {
    fn drop(&mut self) {
        // This ends the wait for a connection. We may be in another network namespace, and cannot make one.
        let _ = rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Both);
        self.listener.take().map(JoinHandle::join);
        if !std::thread::panicking() {
            assert!(!self.world.is_poisoned(), "the simulator panicked");
            assert_eq!(self.world().violations, Vec::<String>::new());
        }
    }
}
