# Copy this to .github/workflows/ beside a Pulumi program whose pools set `rollout.runFor: 20m`.
# docs/pipelines.md explains it.
name: nodes

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "*/30 * * * *" # each run takes a held rollout further

permissions:
  contents: read

env:
  PULUMI_STACK: prod
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
  PLUGIN_SERVER: ${{ vars.SAFENODEPOOL_ARCHIVES }} # the URL of the folder with what `make dist` has built

jobs:
  preview:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    env:
      EXOSCALE_API_KEY: ${{ secrets.EXOSCALE_READER_KEY }}
      EXOSCALE_API_SECRET: ${{ secrets.EXOSCALE_READER_SECRET }}
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: pulumi plugin install resource safenodepool 0.2.0 --server "$PLUGIN_SERVER"
      - name: Use the kubeconfig of a user in safenodepool-readers
        run: printenv READER | pulumi config set --secret kubeconfig --stack "$PULUMI_STACK"
        env:
          READER: ${{ secrets.READER_KUBECONFIG }}
      - run: SAFENODEPOOL_PLAN_FILE="$RUNNER_TEMP/plan.md" pulumi preview --stack "$PULUMI_STACK"
      - name: Put the plan on the pull request, also if it was refused
        if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}

  apply:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 40 # runFor, and time for the moves in flight and the removal
    concurrency: nodes
    env:
      EXOSCALE_API_KEY: ${{ secrets.EXOSCALE_API_KEY }}
      EXOSCALE_API_SECRET: ${{ secrets.EXOSCALE_API_SECRET }}
    steps:
      - uses: actions/checkout@v4
      - uses: pulumi/actions@v6
      - run: pulumi plugin install resource safenodepool 0.2.0 --server "$PLUGIN_SERVER"
      - run: pulumi up --yes --stack "$PULUMI_STACK"
