# A module with the lerncloud inputs whose machines are files. It misses no chance to be awkward: its address is
# sensitive, and it renders the user data as a template.

variable "module" { type = string }
variable "description" { type = string }
variable "cores" { type = number }
variable "memory" { type = number }
variable "storage" { type = number }
variable "ports" { type = list(number) }
variable "userdata" { type = string }
variable "url" { type = string }
variable "key" { sensitive = true }

resource "terraform_data" "vm" {
  provisioner "local-exec" {
    command = "printf %s \"$MACHINE\" >'${var.url}/${var.module}.${terraform_data.lease.id}'"
    environment = {
      MACHINE = jsonencode({
        size   = [var.cores, var.memory, var.storage]
        ports  = var.ports
        key    = var.key
        config = yamldecode(templatefile(var.userdata, {}))
      })
    }
  }
}

# tofu runs no destroy provisioner of a resource that was cut off, so this one is whole before the file is written.
resource "terraform_data" "lease" {
  input = var.url

  provisioner "local-exec" {
    when    = destroy
    command = "rm -f '${self.input}'/*.${self.id}"
  }
}

output "ip_vm" {
  value = sensitive(cidrhost("127.0.0.0/8", parseint(substr(terraform_data.lease.id, 0, 5), 16) + 2))
}
