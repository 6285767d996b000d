"""The whole system on a scripted provider."""
