variable "record" {
  type = object({ name = string, subnet = string, pods = string })
}

variable "tags" {
  type = map(string)
}

locals {
  tags = merge(var.tags, { Name = var.record.name })
}

# Left to itself, AWS may choose an old zone that has none of our instance types.
data "aws_ec2_instance_type_offerings" "zones" {
  location_type = "availability-zone"
  filter {
    name   = "instance-type"
    values = ["t3.small"]
  }
}

resource "aws_vpc" "main" {
  cidr_block = var.record.subnet
  tags       = local.tags
}

# One subnet, because only within one does AWS deliver the pods' packets by the nodes' own routes.
resource "aws_subnet" "main" {
  vpc_id            = aws_vpc.main.id
  cidr_block        = var.record.subnet
  availability_zone = sort(data.aws_ec2_instance_type_offerings.zones.locations)[0]
  tags              = local.tags

  lifecycle {
    ignore_changes = [availability_zone]
  }
}

resource "aws_internet_gateway" "main" {
  vpc_id = aws_vpc.main.id
  tags   = local.tags
}

resource "aws_route" "internet" {
  route_table_id         = aws_vpc.main.main_route_table_id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}

resource "aws_security_group" "cluster" {
  name        = var.record.name
  description = "Traffic within the cluster"
  vpc_id      = aws_vpc.main.id
  tags        = local.tags

  # Pods keep their addresses between nodes, and a rule for the group would not match those.
  ingress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = [var.record.subnet, var.record.pods]
  }

  egress {
    protocol    = "-1"
    from_port   = 0
    to_port     = 0
    cidr_blocks = ["0.0.0.0/0"]
  }
}

output "vpc" {
  value = aws_vpc.main.id
}

output "subnet" {
  value = aws_subnet.main.id
}

output "security_group" {
  value = aws_security_group.cluster.id
}
