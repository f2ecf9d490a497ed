module "machine" {
  # THE SOURCE AND FURTHER INPUTS

  module      = local.record.name
  description = local.record.inputs.description
  cores       = local.record.inputs.cores
  memory      = ceil(local.record.inputs.memory_mib / 1024)
  storage     = local.record.inputs.disk_gib
  ports       = distinct(local.record.inputs.ports[*].port)
  userdata    = local.record.seed
}

# Modules give an address, a name or a list of either, and some mark it as sensitive.
output "machine" {
  value = nonsensitive(sensitive({
    addresses = distinct(compact([
      for given in flatten([module.machine.ip_vm, try(module.machine.fqdn_vm, [])]) : try(nonsensitive(given), given)
    ]))
    internal = try(coalesce(try(nonsensitive(module.machine.ip_private), module.machine.ip_private)), null)
  }))
}
