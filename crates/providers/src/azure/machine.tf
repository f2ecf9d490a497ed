locals {
  image = split(":", coalesce(var.record.inputs.image, "Debian:debian-13:13-gen2:latest"))
}

resource "azurerm_public_ip" "main" {
  name                = var.record.name
  resource_group_name = var.record.network.group
  location            = var.record.network.location
  allocation_method   = "Static"
  sku                 = "Standard"
  tags                = var.tags
}

# Azure's own last rules admit the virtual network, and refuse the rest.
resource "azurerm_network_security_group" "main" {
  name                = var.record.name
  resource_group_name = var.record.network.group
  location            = var.record.network.location
  tags                = var.tags

  dynamic "security_rule" {
    for_each = var.record.inputs.ports
    iterator = port
    content {
      name                       = "open-${port.key}"
      priority                   = 100 + port.key
      direction                  = "Inbound"
      access                     = "Allow"
      protocol                   = title(port.value.protocol)
      source_address_prefixes    = port.value.from
      source_port_range          = "*"
      destination_address_prefix = "*"
      destination_port_range     = port.value.port
    }
  }
}

resource "azurerm_network_interface" "main" {
  name                = var.record.name
  resource_group_name = var.record.network.group
  location            = var.record.network.location
  tags                = var.tags

  ip_configuration {
    name                          = "main"
    subnet_id                     = var.record.network.subnet
    private_ip_address_allocation = "Dynamic"
    public_ip_address_id          = azurerm_public_ip.main.id
  }
}

resource "azurerm_network_interface_security_group_association" "main" {
  network_interface_id      = azurerm_network_interface.main.id
  network_security_group_id = azurerm_network_security_group.main.id
}

resource "azurerm_linux_virtual_machine" "main" {
  name                = var.record.name
  resource_group_name = var.record.network.group
  location            = var.record.network.location
  size                = var.record.inputs.size
  admin_username      = var.record.user
  custom_data         = sensitive(filebase64(var.record.seed))
  tags                = var.tags
  # By way of the association, so that the machine never runs without its firewall.
  network_interface_ids = [azurerm_network_interface_security_group_association.main.network_interface_id]

  disable_password_authentication = true

  admin_ssh_key {
    username   = var.record.user
    public_key = var.record.login_key
  }

  os_disk {
    caching              = "ReadWrite"
    storage_account_type = "StandardSSD_LRS"
    disk_size_gb         = var.record.inputs.disk_gib
  }

  source_image_reference {
    publisher = local.image[0]
    offer     = local.image[1]
    sku       = local.image[2]
    version   = local.image[3]
  }

  lifecycle {
    ignore_changes = [custom_data, source_image_reference]
  }
}

output "addresses" {
  value = [azurerm_linux_virtual_machine.main.public_ip_address]
}

output "internal" {
  value = azurerm_linux_virtual_machine.main.private_ip_address
}
