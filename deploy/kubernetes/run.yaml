# Written by `cotick deploy kubernetes`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cotick-vehicle-road
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
data:
  mosquitto.acl: |
    user coordinator
    # as coordinator
    topic read cotick/+/vehicle-road/host/+/up
    topic write cotick/+/vehicle-road/host/+/down
    topic readwrite cotick/v1/vehicle-road/coordinator
    topic read cotick/v1/vehicle-road/device/+/up
    topic write cotick/v1/vehicle-road/device/+/down
    topic write cotick/v1/vehicle-road/hosts
    topic read cotick/v1/vehicle-road/control
    topic write cotick/v1/vehicle-road/status
    topic write cotick/v1/vehicle-road/reply/+
    topic read cotick/v1/vehicle-road/look
    topic write cotick/v1/vehicle-road/view/#
    topic read cotick/v1/vehicle-road/x_res
    topic read cotick/v1/vehicle-road/entity/+/x_res
    topic read cotick/v1/vehicle-road/entity/+/+/x_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/x_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/x_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/x_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/x_res
    topic read cotick/v1/vehicle-road/x_nres
    topic read cotick/v1/vehicle-road/entity/+/x_nres
    topic read cotick/v1/vehicle-road/entity/+/+/x_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/x_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/x_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/x_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/x_nres
    topic read cotick/v1/vehicle-road/inbox
    topic read cotick/v1/vehicle-road/entity/+/inbox
    topic read cotick/v1/vehicle-road/entity/+/+/inbox
    topic read cotick/v1/vehicle-road/entity/+/+/+/inbox
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/inbox
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/inbox
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/inbox
    topic write cotick/v1/vehicle-road/entity/#
    topic write cotick/v1/vehicle-road/y_res
    topic write cotick/v1/vehicle-road/y_nres
    topic write cotick/v1/vehicle-road/messages
    # as operator
    topic write cotick/v1/vehicle-road/control
    topic read cotick/v1/vehicle-road/status
    topic read cotick/v1/vehicle-road/reply/+
    topic write cotick/v1/vehicle-road/look
    topic read cotick/v1/vehicle-road/view/#
    topic write cotick/v1/vehicle-road/x_res
    topic write cotick/v1/vehicle-road/entity/+/x_res
    topic write cotick/v1/vehicle-road/entity/+/+/x_res
    topic write cotick/v1/vehicle-road/entity/+/+/+/x_res
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/x_res
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/x_res
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/+/x_res
    topic write cotick/v1/vehicle-road/x_nres
    topic write cotick/v1/vehicle-road/entity/+/x_nres
    topic write cotick/v1/vehicle-road/entity/+/+/x_nres
    topic write cotick/v1/vehicle-road/entity/+/+/+/x_nres
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/x_nres
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/x_nres
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/+/x_nres
    topic write cotick/v1/vehicle-road/inbox
    topic write cotick/v1/vehicle-road/entity/+/inbox
    topic write cotick/v1/vehicle-road/entity/+/+/inbox
    topic write cotick/v1/vehicle-road/entity/+/+/+/inbox
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/inbox
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/inbox
    topic write cotick/v1/vehicle-road/entity/+/+/+/+/+/+/inbox
    # as observer
    topic read cotick/v1/vehicle-road/status
    topic write cotick/v1/vehicle-road/look
    topic read cotick/v1/vehicle-road/view/#
    topic read cotick/v1/vehicle-road/y_res
    topic read cotick/v1/vehicle-road/entity/+/y_res
    topic read cotick/v1/vehicle-road/entity/+/+/y_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/y_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/y_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/y_res
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/y_res
    topic read cotick/v1/vehicle-road/y_nres
    topic read cotick/v1/vehicle-road/entity/+/y_nres
    topic read cotick/v1/vehicle-road/entity/+/+/y_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/y_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/y_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/y_nres
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/y_nres
    topic read cotick/v1/vehicle-road/messages
    topic read cotick/v1/vehicle-road/entity/+/messages
    topic read cotick/v1/vehicle-road/entity/+/+/messages
    topic read cotick/v1/vehicle-road/entity/+/+/+/messages
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/messages
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/messages
    topic read cotick/v1/vehicle-road/entity/+/+/+/+/+/+/messages

    user vehicles
    # as host vehicles
    topic write cotick/+/vehicle-road/host/vehicles/up
    topic read cotick/+/vehicle-road/host/vehicles/down
    topic read cotick/v1/vehicle-road/hosts
    topic read cotick/v1/vehicle-road/coordinator

    user roadside
    # as host roadside
    topic write cotick/+/vehicle-road/host/roadside/up
    topic read cotick/+/vehicle-road/host/roadside/down
    topic read cotick/v1/vehicle-road/hosts
    topic read cotick/v1/vehicle-road/coordinator
  mosquitto.conf: |
    listener 1883
    allow_anonymous false
    password_file /run/login/password
    acl_file /etc/cotick/mosquitto.acl
    set_tcp_nodelay true
    max_queued_messages 100000
    max_packet_size 279568
    persistence false
    connection_messages false
    log_dest stderr
  prometheus.yaml: |
    global:
      scrape_interval: "5s"
      evaluation_interval: "5s"
    rule_files:
    - alerts.yaml
    scrape_configs:
    - job_name: cotick
      static_configs:
      - targets:
        - coordinator.cotick-vehicle-road:9464
        labels:
          service: coordinator
      - targets:
        - vehicles.cotick-vehicle-road:9464
        labels:
          service: vehicles
      - targets:
        - roadside.cotick-vehicle-road:9464
        labels:
          service: roadside
  alerts.yaml: |
    # Alert rules for cotick. They hold for `cotick run --metrics-port` and for services scraped one by one.
    # None rests on `up`, since the services of a run that has ended are gone too.
    groups:
      - name: cotick
        rules:
          # A run that is paused, or waits for its next due moment, waits for nobody.
          - alert: CotickRunStalled
            expr: cotick_waiting_seconds > 60
            labels:
              severity: critical
            annotations:
              summary: "Run {{ $labels.run }} is held back by {{ $labels.party }} ({{ $labels.reason }})."

          # A restart takes a few seconds, and needs nobody's attention.
          - alert: CotickHostDown
            expr: cotick_host_up == 0
            for: 30s
            labels:
              severity: critical
            annotations:
              summary: "Host {{ $labels.host }} of run {{ $labels.run }} is down."

          - alert: CotickCoordinatorDown
            expr: min by (run) (cotick_coordinator_silence_seconds) > 60
            labels:
              severity: critical
            annotations:
              summary: "No host or gateway of run {{ $labels.run }} hears its coordinator."

          # Counting overruns works with `--on-lag slip` too, under which lateness does not add up.
          - alert: CotickFallingBehind
            expr: increase(cotick_overruns_total[1m]) > 0
            for: 2m
            labels:
              severity: warning
            annotations:
              summary: "Run {{ $labels.run }} has not kept its pace for two minutes."

          - alert: CotickDeviceOffline
            expr: cotick_device_up == 0
            for: 15s
            labels:
              severity: warning
            annotations:
              summary: "Device {{ $labels.device }} of run {{ $labels.run }} is offline."
  datasources.yaml: |
    apiVersion: 1
    datasources:
    - name: Prometheus
      uid: prometheus
      type: prometheus
      access: proxy
      url: http://prometheus.cotick-vehicle-road:9090
      jsonData:
        timeInterval: "5s"
  dashboards.yaml: |
    apiVersion: 1
    providers:
    - name: cotick
      type: file
      options:
        path: /etc/cotick/dashboards
  dashboard.json: |
    {
      "uid": "cotick",
      "title": "cotick",
      "tags": ["cotick"],
      "schemaVersion": 39,
      "refresh": "5s",
      "graphTooltip": 1,
      "time": {"from": "now-15m", "to": "now"},
      "templating": {"list": [
        {
          "name": "run",
          "label": "Run",
          "type": "query",
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "query": "label_values(cotick_run_state, run)",
          "refresh": 2,
          "sort": 1
        }
      ]},
      "panels": [
        {
          "id": 1, "title": "State", "type": "stat",
          "gridPos": {"x": 0, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "color": {"mode": "fixed", "fixedColor": "text"}, "noValue": "not running"}, "overrides": []},
          "options": {"textMode": "name"},
          "targets": [
            {"refId": "A", "expr": "cotick_run_state{run=\"$run\"} == 1", "legendFormat": "{{state}}", "instant": true}
          ]
        },
        {
          "id": 2, "title": "Simulated time", "type": "stat",
          "gridPos": {"x": 4, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "s", "color": {"mode": "fixed", "fixedColor": "text"}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_simulated_time_seconds{run=\"$run\"}", "legendFormat": ""}
          ]
        },
        {
          "id": 3, "title": "Progress", "type": "stat",
          "gridPos": {"x": 8, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "color": {"mode": "fixed", "fixedColor": "text"}, "noValue": "no end time"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_simulated_time_seconds{run=\"$run\"} / cotick_end_time_seconds{run=\"$run\"}", "legendFormat": ""}
          ]
        },
        {
          "id": 4, "title": "Hosts down", "type": "stat",
          "gridPos": {"x": 12, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}, "noValue": "no broker"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(cotick_hosts{run=\"$run\",state=~\"not joined|unreachable|dead\"})", "legendFormat": ""}
          ]
        },
        {
          "id": 5, "title": "Restarts", "type": "stat",
          "gridPos": {"x": 16, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "color": {"mode": "fixed", "fixedColor": "text"}, "noValue": "no hosts"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(cotick_host_restarts_total{run=\"$run\"})", "legendFormat": ""}
          ]
        },
        {
          "id": 6, "title": "Undeliverable messages", "type": "stat",
          "gridPos": {"x": 20, "y": 0, "w": 4, "h": 4},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "thresholds": {"mode": "absolute", "steps": [{"color": "green", "value": null}, {"color": "red", "value": 1}]}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_messages_total{run=\"$run\",outcome=\"undeliverable\"}", "legendFormat": ""}
          ]
        },
        {
          "id": 7, "title": "Speed against the wall clock", "type": "timeseries",
          "gridPos": {"x": 0, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "suffix:×"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_speed_ratio{run=\"$run\"}", "legendFormat": "speed"},
            {"refId": "B", "expr": "cotick_pace_ratio{run=\"$run\"}", "legendFormat": "pace"}
          ]
        },
        {
          "id": 8, "title": "Step duration", "type": "timeseries",
          "gridPos": {"x": 8, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "s"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "histogram_quantile(0.5, sum by (le) (rate(cotick_step_duration_seconds_bucket{run=\"$run\"}[$__rate_interval])))", "legendFormat": "median"},
            {"refId": "B", "expr": "histogram_quantile(0.99, sum by (le) (rate(cotick_step_duration_seconds_bucket{run=\"$run\"}[$__rate_interval])))", "legendFormat": "99th percentile"}
          ]
        },
        {
          "id": 9, "title": "Lateness", "type": "timeseries",
          "gridPos": {"x": 16, "y": 4, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "s", "noValue": "not paced"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_lateness_seconds{run=\"$run\"}", "legendFormat": "last step"},
            {"refId": "B", "expr": "cotick_max_lag_seconds{run=\"$run\"}", "legendFormat": "limit"}
          ]
        },
        {
          "id": 10, "title": "Who holds time back", "type": "timeseries",
          "gridPos": {"x": 0, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "s", "noValue": "nobody", "custom": {"showPoints": "always"}}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "topk(10, cotick_waiting_seconds{run=\"$run\"})", "legendFormat": "{{party}}: {{reason}}"}
          ]
        },
        {
          "id": 11, "title": "Share of wall time spent waiting, by host", "type": "timeseries",
          "gridPos": {"x": 8, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "noValue": "no hosts"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "topk(10, rate(cotick_host_waited_seconds_total{run=\"$run\"}[$__rate_interval]))", "legendFormat": "{{host}}"}
          ]
        },
        {
          "id": 12, "title": "Work a second", "type": "timeseries",
          "gridPos": {"x": 16, "y": 12, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "rate(cotick_transitions_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "transitions"},
            {"refId": "B", "expr": "rate(cotick_events_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "events"},
            {"refId": "C", "expr": "rate(cotick_messages_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "messages {{outcome}}"}
          ]
        },
        {
          "id": 13, "title": "Active resolutions", "type": "state-timeline",
          "gridPos": {"x": 0, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "color": {"mode": "fixed", "fixedColor": "blue"}}, "overrides": []},
          "options": {"showValue": "never", "legend": {"showLegend": false}},
          "targets": [
            {"refId": "A", "expr": "cotick_entity_resolution_active{run=\"$run\"} == 1", "legendFormat": "{{entity}}: {{resolution}}"}
          ]
        },
        {
          "id": 14, "title": "Entities by resolution", "type": "timeseries",
          "gridPos": {"x": 8, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_entities{run=\"$run\"}", "legendFormat": "{{resolution}}"}
          ]
        },
        {
          "id": 15, "title": "Switches a minute", "type": "timeseries",
          "gridPos": {"x": 16, "y": 20, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "topk(10, 60 * rate(cotick_entity_switches_total{run=\"$run\"}[$__rate_interval]))", "legendFormat": "{{entity}}"}
          ]
        },
        {
          "id": 16, "title": "Network properties", "type": "timeseries",
          "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_network_property{run=\"$run\"}", "legendFormat": "{{network}} {{property}}"}
          ]
        },
        {
          "id": 17, "title": "The models' own metrics", "type": "timeseries",
          "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short", "noValue": "none"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "{__name__=~\"cotick_model_.+\",run=\"$run\"}", "legendFormat": "{{__name__}} {{entity}}"}
          ]
        },
        {
          "id": 18, "title": "Hosts", "type": "state-timeline",
          "gridPos": {"x": 0, "y": 36, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "color": {"mode": "fixed", "fixedColor": "gray"}, "mappings": [{"type": "value", "options": {"0": {"text": "down", "color": "red"}, "1": {"text": "up", "color": "green"}}}], "noValue": "no hosts"}, "overrides": []},
          "options": {"legend": {"showLegend": false}},
          "targets": [
            {"refId": "A", "expr": "cotick_host_up{run=\"$run\"}", "legendFormat": "{{host}}"}
          ]
        },
        {
          "id": 19, "title": "Packets sent again or refused, a second", "type": "timeseries",
          "gridPos": {"x": 8, "y": 36, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short", "noValue": "no broker"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "sum(rate(cotick_host_resends_total{run=\"$run\"}[$__rate_interval]))", "legendFormat": "sent again"},
            {"refId": "B", "expr": "sum(rate(cotick_host_refused_packets_total{run=\"$run\"}[$__rate_interval]))", "legendFormat": "refused by hosts"},
            {"refId": "C", "expr": "rate(cotick_refused_packets_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "refused: {{reason}}"}
          ]
        },
        {
          "id": 20, "title": "Devices", "type": "state-timeline",
          "gridPos": {"x": 16, "y": 36, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "none", "color": {"mode": "fixed", "fixedColor": "gray"}, "mappings": [{"type": "value", "options": {"0": {"text": "down", "color": "red"}, "1": {"text": "up", "color": "green"}}}], "noValue": "no devices"}, "overrides": []},
          "options": {"legend": {"showLegend": false}},
          "targets": [
            {"refId": "A", "expr": "cotick_device_up{run=\"$run\"}", "legendFormat": "{{device}}"}
          ]
        },
        {
          "id": 21, "title": "Device frames a second", "type": "timeseries",
          "gridPos": {"x": 0, "y": 44, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "short", "noValue": "no devices"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "rate(cotick_device_frames_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "{{device}} {{direction}}"},
            {"refId": "B", "expr": "rate(cotick_device_refused_frames_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "{{device}} {{reason}}"}
          ]
        },
        {
          "id": 22, "title": "Processor", "type": "timeseries",
          "gridPos": {"x": 8, "y": 44, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "percentunit"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "topk(10, rate(cotick_process_cpu_seconds_total{run=\"$run\"}[$__rate_interval]))", "legendFormat": "{{process}}"}
          ]
        },
        {
          "id": 23, "title": "Memory", "type": "timeseries",
          "gridPos": {"x": 16, "y": 44, "w": 8, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "bytes"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "topk(10, cotick_process_resident_memory_bytes{run=\"$run\"})", "legendFormat": "{{process}}"}
          ]
        },
        {
          "id": 24, "title": "Delivery ratio", "type": "timeseries",
          "gridPos": {"x": 0, "y": 52, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "percentunit", "noValue": "no devices"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "rate(cotick_device_receipts_total{run=\"$run\"}[$__rate_interval]) / rate(cotick_device_offered_total{run=\"$run\"}[$__rate_interval])", "legendFormat": "{{device}}"}
          ]
        },
        {
          "id": 25, "title": "Latency through the air", "type": "timeseries",
          "gridPos": {"x": 12, "y": 52, "w": 12, "h": 8},
          "datasource": {"type": "prometheus", "uid": "prometheus"},
          "fieldConfig": {"defaults": {"unit": "s", "noValue": "no devices"}, "overrides": []},
          "targets": [
            {"refId": "A", "expr": "cotick_device_latency_seconds{run=\"$run\"}", "legendFormat": "{{device}} {{statistic}}"}
          ]
        }
      ]
    }
---
apiVersion: v1
kind: Service
metadata:
  name: cotick-vehicle-road
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
  ports:
  - name: tcp-9464
    port: 9464
    protocol: TCP
  publishNotReadyAddresses: true
---
apiVersion: v1
kind: Service
metadata:
  name: cotick-vehicle-road-broker
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: broker
spec:
  selector:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: coordinator
  ports:
  - name: tcp-1883
    port: 1883
    protocol: TCP
  publishNotReadyAddresses: true
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cotick-vehicle-road-coordinator
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: coordinator
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: "True"
    - action: FailJob
      onExitCodes:
        containerName: coordinator
        operator: In
        values:
        - 1
        - 2
        - 130
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cotick
        app.kubernetes.io/instance: cotick-vehicle-road
        app.kubernetes.io/component: coordinator
    spec:
      restartPolicy: Never
      hostname: coordinator
      subdomain: cotick-vehicle-road
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      initContainers:
      - name: broker
        image: docker.io/library/eclipse-mosquitto:2.0
        imagePullPolicy: IfNotPresent
        command:
        - mosquitto
        - "-c"
        - /etc/cotick/mosquitto.conf
        ports:
        - containerPort: 1883
          protocol: TCP
        volumeMounts:
        - name: config
          mountPath: /etc/cotick/mosquitto.conf
          subPath: mosquitto.conf
          readOnly: true
        - name: config
          mountPath: /etc/cotick/mosquitto.acl
          subPath: mosquitto.acl
          readOnly: true
        - name: login-broker
          mountPath: /run/login/password
          subPath: broker
          readOnly: true
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "512Mi"
        securityContext:
          runAsUser: 1883
          runAsGroup: 1883
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          tcpSocket:
            port: 1883
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          tcpSocket:
            port: 1883
          periodSeconds: 10
          timeoutSeconds: 5
        restartPolicy: Always
      containers:
      - name: coordinator
        image: localhost/cotick-vehicle-road
        imagePullPolicy: IfNotPresent
        command:
        - cotick
        - coordinator
        - --restartable
        - --out=/data/results
        - --join-timeout=10min
        - --
        - vehicle-road
        workingDir: /scenario
        env:
        - name: COTICK_BROKER
          value: mqtt://127.0.0.1:1883
        - name: COTICK_RUN
          value: vehicle-road
        - name: COTICK_PATIENCE
          value: "10min"
        - name: COTICK_USERNAME
          value: coordinator
        - name: COTICK_PASSWORD_FILE
          value: /run/login/password
        - name: COTICK_METRICS_HOST
          value: "0.0.0.0"
        - name: COTICK_METRICS_PORT
          value: "9464"
        - name: COTICK_LOG_FORMAT
          value: json
        ports:
        - containerPort: 9464
          protocol: TCP
        volumeMounts:
        - name: login-coordinator
          mountPath: /run/login/password
          subPath: coordinator
          readOnly: true
        - name: results
          mountPath: /data
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "1024Mi"
        securityContext:
          runAsUser: 10001
          runAsGroup: 10001
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          httpGet:
            path: /healthz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /readyz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
      volumes:
      - name: login-coordinator
        secret:
          secretName: cotick-vehicle-road
          items:
          - key: coordinator
            path: coordinator
          defaultMode: 288
      - name: results
        persistentVolumeClaim:
          claimName: cotick-vehicle-road
      - name: config
        configMap:
          name: cotick-vehicle-road
      - name: login-broker
        secret:
          secretName: cotick-vehicle-road
          items:
          - key: broker
            path: broker
          defaultMode: 288
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cotick-vehicle-road-vehicles
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: vehicles
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: "True"
    - action: FailJob
      onExitCodes:
        containerName: vehicles
        operator: In
        values:
        - 1
        - 2
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cotick
        app.kubernetes.io/instance: cotick-vehicle-road
        app.kubernetes.io/component: vehicles
    spec:
      restartPolicy: Never
      hostname: vehicles
      subdomain: cotick-vehicle-road
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: vehicles
        image: localhost/cotick-vehicle-road
        imagePullPolicy: IfNotPresent
        command:
        - cotick
        - entity
        - --
        - vehicle-road
        - vehicles
        workingDir: /scenario
        env:
        - name: COTICK_BROKER
          value: mqtt://cotick-vehicle-road-broker:1883
        - name: COTICK_RUN
          value: vehicle-road
        - name: COTICK_PATIENCE
          value: "10min"
        - name: COTICK_USERNAME
          value: vehicles
        - name: COTICK_PASSWORD_FILE
          value: /run/login/password
        - name: COTICK_METRICS_HOST
          value: "0.0.0.0"
        - name: COTICK_METRICS_PORT
          value: "9464"
        - name: COTICK_LOG_FORMAT
          value: json
        ports:
        - containerPort: 9464
          protocol: TCP
        volumeMounts:
        - name: login-vehicles
          mountPath: /run/login/password
          subPath: vehicles
          readOnly: true
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "1024Mi"
        securityContext:
          runAsUser: 10001
          runAsGroup: 10001
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          httpGet:
            path: /healthz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /readyz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
      volumes:
      - name: login-vehicles
        secret:
          secretName: cotick-vehicle-road
          items:
          - key: vehicles
            path: vehicles
          defaultMode: 288
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cotick-vehicle-road-roadside
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: roadside
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: "True"
    - action: FailJob
      onExitCodes:
        containerName: roadside
        operator: In
        values:
        - 1
        - 2
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cotick
        app.kubernetes.io/instance: cotick-vehicle-road
        app.kubernetes.io/component: roadside
    spec:
      restartPolicy: Never
      hostname: roadside
      subdomain: cotick-vehicle-road
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: roadside
        image: localhost/cotick-vehicle-road
        imagePullPolicy: IfNotPresent
        command:
        - cotick
        - entity
        - --
        - vehicle-road
        - roadside
        workingDir: /scenario
        env:
        - name: COTICK_BROKER
          value: mqtt://cotick-vehicle-road-broker:1883
        - name: COTICK_RUN
          value: vehicle-road
        - name: COTICK_PATIENCE
          value: "10min"
        - name: COTICK_USERNAME
          value: roadside
        - name: COTICK_PASSWORD_FILE
          value: /run/login/password
        - name: COTICK_METRICS_HOST
          value: "0.0.0.0"
        - name: COTICK_METRICS_PORT
          value: "9464"
        - name: COTICK_LOG_FORMAT
          value: json
        ports:
        - containerPort: 9464
          protocol: TCP
        volumeMounts:
        - name: login-roadside
          mountPath: /run/login/password
          subPath: roadside
          readOnly: true
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "1024Mi"
        securityContext:
          runAsUser: 10001
          runAsGroup: 10001
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          httpGet:
            path: /healthz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /readyz
            port: 9464
          periodSeconds: 10
          timeoutSeconds: 5
      volumes:
      - name: login-roadside
        secret:
          secretName: cotick-vehicle-road
          items:
          - key: roadside
            path: roadside
          defaultMode: 288
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cotick-vehicle-road-prometheus
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: prometheus
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cotick
      app.kubernetes.io/instance: cotick-vehicle-road
      app.kubernetes.io/component: prometheus
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cotick
        app.kubernetes.io/instance: cotick-vehicle-road
        app.kubernetes.io/component: prometheus
    spec:
      restartPolicy: Always
      hostname: prometheus
      subdomain: cotick-vehicle-road
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: prometheus
        image: docker.io/prom/prometheus:v2.53.4
        command:
        - prometheus
        - --config.file=/etc/cotick/prometheus.yaml
        - --storage.tsdb.path=/prometheus
        ports:
        - containerPort: 9090
          protocol: TCP
        volumeMounts:
        - name: config
          mountPath: /etc/cotick/prometheus.yaml
          subPath: prometheus.yaml
          readOnly: true
        - name: config
          mountPath: /etc/cotick/alerts.yaml
          subPath: alerts.yaml
          readOnly: true
        - name: data-prometheus
          mountPath: /prometheus
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "1024Mi"
        securityContext:
          runAsUser: 65534
          runAsGroup: 65534
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          httpGet:
            path: /-/healthy
            port: 9090
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /-/ready
            port: 9090
          periodSeconds: 10
          timeoutSeconds: 5
      volumes:
      - name: config
        configMap:
          name: cotick-vehicle-road
      - name: data-prometheus
        emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cotick-vehicle-road-grafana
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: grafana
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cotick
      app.kubernetes.io/instance: cotick-vehicle-road
      app.kubernetes.io/component: grafana
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cotick
        app.kubernetes.io/instance: cotick-vehicle-road
        app.kubernetes.io/component: grafana
    spec:
      restartPolicy: Always
      hostname: grafana
      subdomain: cotick-vehicle-road
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: grafana
        image: docker.io/grafana/grafana:11.6.0
        command:
        - /run.sh
        env:
        - name: GF_AUTH_ANONYMOUS_ENABLED
          value: "true"
        - name: GF_AUTH_DISABLE_LOGIN_FORM
          value: "true"
        - name: GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION
          value: "true"
        - name: GF_ANALYTICS_REPORTING_ENABLED
          value: "false"
        - name: GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH
          value: /etc/cotick/dashboards/cotick.json
        - name: GF_PLUGINS_PREINSTALL_DISABLED
          value: "true"
        - name: GF_LOG_LEVEL
          value: warn
        ports:
        - containerPort: 3000
          protocol: TCP
        volumeMounts:
        - name: config
          mountPath: /etc/grafana/provisioning/datasources/cotick.yaml
          subPath: datasources.yaml
          readOnly: true
        - name: config
          mountPath: /etc/grafana/provisioning/dashboards/cotick.yaml
          subPath: dashboards.yaml
          readOnly: true
        - name: config
          mountPath: /etc/cotick/dashboards/cotick.json
          subPath: dashboard.json
          readOnly: true
        - name: data-grafana
          mountPath: /var/lib/grafana
        resources:
          requests:
            cpu: "100m"
            memory: "128Mi"
          limits:
            cpu: "1000m"
            memory: "512Mi"
        securityContext:
          runAsUser: 472
          runAsGroup: 472
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
        livenessProbe:
          httpGet:
            path: /api/health
            port: 3000
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /api/health
            port: 3000
          periodSeconds: 10
          timeoutSeconds: 5
      volumes:
      - name: config
        configMap:
          name: cotick-vehicle-road
      - name: data-grafana
        emptyDir: {}
