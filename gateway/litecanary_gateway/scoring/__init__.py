"""Evidence that is gathered after the response."""
