# For `litecanary eval --judge`. Choose a model that is neither the baseline nor the candidate.
model: judge  # a model_name of the LiteLLM config
rubric: The answer is polite, deals with what the customer asked, and agrees with the reference if there is one.
params:
  temperature: 0
