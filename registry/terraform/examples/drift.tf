data "safenodepool_drift" "fleet" {
  stages = [
    { name = "dev", exoscale = { zone = "ch-gva-2", cluster = "dev" } },
    { name = "prod", exoscale = { zone = "ch-gva-2", cluster = "prod" } },
  ]
}

output "drift" {
  value = data.safenodepool_drift.fleet.clusters
}
