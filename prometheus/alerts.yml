# Alert rules for Recloser's metrics. List this file under `rule_files` in prometheus.yml.
# A fleet shares its circuits and backlogs, so most rules give one alert for all of a job's processes.
groups:
  - name: recloser
    rules:
      # A circuit in an outage goes back and forth between open and half-open, so the rule is about neither alone.
      - alert: RecloserCircuitOpen
        expr: |
          max by (job, circuit) (
            sum without (state) (recloser_circuit_state{state!="closed"}) > recloser_circuit_held
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Circuit {{ $labels.circuit }} has not been closed for 2 minutes; `recloser status` says why."

      - alert: RecloserCircuitFlapping
        expr: max by (job, circuit) (increase(recloser_circuit_state_changes_total{state="closed"}[15m])) >= 5
        labels: { severity: warning }
        annotations:
          summary: "Circuit {{ $labels.circuit }} keeps closing and opening again."

      - alert: RecloserCircuitHeld
        expr: max by (job, circuit) (recloser_circuit_held) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Circuit {{ $labels.circuit }} has been held for an hour; `recloser release` ends that."

      - alert: RecloserFleetStoreLost
        expr: recloser_fleet_store_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Circuit {{ $labels.circuit }} cannot reach its store, and decides alone."

      - alert: RecloserBacklogStoreDown
        expr: recloser_backlog_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Backlog {{ $labels.backlog }} cannot use its store, so nothing can be queued."

      - alert: RecloserBacklogOld
        expr: max by (job, backlog) (recloser_backlog_oldest_age_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Backlog {{ $labels.backlog }} has entries that have waited for over 15 minutes."

      - alert: RecloserDeadEntries
        expr: max by (job, backlog) (recloser_backlog_dead_entries) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "Backlog {{ $labels.backlog }} has dead entries; see `recloser backlog list --state dead`."

      # Anybody can send a forged request, so this fires only while the route accepts none.
      - alert: RecloserSignaturesRefused
        expr: >-
          sum by (job, route) (increase(recloser_requests_total{status="401", source="gateway"}[15m])) > 0
          unless sum by (job, route) (increase(recloser_requests_total{source=~"service|backlog"}[15m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Route {{ $labels.route }} refuses every signature; check its secret and the gateway's clock."

      # The limits on one request are left out, since any client can meet those.
      - alert: RecloserGatewayAtLimit
        expr: increase(recloser_gateway_refusals_total{limit=~"connections|streams|bodies|backlog|descriptors"}[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A gateway is refusing clients at its limit on {{ $labels.limit }}; its log names the setting."
