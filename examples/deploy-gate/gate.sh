#!/bin/sh
# Holds a CI job until both reviewers approve. Each gets their own link by
# direct message, and no link appears in the job's log. If the job is stopped,
# the wait is cancelled and the links stop working.
set -eu

tarry wait --for alice,bob --veto --timeout 1h \
  --approve "Deploy $VERSION to production?" \
  --notify "$DIRECT_MESSAGE_HOOK" --remind 15m \
  --label job=deploy --show-urls=false

# Any ending but "complete" has stopped the script by now.
echo "deploying $VERSION"
