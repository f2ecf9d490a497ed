//! Content digests, for cache keys and for telling whether an input changed.

use sha2::{Digest, Sha256};

/// The SHA-256 of `parts` in hex. Each part's length counts, so `["ab", "c"]` is not `["a", "bc"]`.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        let part = part.as_ref();
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The SHA-256 of `content` in hex, as `sha256sum` prints it.
pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}
