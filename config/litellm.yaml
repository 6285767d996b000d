# An ordinary LiteLLM config, with one line for litecanary.
model_list:
  - model_name: support  # the alias that applications call
    litellm_params:
      model: openai/gpt-4.1-mini
      api_key: os.environ/OPENAI_API_KEY

  - model_name: support-v2  # a candidate: litecanary start support support-v2
    litellm_params:
      model: anthropic/claude-haiku-4-5
      api_key: os.environ/ANTHROPIC_API_KEY

litellm_settings:
  callbacks: [litecanary_gateway.plugin]

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
