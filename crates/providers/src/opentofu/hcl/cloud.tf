# The parts of a cloud. `survey` is only ever planned: it lists the machines that carry the project's tags.

locals {
  tags = { for key, value in local.record.owner : "hullwright-${key}" => value }
}

module "network" {
  source = "./network"
  count  = local.record.part == "network" ? 1 : 0
  record = local.record
  tags   = local.tags
}

module "machine" {
  source = "./machine"
  count  = local.record.part == "machine" ? 1 : 0
  record = local.record
  tags   = local.tags
}

module "survey" {
  source = "./survey"
  count  = local.record.part == "survey" ? 1 : 0
  owner  = jsondecode(var.record).owner
}

output "network" {
  value = one(module.network)
}

output "machine" {
  value = one(module.machine)
}

output "survey" {
  value = one(module.survey)
}
