#!/bin/sh
# Sends an event through the gateway, as a program in any language would: it is plain HTTP.
#
#   recloser serve --upstream http://127.0.0.1:4000 --backlog /events
#   sh send-event.sh http://127.0.0.1:8080/events order-42-paid '{"order":"42"}'
set -eu
usage='usage: send-event.sh URL KEY JSON'
url=${1:?$usage} key=${2:?$usage} event=${3:?$usage}

# The key lets the service tell a repeat from a new event. Reading headers this way needs curl 7.84.
answer=$(curl --silent --show-error --output /dev/null \
  --write-out '%{http_code},%header{recloser-source},%header{retry-after}' \
  --header 'Content-Type: application/json' --header "Idempotency-Key: $key" \
  --data-raw "$event" --url "$url")

case $answer in
  202,backlog,*) echo 'queued: the gateway will deliver it' ;;
  2??,*) echo 'delivered' ;;
  503,*,?*) echo "not taken: try again in ${answer##*,} s" >&2; exit 75 ;;
  *) echo "failed with ${answer%%,*}" >&2; exit 1 ;;
esac
