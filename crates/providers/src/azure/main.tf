terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = "~> 4.74" }
  }
}

provider "azurerm" {
  features {}
}
