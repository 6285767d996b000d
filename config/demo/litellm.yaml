# The gateway of the Compose demo. Its models are those of provider.json; set LITELLM_MASTER_KEY.
model_list:
  - model_name: support
    litellm_params:
      model: openai/current
      api_base: http://provider:8000/v1
      api_key: unused
      input_cost_per_token: 0.0000025
      output_cost_per_token: 0.00001
  - model_name: support-cheap  # fast and cheap, and often breaks its JSON
    litellm_params:
      model: openai/cheap
      api_base: http://provider:8000/v1
      api_key: unused
      input_cost_per_token: 0.0000005
      output_cost_per_token: 0.000002
  - model_name: support-v2  # better in every way
    litellm_params:
      model: openai/improved
      api_base: http://provider:8000/v1
      api_key: unused
      input_cost_per_token: 0.00000125
      output_cost_per_token: 0.000005

litellm_settings:
  callbacks: [litecanary_gateway.plugin]
