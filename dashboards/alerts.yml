# `page` needs someone now; `ticket` can wait for working hours. docs/runbook.md has an entry for each.
# Every replica of `serve` reports the ledger's figures, so those are read through max().
groups:
  - name: fleetdx-pipeline
    rules:
      - alert: FleetdxDown
        expr: |
          max by (job) (up{job=~"fleetdx.*"}) == 0
          or absent(up{job="fleetdx-serve"})
          or (max by (job) (present_over_time(up{job="fleetdx-worker"}[1d])) unless max by (job) (up))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "No process of {{ $labels.job }} answers."
          runbook: docs/runbook.md#fleetdxdown

      - alert: FleetdxLedgerUnavailable
        expr: min(fleetdx_ledger_up) == 0 or sum(rate(fleetdx_batch_failures_total[2m])) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The ledger cannot be read or written.
          runbook: docs/runbook.md#fleetdxledgerunavailable

      - alert: FleetdxWorkerStalled
        expr: max by (instance) (fleetdx_worker_stalled) == 1 unless on () min(fleetdx_ledger_up) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The worker {{ $labels.instance }} makes no progress."
          runbook: docs/runbook.md#fleetdxworkerstalled

      - alert: FleetdxKafkaUnavailable
        expr: max by (job) (fleetdx_kafka_unavailable) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "A process of {{ $labels.job }} cannot reach Kafka."
          runbook: docs/runbook.md#fleetdxkafkaunavailable

      # A worker finds a loss as it starts, often before its first scrape, where increase() sees nothing.
      - alert: FleetdxMessagesLost
        expr: |
          sum by (cause) (
            increase(fleetdx_lost_messages_total[1h]) > 0
            or (fleetdx_lost_messages_total > 0 unless fleetdx_lost_messages_total offset 1h)
          )
        labels: {severity: page}
        annotations:
          summary: "Kafka has lost messages, by this cause: {{ $labels.cause }}."
          runbook: docs/runbook.md#fleetdxmessageslost

      - alert: FleetdxLagGrowing
        expr: |
          sum(fleetdx_consumer_lag_messages) > 10000
          and sum(fleetdx_consumer_lag_messages) > sum(fleetdx_consumer_lag_messages offset 10m)
          unless on () min(fleetdx_ledger_up) == 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: Messages arrive faster than the workers answer them.
          runbook: docs/runbook.md#fleetdxlaggrowing

      - alert: FleetdxRejects
        expr: |
          sum(increase(fleetdx_rejects_total[15m])) > 10
          and sum(rate(fleetdx_rejects_total[15m]))
            > 0.01 * (
              sum(rate(fleetdx_cases_total[15m])) + sum(rate(fleetdx_outcomes_total[15m]))
              + sum(rate(fleetdx_signals_total[15m]) or vector(0)) + sum(rate(fleetdx_orders_total[15m]) or vector(0))
            )
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Over 1% of messages are rejected.
          runbook: docs/runbook.md#fleetdxrejects

      - alert: FleetdxModelsDiffer
        expr: |
          count_values("version", fleetdx_model_version != on () group_left max(fleetdx_model_in_service))
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "Some process still uses model {{ $labels.version }}, which is not the one in service."
          runbook: docs/runbook.md#fleetdxmodelsdiffer

      - alert: FleetdxDeliveriesWaiting
        expr: |
          max by (channel) (min_over_time(fleetdx_outbox_parcels[30m])) > 100
          or max by (channel) (min_over_time(fleetdx_outbox_stuck[30m])) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Messages for {{ $labels.channel }} are not being delivered."
          runbook: docs/runbook.md#fleetdxdeliverieswaiting

      - alert: FleetdxJobStalled
        expr: max(fleetdx_job_idle_seconds) > 1800
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: An import or a rename was accepted, and is not being finished.
          runbook: docs/runbook.md#fleetdxjobstalled

  - name: fleetdx-feedback
    rules:
      - alert: FleetdxCostlierThanPeople
        expr: max(fleetdx_estimated_savings{period="week", bound="high"}) < 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Over the last week, even the kindest estimate costs more than a person on each case.
          runbook: docs/runbook.md#fleetdxcostlierthanpeople

      - alert: FleetdxRebuildStale
        expr: |
          max(fleetdx_rebuild_due) == 1
          and time() - max(fleetdx_rebuild_last_success_timestamp_seconds) > 86400
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: Outcomes are waiting, and no rebuild has finished for a day.
          runbook: docs/runbook.md#fleetdxrebuildstale

      - alert: FleetdxRebuildStopped
        expr: max by (decision) (fleetdx_rebuild_last_decision{decision=~"held|failed"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The last rebuild ended as {{ $labels.decision }}."
          runbook: docs/runbook.md#fleetdxrebuildstopped

      - alert: FleetdxRebuildsRefused
        expr: |
          max(increase(fleetdx_rebuilds_total{decision="refused"}[3d])) >= 3
          and max(increase(fleetdx_rebuilds_total{decision="promoted"}[3d])) == 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: For days, every new model has been worse than the one in service.
          runbook: docs/runbook.md#fleetdxrebuildsrefused

      - alert: FleetdxOldEscalations
        expr: max(fleetdx_oldest_escalation_age_seconds) > 3 * 86400
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: An escalation has been open for over three days.
          runbook: docs/runbook.md#fleetdxoldescalations

      - alert: FleetdxFaultMixDrift
        expr: max(fleetdx_fault_mix_drift) > 0.1
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: The mix of faults is not what it was a week ago.
          runbook: docs/runbook.md#fleetdxfaultmixdrift

      - alert: FleetdxReadingDrift
        expr: max by (reading) (fleetdx_reading_drift) > 0.25
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: "The reading {{ $labels.reading }} is not what it was a week ago."
          runbook: docs/runbook.md#fleetdxreadingdrift

  - name: fleetdx-feeds
    rules:
      - alert: FleetdxSignalsStopped
        expr: time() - max(fleetdx_fleet_clock_timestamp_seconds > 0) > 3 * 86400
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Half of the assets have sent nothing for three days.
          runbook: docs/runbook.md#fleetdxsignalsstopped

      - alert: FleetdxSignalsLate
        expr: |
          sum(increase(fleetdx_late_signals_total[1h])) > 100
          and sum(rate(fleetdx_late_signals_total[1h])) > 0.1 * sum(rate(fleetdx_signals_total[1h]))
        for: 3h
        labels: {severity: ticket}
        annotations:
          summary: Over a tenth of the signals come after their look was made.
          runbook: docs/runbook.md#fleetdxsignalslate

      - alert: FleetdxAssetsSilent
        expr: |
          max(fleetdx_assets{state="silent"}) - max(min_over_time(fleetdx_assets{state="silent"}[7d]))
            > clamp_min(0.05 * max(fleetdx_assets{state="reporting"}), 1)
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: Within a week, over 5% of the assets have gone silent.
          runbook: docs/runbook.md#fleetdxassetssilent

      - alert: FleetdxOrdersUnjoined
        expr: |
          max(fleetdx_recent_orders{joining="unjoined"})
            > clamp_min(0.25 * sum(max by (joining) (fleetdx_recent_orders)), 10)
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: Over a quarter of recent repairs match no signals.
          runbook: docs/runbook.md#fleetdxordersunjoined

      - alert: FleetdxOrdersUnmapped
        expr: max(fleetdx_unmapped_orders) - max(min_over_time(fleetdx_unmapped_orders[7d])) > 20
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: Orders whose text is not understood are piling up.
          runbook: docs/runbook.md#fleetdxordersunmapped

      - alert: FleetdxFailuresMissed
        expr: |
          max(fleetdx_recent_failures{result="missed"})
            > clamp_min(max(fleetdx_recent_failures{result="caught"}), 10)
        for: 6h
        labels: {severity: ticket}
        annotations:
          summary: Most recent failures came without a warning.
          runbook: docs/runbook.md#fleetdxfailuresmissed
