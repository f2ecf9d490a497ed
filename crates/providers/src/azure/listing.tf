variable "owner" {
  type = object({ project = string, environment = string })
}

data "azurerm_resources" "all" {
  type          = "Microsoft.Compute/virtualMachines"
  required_tags = { hullwright-project = var.owner.project, hullwright-environment = var.owner.environment }
}

locals {
  found = { for found in data.azurerm_resources.all.resources : found.id => found }
}

data "azurerm_virtual_machine" "each" {
  for_each            = local.found
  name                = each.value.name
  resource_group_name = each.value.resource_group_name
}

data "azurerm_client_config" "current" {}

output "place" {
  value = "the Azure subscription ${data.azurerm_client_config.current.subscription_id}"
}

output "machines" {
  value = [for id, found in local.found : {
    name    = found.name
    cluster = lookup(found.tags, "hullwright-cluster", "")
    running = contains(["starting", "running"], lower(data.azurerm_virtual_machine.each[id].power_state))
  }]
}
