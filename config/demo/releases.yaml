# The demo's policy, with stages long enough to watch on a dashboard. Register it with `litecanary apply`.
aliases:
  support:
    policy:
      stages: [10, 25, 50, 100]
      min_stage_time: 1m
      min_stage_requests: 20
      checks:
        quality:   {margin: 0.05, required: true}
        malformed: {margin: 0.04}
        errors:    {margin: 0.04}
        refusals:  {margin: 0.04}
        latency:   {quantile: 0.9, max_increase: 0.25}
