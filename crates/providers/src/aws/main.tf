terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46" }
  }
}

provider "aws" {
  region = var.settings.region
}
