# docs/runbook.md says what to do about each alert.
# Gauges move to another controller at a takeover: `max` and `keep_firing_for` carry an alert across it.
groups:
  - name: litecanary-system
    rules:
      - alert: LitecanaryNoLeader
        expr: absent(litecanary_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No controller leads, so candidates get no traffic and commands wait"

      - alert: LitecanaryControllerDown
        expr: up{job="litecanary"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus cannot reach the controller {{ $labels.instance }}"

      - alert: LitecanaryRedisUnreachable
        expr: max by (instance) (litecanary_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The controller {{ $labels.instance }} cannot read Redis"

      - alert: LitecanaryRedisLostState
        expr: time() - max by (alias) (litecanary_alias_recovered_timestamp_seconds) < 3600
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Redis lost the state of {{ $labels.alias }}, and its baseline was put back from the gateways"

      - alert: LitecanaryWorkersAhead
        expr: max(litecanary_workers_ahead) > 0
        for: 1m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Workers serve routes that Redis has lost, and they have not been put back"

      - alert: LitecanaryLagging
        expr: max(litecanary_lag_seconds) > 2
        for: 1m
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The controller is behind the outcomes, so candidates may get no traffic"

      - alert: LitecanaryOutcomesLost
        # The second term sees a loss that a new controller counts before its first scrape.
        expr: |
          sum(
            increase(litecanary_lost_batches_total[15m]) > 0
            or (litecanary_lost_batches_total > 0 unless litecanary_lost_batches_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "Batches of outcomes never reached the controller"

      - alert: LitecanaryOutcomesDropped
        expr: |
          max by (worker) (litecanary_worker_dropped_outcomes)
          unless max by (worker) (litecanary_worker_dropped_outcomes)
            == max by (worker) (litecanary_worker_dropped_outcomes offset 15m)
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.worker }} dropped outcomes that Redis did not take"

      - alert: LitecanaryUnreadableEntries
        expr: |
          sum(
            increase(litecanary_unreadable_entries_total[15m]) > 0
            or (litecanary_unreadable_entries_total > 0 unless litecanary_unreadable_entries_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "The controller skipped stream entries that it could not read"

      - alert: LitecanaryNoWorkers
        expr: max(litecanary_workers) == 0 and max(litecanary_aliases) > 0
        for: 2m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No gateway worker is reporting"

      - alert: LitecanaryWorkersBehind
        expr: max(litecanary_workers_behind) > 0
        for: 1m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Workers serve an older route, so a rollback may not have reached them"

      - alert: LitecanaryServedWithoutRoutes
        expr: |
          max by (worker) (litecanary_worker_unrouted_requests)
          unless max by (worker) (litecanary_worker_unrouted_requests)
            == max by (worker) (litecanary_worker_unrouted_requests offset 15m)
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.worker }} served the LiteLLM config before it had routes"

      - alert: LitecanaryWebhookBacklog
        expr: max by (webhook) (litecanary_webhook_backlog_seconds) > 300
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Notices for the webhook {{ $labels.webhook }} have waited over five minutes"

      - alert: LitecanaryWebhookRefused
        expr: sum by (webhook) (increase(litecanary_webhook_given_up_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} refused a notice, which was given up"

      - alert: LitecanaryStateUnreadable
        expr: max by (alias) (litecanary_alias_unreadable) == 1
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The state of {{ $labels.alias }} cannot be read, so its baseline takes all traffic"

  - name: litecanary-releases
    rules:
      - alert: LitecanaryBaselineDown
        expr: max by (alias) (litecanary_alias_baseline_down) == 1
        for: 1m
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nearly all calls to the baseline of {{ $labels.alias }} fail"

      - alert: LitecanaryHealthChanged
        expr: max by (alias, check) (litecanary_alias_health_changed) == 1
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.alias }} has left its own record of {{ $labels.check }}"

      - alert: LitecanaryModelChanged
        expr: max by (alias) (litecanary_alias_model_changed) == 1
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The provider names another model behind {{ $labels.alias }}, with no rollout"

      - alert: LitecanaryRollbackBlocked
        expr: max by (alias) (litecanary_alias_rollback_blocked) == 1
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.alias }} should be rolled back, but its previous version is failing or gone"

      - alert: LitecanaryRolledBack
        expr: |
          time() - max by (alias) (litecanary_rollout_ended_timestamp_seconds) < 3600
          and max by (alias) (litecanary_rollout_phase{phase="rolled_back"}) == 1
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.alias }} was rolled back"

      - alert: LitecanaryHeld
        expr: max by (alias) (litecanary_rollout_phase{phase="held"}) == 1
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.alias }} is held until a person acts"

      - alert: LitecanaryAnswersChanged
        expr: max by (alias, aspect) (litecanary_rollout_answers_changed) == 1
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: "The candidate of {{ $labels.alias }} gets no traffic: its answers differ in {{ $labels.aspect }}"

      - alert: LitecanaryAwaitingApproval
        expr: max by (alias) (litecanary_rollout_awaiting_approval) == 1
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: "The rollout of {{ $labels.alias }} waits for an approval"

      - alert: LitecanaryBackgroundCapped
        expr: max by (alias) (litecanary_rollout_background_capped) == 1
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The judge and the shadow stage of {{ $labels.alias }} have reached their cap"

      - alert: LitecanaryBaselineMissing
        expr: max by (alias) (litecanary_alias_baseline_missing) == 1
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The LiteLLM config has lost the model that {{ $labels.alias }} should serve, so its own entry answers"

      - alert: LitecanaryConfigDiffers
        expr: max by (alias) (litecanary_alias_differs_from_config) == 1
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: "Redis and the LiteLLM config disagree on what {{ $labels.alias }} serves"

      - alert: LitecanaryWaiverExpired
        expr: max by (alias) (litecanary_obligations{kind="expired_waiver"}) > 0
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.alias }} serves a version whose waiver has expired"

      - alert: LitecanaryEvaluationOwed
        expr: max by (alias) (litecanary_obligations{kind="owed_evaluation"}) > 0
        keep_firing_for: 1m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.alias }} owes the evaluation of an emergency release"

      - alert: LitecanaryModelRetiring
        expr: min by (model) (litecanary_model_retirement_timestamp_seconds) - time() < 30 * 86400
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The model {{ $labels.model }} retires within 30 days, or has retired"
