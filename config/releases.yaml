# Versions and per-alias policies. Keep it in git, and register it with `litecanary apply`.
versions:
  support-terse:
    model: support  # a model_name of the LiteLLM config
    prompt:
      mode: append
      text: Answer in at most three sentences.
    params:
      temperature: 0.2

aliases:
  support:
    policy:
      stages: [5, 25, 50, 100]
      min_stage_time: 10m
