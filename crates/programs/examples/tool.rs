//! `tool NAME [ARGUMENT]...` runs one of the scripts' and tests' tools from conda-forge. Debian has none of them, and
//! this way takes no conda client.

use std::os::unix::process::CommandExt;

use anyhow::Context;
use programs::{Pin, Programs};

const TOOLS: [(&str, &str); 3] = [
    ("actionlint-1.7.12-h8bc977c_0.conda", "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209"),
    ("cargo-nextest-0.9.132-hb17b654_0.conda", "a77214b86490ccf69d3f3fe90cdd25fb537d9b55a717b9ba86cc1b7ade0e45a1"),
    ("flux-2.8.8-hfc2019e_0.conda", "12cb961cfdf5d6b0db0c5472780fcb8c97df02be05c31da5e52c8fc766b88e5b"),
];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let name = std::env::args().nth(1).context("name a tool")?;
    let (file, sha256) =
        TOOLS.into_iter().find(|(file, _)| file.starts_with(&name)).context("there is no such tool")?;
    let programs = Programs::from_env()?;
    let folder = programs.cache().join("tools").join(file);
    programs.fetch_package(Pin { platform: "linux-64", file, sha256 }, &folder).await?;
    Err(std::process::Command::new(folder.join("bin").join(name)).args(std::env::args_os().skip(2)).exec().into())
}
