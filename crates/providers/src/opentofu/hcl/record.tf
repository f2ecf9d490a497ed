# Each workspace holds one part: the network, or one machine. Its record is all that is needed to plan it again.

variable "record" {
  description = "JSON: whose the part is, and what it is to be."
  type        = string
}

variable "settings" {
  description = "The provider's settings in the project file."
  type        = any
}

resource "terraform_data" "record" {
  input = var.record
}

locals {
  # By way of the resource, so that the record enters the state first and leaves it last.
  record = jsondecode(terraform_data.record.input)
}
