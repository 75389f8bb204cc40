# Prometheus alert rules. compose.yaml and the chart both load this file; docs/monitoring.md explains it.
groups:
  - name: placement-worker
    rules:
      - alert: PlacementKafkaUnreachable
        expr: placement_kafka_reachable == 0
        for: 45s
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} can't reach Kafka, and places nothing.
          action: Read the cause in the worker's /readyz, then check the brokers, the network and the credentials.

      - alert: PlacementNoWorker
        expr: absent(placement_kafka_reachable)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker reports metrics.
          action: Start a worker. If one is running, fix Prometheus's scrape of it.

      - alert: PlacementProcessDown
        expr: up{job=~"placement-(worker|bridge)"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} doesn't answer scrapes."
          action: Read its last log lines, check whether it ran out of memory, and start it again.

      # An outage and a halt have alerts of their own.
      - alert: PlacementWorkerNotReady
        expr: >-
          placement_ready == 0
          unless placement_kafka_reachable == 0
          unless ignoring (state) placement_partitions{state="halted"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} reaches Kafka, but has not been ready for 5 minutes.
          action: Read the problem in the worker's /readyz. A large restore or backlog ends by itself.

      - alert: PlacementPartitionHalted
        expr: placement_partitions{state="halted"} > 0
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} has halted a partition, whose cells get no decisions.
          action: Read the problem in the worker's /readyz. It names the flag or the upgrade that is needed.

      - alert: PlacementCellSuspended
        expr: placement_cells_suspended > 0
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} has stopped placing in a cell after a fault.
          action: Find the cell in /api/worker, keep the log for a bug report, and restart the worker.

      # An idle partition commits nothing either, so this also asks for input that waits.
      - alert: PlacementPartitionStuck
        expr: placement_input_lag > 0 and changes(placement_last_commit_timestamp_seconds[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Partition {{ $labels.partition }} has input, but commits nothing.
          action: Read the partition's troubles in /api/worker. If it has none, restart the worker.

      - alert: PlacementPartitionKeepsFailing
        expr: increase(placement_partition_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} keeps dropping a partition and restoring it.
          action: Read the cause in the log line "dropped the partition's memory".

      - alert: PlacementInputUnreachable
        expr: >-
          placement_partition_troubles{kind="unreachable_input"} > 0
          unless ignoring (kind) placement_kafka_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} reaches Kafka, but can't read some of its input.
          action: Find the topic's partition in /api/worker, and bring back the broker that leads it.

      - alert: PlacementPartitionTrouble
        expr: placement_partition_troubles{kind!~"halted|unreachable_input"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A partition of worker {{ $labels.instance }} has the trouble {{ $labels.kind }}.
          action: Read the cause in /api/worker, and look the trouble up in docs/operations.md.

      - alert: PlacementFallingBehind
        expr: placement_input_lag > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Partition {{ $labels.partition }} is over 10,000 records behind its input.
          action: Give the worker more CPU, add workers if it has several busy partitions, or slow the producer.

      - alert: PlacementInputRejected
        expr: increase(placement_input_rejected_total{code=~"malformed|invalid|too_large"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Worker {{ $labels.instance }} has rejected input as {{ $labels.code }}.
          action: Read the rejected topic, which says what is wrong with each record, and fix the producer.

  - name: placement-cells
    rules:
      - alert: PlacementTaskWaitsLong
        expr: placement_tasks_longest_wait_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: A task in cell {{ $labels.cell }} has waited for over 30 minutes.
          action: Run placement-worker status to see why tasks wait, then add room or release the task.

      - alert: PlacementNodesNotReporting
        expr: placement_nodes_silent + placement_nodes_lost > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Cell {{ $labels.cell }} has nodes that are silent or lost.
          action: Check those nodes and whatever renews their leases. Remove the nodes that are gone for good.

      - alert: PlacementDisruptionStuck
        expr: placement_tasks_disrupted > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A rollout or a drain in cell {{ $labels.cell }} has gone on for an hour.
          action: Check that your launcher follows task.move, and releases the tasks that it has stopped.

  - name: placement-bridge
    rules:
      - alert: PlacementBridgeInactive
        expr: max by (namespace, release) (placement_bridge_active) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No bridge is active, so no pod is bound.
          action: Read each bridge's /readyz and log. It needs the Lease, the API server, Kafka and a worker.

      - alert: PlacementBridgeNotBinding
        expr: >-
          placement_bridge_unbound_assignments > 0 and placement_bridge_active == 1
          unless ignoring (action, code) increase(placement_bridge_writes_total{action="bind", code="200"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Bridge {{ $labels.instance }} has assignments, but binds no pod.
          action: Look for preempted pods that are stuck in Terminating, and for refused binds in the bridge's log.

      # 404, 409 and 429 are everyday answers: a pod has gone, or a disruption budget says no.
      - alert: PlacementBridgeWritesFail
        expr: sum without (code) (increase(placement_bridge_writes_total{code=~"0|400|401|403|422|5.."}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Kubernetes keeps failing the {{ $labels.action }} calls of bridge {{ $labels.instance }}.
          action: Read the cause in the bridge's log, then check its rights, admission webhooks and the API server.

      - alert: PlacementBridgeKeepsResyncing
        expr: increase(placement_bridge_resyncs_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Bridge {{ $labels.instance }} keeps starting over.
          action: Read the cause in the log line "starting over". If it says "lost the Lease", raise --lease-duration.
