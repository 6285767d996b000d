# For a busy alias where a bad release is costly: copies first, a small first stage, and a person at the end.
shadow: {sample_rate: 0.1}
stages: [1, 5, 25, 50, 100]
approval_before: [100]
min_stage_time: 30m
feedback_delay: 15m
false_promotion: 0.01
checks:
  quality: {margin: 0.015, required: true}
  first_content: {max_increase: 0.25}
  output_length: {max_increase: 0.5, max_decrease: 0.3}
