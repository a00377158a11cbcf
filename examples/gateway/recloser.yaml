# yaml-language-server: $schema=../../recloser.schema.json
# Two services behind one gateway. Run it with: recloser serve --config examples/gateway/recloser.yaml
listen: ${LISTEN:-127.0.0.1:8080}
admin: ${ADMIN:-127.0.0.1:9090}
# Staging and production must not replay each other's requests, so each needs its own DEPLOYMENT.
backlogStore: sqlite:.recloser/${DEPLOYMENT:-local}.db

services:
  orders:
    url: ${ORDERS_URL:-http://127.0.0.1:4000}
    timeout: 2s
    healthCheck: { path: /health }
  catalog:
    url: ${CATALOG_URL:-http://127.0.0.1:4001}
    failureStatuses: [502, 503, 504]

routes:
  # In an outage, a reader gets the last good answer,
  - path: /orders
    methods: [GET]
    service: orders
    stale: 10m

  # and a writer gets 202. The write is replayed when the service is back.
  - path: /orders
    methods: [POST, PUT, PATCH, DELETE]
    service: orders
    backlog: true

  # A page can do without these.
  - path: /orders/suggestions
    methods: [GET]
    service: orders
    fallback: { status: 200, json: [] }

  - path: /products
    service: catalog
