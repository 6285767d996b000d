# For about 2,000 requests a day, with a label on one in ten. Thin traffic can only verify wide margins,
# and learns fastest when the versions get similar shares. Try it on your own rates with `litecanary plan`.
stages: [25, 50, 100]
min_stage_time: 1h
min_stage_requests: 30
max_duration: 7d
checks:
  errors: {margin: 0.02}
  quality: {margin: 0.08, max_complaint_increase: 1.0}
  refusals: {margin: 0.03}
  latency: {quantile: 0.9, max_increase: 0.25}
  cost: {max_increase: 0.2}
