# A GitHub Actions job around gate.sh, for a runner that has the tarry command.
name: deploy
on:
  push:
    tags: ["v*"]
jobs:
  deploy:
    runs-on: self-hosted
    timeout-minutes: 70
    steps:
      - uses: actions/checkout@v4
      - run: exec sh examples/deploy-gate/gate.sh
        env:
          VERSION: ${{ github.ref_name }}
          TARRY_URL: ${{ vars.TARRY_URL }}
          TARRY_API_KEY: ${{ secrets.TARRY_API_KEY }}
          DIRECT_MESSAGE_HOOK: ${{ secrets.DIRECT_MESSAGE_HOOK }}
