#!/bin/sh
# Asks three people by direct message, and goes on once two approve. The parties
# are named by their chat ids, so that each message reaches only its owner.
# Running it again joins the same wait, because of the request's idempotencyKey.
set -eu

exec tarry wait --file "$(dirname "$0")/request.json" \
  --notify "$CHAT_URL" --notify-header "Authorization: Bearer $CHAT_TOKEN"
