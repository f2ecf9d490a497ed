# What each cloud's machine module is given. `network` holds the outputs of its network module.

variable "record" {
  type = object({
    name      = string
    seed      = string
    user      = string
    login_key = string
    network   = map(string)
    inputs = object({
      size     = string
      disk_gib = number
      image    = string
      ports    = list(object({ port = number, protocol = string, from = list(string) }))
    })
  })
}

variable "tags" {
  type = map(string)
}
