//! How much user data a cloud takes. A replacement would learn that only once the old machine is gone.

use std::io::Write;

use engine::{Finding, Location};
use flate2::Compression;
use flate2::write::GzEncoder;
use project::Project;

use super::kind::Cloud;
use crate::UserData;

/// What our own part, with its keys, takes at least.
const OURS: usize = 600;

fn compressed(text: &str) -> usize {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(text.as_bytes()).and_then(|()| gzip.finish()).map_or(0, |bytes| bytes.len())
}

/// The pools' cloud-init files that are too large for `cloud`.
pub(super) fn oversized(cloud: &Cloud, project: &Project) -> Vec<Finding> {
    let limit = cloud.user_data_limit;
    let (size, how): (fn(&str) -> usize, _) =
        if cloud.compresses_user_data { (compressed, " after gzip") } else { (str::len, "") };
    let refuse = |pool: &String| {
        let userdata = UserData::of_pool(project, pool).ok()??;
        let size = size(&userdata.archived()) + OURS;
        let message = format!("with hullwright's part this is {size} bytes{how}, and the cloud takes {limit}");
        let finding = Finding::error("userdata", message).hint("fetch large files at boot, or use a playbook");
        (size > limit).then(|| finding.at(Location::new(&userdata.file, 1)))
    };
    project.spec.machines.keys().filter_map(refuse).collect()
}
