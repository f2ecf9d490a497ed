//! The `aws` provider: EC2 instances in a VPC of their own.

use model::Impact;
use project::CloudProvider;

use crate::opentofu::{Cloud, Kind, Size, Start};

const SIZES: &[Size] = &[
    ("t3.small", 2, 2),
    ("t3.medium", 2, 4),
    ("t3.large", 2, 8),
    ("t3.xlarge", 4, 16),
    ("t3.2xlarge", 8, 32),
    ("m6i.4xlarge", 16, 64),
    ("m6i.8xlarge", 32, 128),
    ("m6i.16xlarge", 64, 256),
];

pub(crate) fn kind(settings: CloudProvider) -> Kind {
    let cloud = Cloud {
        settings,
        sizes: SIZES,
        default_image: None,
        disk_growth: (Impact::InPlace, ", usable after its next boot"),
        user_data_limit: 16 << 10,
        compresses_user_data: true,
        start: Start::Resource(".aws_ec2_instance_state."),
    };
    let files =
        [include_str!("main.tf"), include_str!("network.tf"), include_str!("machine.tf"), include_str!("listing.tf")];
    cloud.kind(files, "aws_instance.main")
}
