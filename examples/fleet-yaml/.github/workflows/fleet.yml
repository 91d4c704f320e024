# A stage that has to wait fails its job, and a later run takes it on.
name: fleet

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch: # after `safenodepool approve`

concurrency:
  group: fleet
  cancel-in-progress: false

permissions:
  contents: read

jobs:
  up:
    # A runner with `pulumi`, on which safenodepool is installed (docs/getting-started.md).
    runs-on: self-hosted
    env:
      EXOSCALE_API_KEY: ${{ secrets.EXOSCALE_API_KEY }}
      EXOSCALE_API_SECRET: ${{ secrets.EXOSCALE_API_SECRET }}
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
    strategy:
      # The gate keeps the order. One stage's refusal must not hold up another's change of size.
      fail-fast: false
      max-parallel: 1
      matrix:
        stack: [dev, qa, prod]
    steps:
      - uses: actions/checkout@v4
      - run: pulumi up --stack ${{ matrix.stack }} --yes --skip-preview
