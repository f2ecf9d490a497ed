terraform {
  required_providers {
    maas = { source = "canonical/maas", version = "~> 2.6" }
  }
}

# It takes its key from MAAS_API_KEY, which no saved plan records.
provider "maas" {
  api_url = var.settings.url
}

resource "maas_instance" "main" {
  allocate_params {
    min_cpu_count = local.record.inputs.cores
    min_memory    = local.record.inputs.memory_mib
    pool          = var.settings.pool
    zone          = var.settings.zone
    tags          = var.settings.tags
  }

  deploy_params {
    distro_series = local.record.inputs.image
    user_data     = sensitive(file(local.record.seed))
  }

  # The next user must not find the cluster's keys. A disk without secure erase is overwritten, which takes hours.
  release_params {
    erase        = true
    secure_erase = true
    quick_erase  = false
  }

  timeouts {
    delete = "5h"
  }

  # Any change to these would release the machine.
  lifecycle {
    ignore_changes = [allocate_params, deploy_params]
  }
}

output "machine" {
  value = { addresses = sort(maas_instance.main.ip_addresses) }
}
