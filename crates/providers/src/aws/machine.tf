locals {
  tags = merge(var.tags, { Name = var.record.name })
}

data "aws_ami" "debian" {
  count       = var.record.inputs.image == null ? 1 : 0
  owners      = ["136693071363"] # The Debian project
  most_recent = true
  filter {
    name   = "name"
    values = ["debian-13-amd64-*"]
  }
}

resource "aws_security_group" "ports" {
  name        = "${var.record.name}-ports"
  description = "The ports of one machine"
  vpc_id      = var.record.network.vpc
  tags        = local.tags

  dynamic "ingress" {
    for_each = var.record.inputs.ports
    content {
      protocol    = ingress.value.protocol
      from_port   = ingress.value.port
      to_port     = ingress.value.port
      cidr_blocks = ingress.value.from
    }
  }
}

resource "aws_instance" "main" {
  ami                    = coalesce(var.record.inputs.image, one(data.aws_ami.debian[*].id))
  instance_type          = var.record.inputs.size
  subnet_id              = var.record.network.subnet
  vpc_security_group_ids = [var.record.network.security_group, aws_security_group.ports.id]
  user_data_base64       = sensitive(base64gzip(file(var.record.seed)))
  tags                   = local.tags
  # cloud-init may want the internet before the lasting address is attached.
  associate_public_ip_address = true
  # A node forwards its pods' packets.
  source_dest_check = false

  root_block_device {
    volume_type = "gp3"
    volume_size = var.record.inputs.disk_gib
    encrypted   = true
  }

  # The user data holds the host key, and one hop keeps pods from reading it.
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  lifecycle {
    ignore_changes = [ami, user_data_base64, associate_public_ip_address]
  }
}

resource "aws_ec2_instance_state" "running" {
  instance_id = aws_instance.main.id
  state       = "running"
}

# The API server's certificate names the address, so it must survive a stop.
resource "aws_eip" "main" {
  domain     = "vpc"
  instance   = aws_instance.main.id
  tags       = local.tags
  depends_on = [aws_ec2_instance_state.running]
}

output "addresses" {
  value = [aws_eip.main.public_ip]
}

output "internal" {
  value = aws_instance.main.private_ip
}
