variable "record" {
  type = object({ name = string, region = string, subnet = string })
}

variable "tags" {
  type = map(string)
}

resource "azurerm_resource_group" "main" {
  name     = var.record.name
  location = var.record.region
  tags     = var.tags
}

resource "azurerm_virtual_network" "main" {
  name                = "cluster"
  resource_group_name = azurerm_resource_group.main.name
  location            = azurerm_resource_group.main.location
  address_space       = [var.record.subnet]
  tags                = var.tags
}

resource "azurerm_subnet" "main" {
  name                 = "machines"
  resource_group_name  = azurerm_resource_group.main.name
  virtual_network_name = azurerm_virtual_network.main.name
  address_prefixes     = [var.record.subnet]
}

output "group" {
  value = azurerm_resource_group.main.name
}

output "location" {
  value = azurerm_resource_group.main.location
}

output "subnet" {
  value = azurerm_subnet.main.id
}
