rule_files: [../../prometheus/alerts.yml]
tests:
  - name: an outage is one alert for a fleet, though its circuit probes
    interval: 1m
    input_series:
      - { series: 'recloser_circuit_state{circuit="a",instance="1",state="open"}', values: 1 0 1 0 0 }
      - { series: 'recloser_circuit_state{circuit="a",instance="1",state="half-open"}', values: 0 1 0 1 0 }
      - { series: 'recloser_circuit_state{circuit="a",instance="2",state="open"}', values: 0 1 1 1 0 }
      - { series: 'recloser_circuit_held{circuit="a",instance="1"}', values: 0x4 }
      - { series: 'recloser_circuit_held{circuit="a",instance="2"}', values: 0x4 }
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserCircuitOpen"}', value: 1 }]
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserCircuitOpen"}', value: 1 }]
      - eval_time: 4m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []

  - name: a hold is no outage, but is not forgotten
    interval: 1m
    input_series:
      - { series: 'recloser_circuit_state{circuit="a",state="open"}', values: 1x60 }
      - { series: 'recloser_circuit_held{circuit="a"}', values: 1x60 }
    promql_expr_test:
      - eval_time: 59m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 60m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserCircuitHeld"}', value: 1 }]

  - name: a circuit that keeps closing is flapping
    interval: 1m
    input_series:
      - { series: 'recloser_circuit_state_changes_total{circuit="a",state="closed"}', values: 0+1x10 }
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserCircuitFlapping"}', value: 1 }]

  - name: a lost fleet store is given five minutes
    interval: 1m
    input_series:
      - { series: 'recloser_fleet_store_up{circuit="a"}', values: 0x5 }
    promql_expr_test:
      - eval_time: 4m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserFleetStoreLost"}', value: 1 }]

  - name: one slow read of a backlog is no alert
    interval: 1m
    input_series:
      - { series: 'recloser_backlog_store_up{backlog="a"}', values: 0 1 0 0 }
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserBacklogStoreDown"}', value: 1 }]

  - name: entries that wait long are reported
    interval: 1m
    input_series:
      - { series: 'recloser_backlog_oldest_age_seconds{backlog="a"}', values: 0+60x21 }
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 21m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserBacklogOld"}', value: 1 }]

  - name: dead entries are one alert for a fleet
    interval: 1m
    input_series:
      - { series: 'recloser_backlog_dead_entries{backlog="a",instance="1"}', values: 0 0 2 2 }
      - { series: 'recloser_backlog_dead_entries{backlog="a",instance="2"}', values: 0 0 2 2 }
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserDeadEntries"}', value: 1 }]

  - name: a gateway that is out of room is an alert, and a client's oversized body is none
    interval: 1m
    input_series:
      - { series: 'recloser_gateway_refusals_total{limit="connections"}', values: 0 0 0 7 }
      - { series: 'recloser_gateway_refusals_total{limit="maxBody"}', values: 0 1 2 3 }
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 3m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="RecloserGatewayAtLimit"}', value: 1 }]

  - name: a route that refuses every signature is an alert, and one that also gets good ones is none
    interval: 1m
    input_series:
      - { series: 'recloser_requests_total{route="/a",status="401",source="gateway"}', values: 0+1x15 }
      - { series: 'recloser_requests_total{route="/b",status="401",source="gateway"}', values: 0+1x15 }
      - { series: 'recloser_requests_total{route="/b",status="202",source="backlog"}', values: 0+1x15 }
    promql_expr_test:
      - eval_time: 9m
        expr: count by (route) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 12m
        expr: count by (route) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{route="/a"}', value: 1 }]
