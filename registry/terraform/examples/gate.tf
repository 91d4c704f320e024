# Give the pool `version = safenodepool_gate.fleet.version`, so that it waits for the gate.
resource "safenodepool_gate" "fleet" {
  version = "1.34"
  stage   = "prod"
  stages = [
    { name = "dev", exoscale = { zone = "ch-gva-2", cluster = "dev" } },
    { name = "prod", exoscale = { zone = "ch-gva-2", cluster = "prod" }, wait = "1d" },
  ]
}
