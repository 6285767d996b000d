# promtool test rules alerts_test.yml
# Each test shows an alert silent, then firing, and over again where it can end.
rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - interval: 1m
    input_series:
      - {series: 'litecanary_leader{instance="a"}', values: '1x4 0x25 stale'}
      - {series: 'litecanary_leader{instance="b"}', values: '0x4 1x4 0x19 1x30'}
    alert_rule_test:
      - {alertname: LitecanaryNoLeader, eval_time: 7m}
      - alertname: LitecanaryNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No controller leads, so candidates get no traffic and commands wait"}
      - {alertname: LitecanaryNoLeader, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_leader{instance="a"}', values: '1x9 stale'}
    alert_rule_test:
      - {alertname: LitecanaryNoLeader, eval_time: 7m}
      - alertname: LitecanaryNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No controller leads, so candidates get no traffic and commands wait"}

  - interval: 1m
    input_series:
      - {series: 'up{job="litecanary",instance="a"}', values: '1x9 0x19 1x30'}
      - {series: 'up{job="other",instance="z"}', values: '0x60'}
    alert_rule_test:
      - {alertname: LitecanaryControllerDown, eval_time: 11m}
      - alertname: LitecanaryControllerDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: litecanary, instance: a}
            exp_annotations: {summary: "Prometheus cannot reach the controller a"}
      - {alertname: LitecanaryControllerDown, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_redis_up{instance="a"}', values: '1x9 0x19 1x30'}
    alert_rule_test:
      - {alertname: LitecanaryRedisUnreachable, eval_time: 10m}
      - alertname: LitecanaryRedisUnreachable
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The controller a cannot read Redis"}
      - {alertname: LitecanaryRedisUnreachable, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_alias_recovered_timestamp_seconds{instance="a",alias="support"}', values: '_x10 600x70'}
    alert_rule_test:
      - {alertname: LitecanaryRedisLostState, eval_time: 9m}
      - alertname: LitecanaryRedisLostState
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, alias: support}
            exp_annotations: {summary: "Redis lost the state of support, and its baseline was put back from the gateways"}
      - {alertname: LitecanaryRedisLostState, eval_time: 75m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_workers_ahead{instance="a"}', values: '0x9 1x19 0x30'}
    alert_rule_test:
      - {alertname: LitecanaryWorkersAhead, eval_time: 10m}
      - alertname: LitecanaryWorkersAhead
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Workers serve routes that Redis has lost, and they have not been put back"}
      - {alertname: LitecanaryWorkersAhead, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_lag_seconds{instance="a"}', values: '1.5x9 40x19 1.5x30'}
    alert_rule_test:
      - {alertname: LitecanaryLagging, eval_time: 10m}
      - alertname: LitecanaryLagging
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The controller is behind the outcomes, so candidates may get no traffic"}
      - {alertname: LitecanaryLagging, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_lost_batches_total{instance="a"}', values: '0x19 2x40'}
    alert_rule_test:
      - {alertname: LitecanaryOutcomesLost, eval_time: 19m}
      - alertname: LitecanaryOutcomesLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Batches of outcomes never reached the controller"}
      - {alertname: LitecanaryOutcomesLost, eval_time: 40m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_lost_batches_total{instance="new"}', values: '_x20 2x40'}
    alert_rule_test:
      - {alertname: LitecanaryOutcomesLost, eval_time: 19m}
      - alertname: LitecanaryOutcomesLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Batches of outcomes never reached the controller"}
      - {alertname: LitecanaryOutcomesLost, eval_time: 40m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_worker_dropped_outcomes{instance="a",worker="w1"}', values: '_x10 500x29 stale'}
      - {series: 'litecanary_worker_dropped_outcomes{instance="b",worker="w1"}', values: '_x40 500x20'}
    alert_rule_test:
      - {alertname: LitecanaryOutcomesDropped, eval_time: 9m}
      - alertname: LitecanaryOutcomesDropped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, worker: w1}
            exp_annotations: {summary: "The worker w1 dropped outcomes that Redis did not take"}
      - {alertname: LitecanaryOutcomesDropped, eval_time: 41m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_worker_dropped_outcomes{instance="a",worker="w1"}', values: '500x29 900x30'}
    alert_rule_test:
      - {alertname: LitecanaryOutcomesDropped, eval_time: 29m}
      - alertname: LitecanaryOutcomesDropped
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, worker: w1}
            exp_annotations: {summary: "The worker w1 dropped outcomes that Redis did not take"}
      - {alertname: LitecanaryOutcomesDropped, eval_time: 50m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_unreadable_entries_total{instance="a"}', values: '0x19 1x40'}
    alert_rule_test:
      - {alertname: LitecanaryUnreadableEntries, eval_time: 19m}
      - alertname: LitecanaryUnreadableEntries
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The controller skipped stream entries that it could not read"}
      - {alertname: LitecanaryUnreadableEntries, eval_time: 40m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_workers{instance="a"}', values: '0x29 2x30'}
      - {series: 'litecanary_aliases{instance="a"}', values: '0x9 1x50'}
    alert_rule_test:
      - {alertname: LitecanaryNoWorkers, eval_time: 11m}
      - alertname: LitecanaryNoWorkers
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No gateway worker is reporting"}
      - {alertname: LitecanaryNoWorkers, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_workers_behind{instance="a"}', values: '0x9 1x19 0x30'}
    alert_rule_test:
      - {alertname: LitecanaryWorkersBehind, eval_time: 10m}
      - alertname: LitecanaryWorkersBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Workers serve an older route, so a rollback may not have reached them"}
      - {alertname: LitecanaryWorkersBehind, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_worker_unrouted_requests{instance="a",worker="w2"}', values: '_x10 7x50'}
    alert_rule_test:
      - {alertname: LitecanaryServedWithoutRoutes, eval_time: 9m}
      - alertname: LitecanaryServedWithoutRoutes
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, worker: w2}
            exp_annotations: {summary: "The worker w2 served the LiteLLM config before it had routes"}
      - {alertname: LitecanaryServedWithoutRoutes, eval_time: 30m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_webhook_backlog_seconds{instance="a",webhook="slack-1a"}', values: '0+60x19 0x20'}
    alert_rule_test:
      - {alertname: LitecanaryWebhookBacklog, eval_time: 5m}
      - alertname: LitecanaryWebhookBacklog
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: slack-1a}
            exp_annotations: {summary: "Notices for the webhook slack-1a have waited over five minutes"}
      - {alertname: LitecanaryWebhookBacklog, eval_time: 25m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_rollout_ended_timestamp_seconds{alias="support"}', values: '_x10 600x70'}
      - {series: 'litecanary_rollout_phase{alias="support",phase="rolled_back"}', values: '0x9 1x70'}
      - {series: 'litecanary_rollout_ended_timestamp_seconds{alias="promoted"}', values: '_x10 600x70'}
      - {series: 'litecanary_rollout_phase{alias="promoted",phase="rolled_back"}', values: '0x80'}
    alert_rule_test:
      - {alertname: LitecanaryRolledBack, eval_time: 9m}
      - alertname: LitecanaryRolledBack
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, alias: support}
            exp_annotations: {summary: "The rollout of support was rolled back"}
      - {alertname: LitecanaryRolledBack, eval_time: 75m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_rollout_phase{instance="a",alias="support",phase="held"}', values: '0x9 1x9 stale'}
      - {series: 'litecanary_rollout_phase{instance="b",alias="support",phase="held"}', values: '_x20 1x9 0x30'}
      - {series: 'litecanary_rollout_phase{alias="other",phase="running"}', values: '1x60'}
    alert_rule_test:
      - {alertname: LitecanaryHeld, eval_time: 9m}
      - alertname: LitecanaryHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, alias: support}
            exp_annotations: {summary: "The rollout of support is held until a person acts"}
      - {alertname: LitecanaryHeld, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_rollout_answers_changed{alias="support",aspect="format"}', values: '_x10 1x19 stale'}
    alert_rule_test:
      - {alertname: LitecanaryAnswersChanged, eval_time: 9m}
      - alertname: LitecanaryAnswersChanged
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, alias: support, aspect: format}
            exp_annotations: {summary: "The candidate of support gets no traffic: its answers differ in format"}
      - {alertname: LitecanaryAnswersChanged, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_rollout_awaiting_approval{instance="a",alias="support"}', values: '0x9 1x9 stale'}
      - {series: 'litecanary_rollout_awaiting_approval{instance="b",alias="support"}', values: '_x20 1x9 0x30'}
    alert_rule_test:
      - {alertname: LitecanaryAwaitingApproval, eval_time: 9m}
      - alertname: LitecanaryAwaitingApproval
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, alias: support}
            exp_annotations: {summary: "The rollout of support waits for an approval"}
      - {alertname: LitecanaryAwaitingApproval, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_rollout_background_capped{instance="a",alias="support"}', values: '0x9 1x9 stale'}
      - {series: 'litecanary_rollout_background_capped{instance="b",alias="support"}', values: '_x20 1x9 0x30'}
    alert_rule_test:
      - {alertname: LitecanaryBackgroundCapped, eval_time: 9m}
      - alertname: LitecanaryBackgroundCapped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, alias: support}
            exp_annotations: {summary: "The judge and the shadow stage of support have reached their cap"}
      - {alertname: LitecanaryBackgroundCapped, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_alias_differs_from_config{instance="a",alias="support"}', values: '0x9 1x9 stale'}
      - {series: 'litecanary_alias_differs_from_config{instance="b",alias="support"}', values: '_x20 1x9 0x30'}
    alert_rule_test:
      - {alertname: LitecanaryConfigDiffers, eval_time: 9m}
      - alertname: LitecanaryConfigDiffers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, alias: support}
            exp_annotations: {summary: "Redis and the LiteLLM config disagree on what support serves"}
      - {alertname: LitecanaryConfigDiffers, eval_time: 35m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_alias_baseline_missing{alias="support"}', values: '0x9 1x9 0x20'}
    alert_rule_test:
      - {alertname: LitecanaryBaselineMissing, eval_time: 9m}
      - alertname: LitecanaryBaselineMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, alias: support}
            exp_annotations:
              summary: "The LiteLLM config has lost the model that support should serve, so its own entry answers"
      - {alertname: LitecanaryBaselineMissing, eval_time: 25m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_obligations{alias="support",kind="waiver"}', values: '1x9 stale'}
      - {series: 'litecanary_obligations{alias="support",kind="expired_waiver"}', values: '_x10 1x9 stale'}
    alert_rule_test:
      - {alertname: LitecanaryWaiverExpired, eval_time: 9m}
      - alertname: LitecanaryWaiverExpired
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, alias: support}
            exp_annotations: {summary: "support serves a version whose waiver has expired"}
      - {alertname: LitecanaryWaiverExpired, eval_time: 25m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_obligations{alias="support",kind="waiver"}', values: '1x30'}
      - {series: 'litecanary_obligations{alias="support",kind="owed_evaluation"}', values: '_x10 1x9 stale'}
    alert_rule_test:
      - {alertname: LitecanaryEvaluationOwed, eval_time: 9m}
      - alertname: LitecanaryEvaluationOwed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: info, alias: support}
            exp_annotations: {summary: "support owes the evaluation of an emergency release"}
      - {alertname: LitecanaryEvaluationOwed, eval_time: 25m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_model_retirement_timestamp_seconds{model="old"}', values: '2592600x19 stale'}
      - {series: 'litecanary_model_retirement_timestamp_seconds{model="new"}', values: '31536000x30'}
    alert_rule_test:
      - {alertname: LitecanaryModelRetiring, eval_time: 9m}
      - alertname: LitecanaryModelRetiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, model: old}
            exp_annotations: {summary: "The model old retires within 30 days, or has retired"}
      - {alertname: LitecanaryModelRetiring, eval_time: 25m}

  - interval: 1m
    input_series:
      - {series: 'litecanary_webhook_given_up_total{instance="a",webhook="slack-1a"}', values: '0x9 1x30'}
      - {series: 'litecanary_alias_unreadable{alias="support"}', values: '_x10 1x9 stale'}
      - {series: 'litecanary_alias_baseline_down{alias="support"}', values: '0x9 1x9 0x20'}
    alert_rule_test:
      - {alertname: LitecanaryWebhookRefused, eval_time: 9m}
      - alertname: LitecanaryWebhookRefused
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, webhook: slack-1a}
            exp_annotations: {summary: "The webhook slack-1a refused a notice, which was given up"}
      - {alertname: LitecanaryWebhookRefused, eval_time: 30m}
      - {alertname: LitecanaryStateUnreadable, eval_time: 9m}
      - alertname: LitecanaryStateUnreadable
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, alias: support}
            exp_annotations: {summary: "The state of support cannot be read, so its baseline takes all traffic"}
      - {alertname: LitecanaryStateUnreadable, eval_time: 30m}
      - {alertname: LitecanaryBaselineDown, eval_time: 10m}
      - alertname: LitecanaryBaselineDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, alias: support}
            exp_annotations: {summary: "Nearly all calls to the baseline of support fail"}
      - {alertname: LitecanaryBaselineDown, eval_time: 30m}

  - name: an alias's health between rollouts
    interval: 1m
    input_series:
      - {series: 'litecanary_alias_health_changed{alias="support", check="errors"}', values: '0x9 1x9 0x20'}
      - {series: 'litecanary_alias_model_changed{alias="support"}', values: '0x9 1x9 0x20'}
      - {series: 'litecanary_alias_rollback_blocked{alias="support"}', values: '0x9 1x9 0x20'}
    alert_rule_test:
      - {alertname: LitecanaryHealthChanged, eval_time: 9m}
      - alertname: LitecanaryHealthChanged
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, check: errors, alias: support}
            exp_annotations: {summary: "support has left its own record of errors"}
      - {alertname: LitecanaryHealthChanged, eval_time: 30m}
      - {alertname: LitecanaryModelChanged, eval_time: 9m}
      - alertname: LitecanaryModelChanged
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, alias: support}
            exp_annotations: {summary: "The provider names another model behind support, with no rollout"}
      - {alertname: LitecanaryModelChanged, eval_time: 30m}
      - {alertname: LitecanaryRollbackBlocked, eval_time: 9m}
      - alertname: LitecanaryRollbackBlocked
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, alias: support}
            exp_annotations: {summary: "support should be rolled back, but its previous version is failing or gone"}
      - {alertname: LitecanaryRollbackBlocked, eval_time: 30m}
