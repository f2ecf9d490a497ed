//! The `azure` provider: virtual machines in a resource group of their own.

use model::Impact;
use project::CloudProvider;

use crate::opentofu::{Cloud, Kind, Size, Start};

const SIZES: &[Size] = &[
    ("Standard_B2ls_v2", 2, 4),
    ("Standard_B2s_v2", 2, 8),
    ("Standard_B4ls_v2", 4, 8),
    ("Standard_B4s_v2", 4, 16),
    ("Standard_B8s_v2", 8, 32),
    ("Standard_D16s_v5", 16, 64),
    ("Standard_D32s_v5", 32, 128),
    ("Standard_D64s_v5", 64, 256),
];

pub(crate) fn kind(settings: CloudProvider) -> Kind {
    let cloud = Cloud {
        settings,
        sizes: SIZES,
        // The same as in `machine.tf`.
        default_image: Some("Debian:debian-13:13-gen2:latest"),
        disk_growth: (Impact::Reboot, ""),
        user_data_limit: 65_535,
        compresses_user_data: false,
        start: Start::Command("az vm start"),
    };
    let files =
        [include_str!("main.tf"), include_str!("network.tf"), include_str!("machine.tf"), include_str!("listing.tf")];
    cloud.kind(files, "azurerm_linux_virtual_machine.main")
}
