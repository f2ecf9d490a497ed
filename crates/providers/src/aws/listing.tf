variable "owner" {
  type = object({ project = string, environment = string })
}

data "aws_instances" "all" {
  instance_tags        = { hullwright-project = var.owner.project, hullwright-environment = var.owner.environment }
  instance_state_names = ["pending", "running", "stopping", "stopped"]
}

data "aws_instance" "each" {
  for_each    = toset(data.aws_instances.all.ids)
  instance_id = each.key
}

data "aws_caller_identity" "current" {}

data "aws_region" "current" {}

output "place" {
  value = "the AWS account ${data.aws_caller_identity.current.account_id} in ${data.aws_region.current.region}"
}

output "machines" {
  value = [for found in data.aws_instance.each : {
    name    = lookup(found.tags, "Name", found.id)
    cluster = lookup(found.tags, "hullwright-cluster", "")
    running = contains(["pending", "running"], found.instance_state)
  }]
}
