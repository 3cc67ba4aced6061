# promtool test rules dashboards/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: one server of two may go, but not both
    interval: 1m
    input_series:
      - series: up{job="fleetdx-serve", instance="a"}
        values: 0x60
      - series: up{job="fleetdx-serve", instance="b"}
        values: 1x30 0x30
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetdxDown}
      - eval_time: 45m
        alertname: FleetdxDown
        exp_alerts:
          - exp_labels: {severity: page, job: fleetdx-serve}
            exp_annotations:
              summary: No process of fleetdx-serve answers.
              runbook: docs/runbook.md#fleetdxdown

  - name: every worker vanishes from service discovery
    interval: 1m
    input_series:
      - series: up{job="fleetdx-serve"}
        values: 1x60
      - series: up{job="fleetdx-worker"}
        values: 1x30 stale
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetdxDown}
      - eval_time: 45m
        alertname: FleetdxDown
        exp_alerts:
          - exp_labels: {severity: page, job: fleetdx-worker}
            exp_annotations:
              summary: No process of fleetdx-worker answers.
              runbook: docs/runbook.md#fleetdxdown

  - name: a short outage of the ledger passes, and a long one does not
    interval: 1m
    input_series:
      - series: fleetdx_ledger_up
        values: 1x8 0x2 1x18 0x30
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetdxLedgerUnavailable}
      - eval_time: 45m
        alertname: FleetdxLedgerUnavailable
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The ledger cannot be read or written.
              runbook: docs/runbook.md#fleetdxledgerunavailable

  - name: the ledger freezes, which stalls the workers too, and only its own alert pages
    interval: 1m
    input_series:
      - series: up{job="fleetdx-serve"}
        values: 1x60
      - series: up{job="fleetdx-worker"}
        values: 1x60
      - series: fleetdx_ledger_up
        values: 1x20 0x40
      - series: fleetdx_worker_stalled{instance="a"}
        values: 0x21 1x39
      - series: fleetdx_consumer_lag_messages
        values: 0x20 20000+20000x40
    alert_rule_test:
      - {eval_time: 55m, alertname: FleetdxDown}
      - {eval_time: 55m, alertname: FleetdxWorkerStalled}
      - {eval_time: 55m, alertname: FleetdxLagGrowing}
      - eval_time: 55m
        alertname: FleetdxLedgerUnavailable
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The ledger cannot be read or written.
              runbook: docs/runbook.md#fleetdxledgerunavailable

  - name: the ledger can be read but not written
    interval: 1m
    input_series:
      - series: fleetdx_ledger_up
        values: 1x60
      - series: fleetdx_batch_failures_total{kind="case"}
        values: 0x30 1+2x30
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetdxLedgerUnavailable}
      - eval_time: 45m
        alertname: FleetdxLedgerUnavailable
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: The ledger cannot be read or written.
              runbook: docs/runbook.md#fleetdxledgerunavailable

  - name: one worker of two stalls
    interval: 1m
    input_series:
      - series: fleetdx_worker_stalled{instance="a"}
        values: 0x60
      - series: fleetdx_worker_stalled{instance="b"}
        values: 0x30 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetdxWorkerStalled}
      - eval_time: 45m
        alertname: FleetdxWorkerStalled
        exp_alerts:
          - exp_labels: {severity: page, instance: b}
            exp_annotations:
              summary: The worker b makes no progress.
              runbook: docs/runbook.md#fleetdxworkerstalled

  - name: a short outage of Kafka passes, and a long one does not
    interval: 1m
    input_series:
      - series: fleetdx_kafka_unavailable{job="fleetdx-serve"}
        values: 0x8 1x2 0x18 1x30
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetdxKafkaUnavailable}
      - eval_time: 45m
        alertname: FleetdxKafkaUnavailable
        exp_alerts:
          - exp_labels: {severity: page, job: fleetdx-serve}
            exp_annotations:
              summary: A process of fleetdx-serve cannot reach Kafka.
              runbook: docs/runbook.md#fleetdxkafkaunavailable

  - name: a new worker has found a loss by its first scrape, and an old one is refused a message
    interval: 1m
    input_series:
      - series: fleetdx_lost_messages_total{instance="new", cause="retention"}
        values: _x70 600x110
      - series: fleetdx_lost_messages_total{instance="old", cause="refused"}
        values: 0x70 1x110
    alert_rule_test:
      - {eval_time: 65m, alertname: FleetdxMessagesLost}
      - eval_time: 80m
        alertname: FleetdxMessagesLost
        exp_alerts:
          - exp_labels: {severity: page, cause: retention}
            exp_annotations:
              summary: "Kafka has lost messages, by this cause: retention."
              runbook: docs/runbook.md#fleetdxmessageslost
          - exp_labels: {severity: page, cause: refused}
            exp_annotations:
              summary: "Kafka has lost messages, by this cause: refused."
              runbook: docs/runbook.md#fleetdxmessageslost
      - {eval_time: 150m, alertname: FleetdxMessagesLost}

  - name: lag grows, and then drains while it is still large
    interval: 1m
    input_series:
      - series: fleetdx_consumer_lag_messages
        values: 0+5000x40 200000-2000x40
    alert_rule_test:
      - {eval_time: 10m, alertname: FleetdxLagGrowing}
      - eval_time: 35m
        alertname: FleetdxLagGrowing
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Messages arrive faster than the workers answer them.
              runbook: docs/runbook.md#fleetdxlaggrowing
      - {eval_time: 70m, alertname: FleetdxLagGrowing}

  - name: a few rejects among many cases, and then many
    interval: 1m
    input_series:
      - series: fleetdx_cases_total{verdict="ok"}
        values: 0+1000x120
      - series: fleetdx_outcomes_total
        values: 0x120
      - series: fleetdx_rejects_total{reason="invalid"}
        values: 0+2x60 220+100x60
    alert_rule_test:
      - {eval_time: 1h, alertname: FleetdxRejects}
      - eval_time: 100m
        alertname: FleetdxRejects
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over 1% of messages are rejected.
              runbook: docs/runbook.md#fleetdxrejects

  - name: every message is rejected
    interval: 1m
    input_series:
      - series: fleetdx_cases_total{verdict="ok"}
        values: 0x60
      - series: fleetdx_outcomes_total
        values: 0x60
      - series: fleetdx_rejects_total{reason="malformed"}
        values: 0+5x60
    alert_rule_test:
      - eval_time: 45m
        alertname: FleetdxRejects
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over 1% of messages are rejected.
              runbook: docs/runbook.md#fleetdxrejects

  - name: a worker takes up one model late, and the next not at all
    interval: 1m
    input_series:
      - series: fleetdx_model_in_service{instance="serve"}
        values: 1x8 2x20 3x30
      - series: fleetdx_model_version{instance="serve"}
        values: 1x8 2x20 3x30
      - series: fleetdx_model_version{instance="worker"}
        values: 1x10 2x50
    alert_rule_test:
      - {eval_time: 15m, alertname: FleetdxModelsDiffer}
      - eval_time: 45m
        alertname: FleetdxModelsDiffer
        exp_alerts:
          - exp_labels: {severity: ticket, version: "2"}
            exp_annotations:
              summary: Some process still uses model 2, which is not the one in service.
              runbook: docs/runbook.md#fleetdxmodelsdiffer

  - name: a burst of webhook calls drains, and a later one stays
    interval: 1m
    input_series:
      - series: fleetdx_outbox_parcels{channel="webhook"}
        values: 0 500x20 0x40 500x90
    alert_rule_test:
      - {eval_time: 1h, alertname: FleetdxDeliveriesWaiting}
      - eval_time: 140m
        alertname: FleetdxDeliveriesWaiting
        exp_alerts:
          - exp_labels: {severity: ticket, channel: webhook}
            exp_annotations:
              summary: Messages for webhook are not being delivered.
              runbook: docs/runbook.md#fleetdxdeliverieswaiting

  - name: a few webhook calls fail for a while, and then for good
    interval: 1m
    input_series:
      - series: fleetdx_outbox_parcels{channel="webhook"}
        values: 3x150
      - series: fleetdx_outbox_stuck{channel="webhook"}
        values: 0 1x20 0x40 1x90
    alert_rule_test:
      - {eval_time: 1h, alertname: FleetdxDeliveriesWaiting}
      - eval_time: 140m
        alertname: FleetdxDeliveriesWaiting
        exp_alerts:
          - exp_labels: {severity: ticket, channel: webhook}
            exp_annotations:
              summary: Messages for webhook are not being delivered.
              runbook: docs/runbook.md#fleetdxdeliverieswaiting

  - name: a job stands still
    interval: 1m
    input_series:
      - series: fleetdx_job_idle_seconds
        values: 0+60x60
    alert_rule_test:
      - {eval_time: 25m, alertname: FleetdxJobStalled}
      - eval_time: 50m
        alertname: FleetdxJobStalled
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: An import or a rename was accepted, and is not being finished.
              runbook: docs/runbook.md#fleetdxjobstalled

  - name: savings that may be negative, and then surely are, on two replicas
    interval: 5m
    input_series:
      - series: fleetdx_estimated_savings{period="week", bound="low"}
        values: -50x60
      - series: fleetdx_estimated_savings{period="week", bound="high", instance="a"}
        values: 20x30 -5x30
      - series: fleetdx_estimated_savings{period="week", bound="high", instance="b"}
        values: 20x30 -5x30
    alert_rule_test:
      - {eval_time: 2h, alertname: FleetdxCostlierThanPeople}
      - eval_time: 4h
        alertname: FleetdxCostlierThanPeople
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over the last week, even the kindest estimate costs more than a person on each case.
              runbook: docs/runbook.md#fleetdxcostlierthanpeople

  - name: no rebuild is needed for two days, and then one is and does not come
    interval: 5m
    input_series:
      - series: fleetdx_rebuild_last_success_timestamp_seconds
        values: 60x700
      - series: fleetdx_rebuild_due
        values: 0x576 1x124
    alert_rule_test:
      - {eval_time: 50h, alertname: FleetdxRebuildStale}
      - eval_time: 56h
        alertname: FleetdxRebuildStale
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Outcomes are waiting, and no rebuild has finished for a day.
              runbook: docs/runbook.md#fleetdxrebuildstale

  - name: a rebuild is refused, and the next is held
    interval: 1m
    input_series:
      - series: fleetdx_rebuild_last_decision{decision="refused"}
        values: 1x30 0x30
      - series: fleetdx_rebuild_last_decision{decision="held"}
        values: 0x30 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: FleetdxRebuildStopped}
      - eval_time: 55m
        alertname: FleetdxRebuildStopped
        exp_alerts:
          - exp_labels: {severity: ticket, decision: held}
            exp_annotations:
              summary: The last rebuild ended as held.
              runbook: docs/runbook.md#fleetdxrebuildstopped

  - name: refusals are usual while some rebuilds are promoted, but not without
    interval: 5m
    input_series:
      - series: fleetdx_rebuilds_total{decision="refused"}
        values: 0+0.05x1300
      - series: fleetdx_rebuilds_total{decision="promoted"}
        values: 0x20 1x1280
    alert_rule_test:
      - {eval_time: 3d, alertname: FleetdxRebuildsRefused}
      - eval_time: 104h
        alertname: FleetdxRebuildsRefused
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: For days, every new model has been worse than the one in service.
              runbook: docs/runbook.md#fleetdxrebuildsrefused

  - name: an escalation lasts a weekend, and then longer
    interval: 5m
    input_series:
      - series: fleetdx_oldest_escalation_age_seconds
        values: 255000+300x30
    alert_rule_test:
      - {eval_time: 1h, alertname: FleetdxOldEscalations}
      - eval_time: 2h
        alertname: FleetdxOldEscalations
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: An escalation has been open for over three days.
              runbook: docs/runbook.md#fleetdxoldescalations

  - name: the mix of faults moves for an hour, and later for good
    interval: 5m
    input_series:
      - series: fleetdx_fault_mix_drift
        values: 0.3x12 0.02x72 0.3x90
    alert_rule_test:
      - {eval_time: 7h, alertname: FleetdxFaultMixDrift}
      - eval_time: 14h
        alertname: FleetdxFaultMixDrift
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: The mix of faults is not what it was a week ago.
              runbook: docs/runbook.md#fleetdxfaultmixdrift

  - name: one reading moves far, and another a little
    interval: 5m
    input_series:
      - series: fleetdx_reading_drift{rank="1", reading="oil_kpa"}
        values: 0.15x84 1.2x90
      - series: fleetdx_reading_drift{rank="2", reading="egt"}
        values: 0.12x175
    alert_rule_test:
      - {eval_time: 7h, alertname: FleetdxReadingDrift}
      - eval_time: 14h
        alertname: FleetdxReadingDrift
        exp_alerts:
          - exp_labels: {severity: ticket, reading: oil_kpa}
            exp_annotations:
              summary: The reading oil_kpa is not what it was a week ago.
              runbook: docs/runbook.md#fleetdxreadingdrift

  - name: there is no feed at first, and later one whose clock is days behind
    interval: 5m
    input_series:
      - series: fleetdx_fleet_clock_timestamp_seconds
        values: 0x900 3600x60
    alert_rule_test:
      - {eval_time: 74h, alertname: FleetdxSignalsStopped}
      - eval_time: 78h
        alertname: FleetdxSignalsStopped
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Half of the assets have sent nothing for three days.
              runbook: docs/runbook.md#fleetdxsignalsstopped

  - name: a few signals are late, and later many
    interval: 5m
    input_series:
      - series: fleetdx_signals_total
        values: 0+1000x144
      - series: fleetdx_late_signals_total
        values: 0+50x72 3650+300x72
    alert_rule_test:
      - {eval_time: 6h, alertname: FleetdxSignalsLate}
      - eval_time: 11h
        alertname: FleetdxSignalsLate
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over a tenth of the signals come after their look was made.
              runbook: docs/runbook.md#fleetdxsignalslate

  - name: many assets were retired long ago, a few go silent, and then many
    interval: 5m
    input_series:
      - series: fleetdx_assets{state="silent"}
        values: 40x24 43x96 52x96
      - series: fleetdx_assets{state="reporting"}
        values: 100x220
    alert_rule_test:
      - {eval_time: 9h, alertname: FleetdxAssetsSilent}
      - eval_time: 17h
        alertname: FleetdxAssetsSilent
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Within a week, over 5% of the assets have gone silent.
              runbook: docs/runbook.md#fleetdxassetssilent

  - name: some orders match nothing, and later a third
    interval: 5m
    input_series:
      - series: fleetdx_recent_orders{joining="unjoined"}
        values: 15x96 40x96
      - series: fleetdx_recent_orders{joining="joined"}
        values: 80x195
    alert_rule_test:
      - {eval_time: 7h, alertname: FleetdxOrdersUnjoined}
      - eval_time: 15h
        alertname: FleetdxOrdersUnjoined
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Over a quarter of recent repairs match no signals.
              runbook: docs/runbook.md#fleetdxordersunjoined

  - name: an old pile of unmapped orders grows a little, and then much
    interval: 5m
    input_series:
      - series: fleetdx_unmapped_orders
        values: 300x12 310x96 330x96
    alert_rule_test:
      - {eval_time: 8h, alertname: FleetdxOrdersUnmapped}
      - eval_time: 16h
        alertname: FleetdxOrdersUnmapped
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Orders whose text is not understood are piling up.
              runbook: docs/runbook.md#fleetdxordersunmapped

  - name: most failures are caught, and later fewer than half
    interval: 5m
    input_series:
      - series: fleetdx_recent_failures{result="missed"}
        values: 12x96 35x96
      - series: fleetdx_recent_failures{result="caught"}
        values: 30x195
    alert_rule_test:
      - {eval_time: 7h, alertname: FleetdxFailuresMissed}
      - eval_time: 15h
        alertname: FleetdxFailuresMissed
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Most recent failures came without a warning.
              runbook: docs/runbook.md#fleetdxfailuresmissed
