//! A pool's disks and static addresses.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Bytes;

const USUAL_PREFIX: &str = "24";

/// An empty disk beside the system's.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtraDisk {
    /// Its size.
    pub size: Bytes,
}

/// Static addresses, and the prefix length of their network: `192.0.2.10-192.0.2.19/24`. By default, that is 24.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Addresses {
    pub(crate) first: Ipv4Addr,
    pub(crate) last: Ipv4Addr,
    pub(crate) network: Ipv4Net,
}

impl Addresses {
    /// The network that they are in.
    pub fn network(self) -> Ipv4Net {
        self.network
    }

    /// Whether `address` is one of them.
    pub fn contains(self, address: Ipv4Addr) -> bool {
        (self.first..=self.last).contains(&address)
    }
}

impl TryFrom<String> for Addresses {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const EXAMPLE: &str = "such as 192.0.2.10-192.0.2.19/24";
        let (range, prefix) = text.split_once('/').unwrap_or((&text, USUAL_PREFIX));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (Ok(first), Ok(last), Ok(prefix @ 8..=30)) =
            (first.trim().parse(), last.trim().parse(), prefix.trim().parse())
        else {
            return Err(format!("`{text}` is not an IPv4 range with a prefix length from 8 to 30, {EXAMPLE}"));
        };
        let network = Ipv4Net::new_assert(first, prefix).trunc();
        if last < first {
            Err(format!("`{text}` ends before it begins"))
        } else if first == network.network() || last >= network.broadcast() {
            Err(format!("`{text}` is not a range of hosts within {network}, {EXAMPLE}"))
        } else {
            Ok(Self { first, last, network })
        }
    }
}
