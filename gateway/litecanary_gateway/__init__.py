"""The LiteLLM plugin."""
