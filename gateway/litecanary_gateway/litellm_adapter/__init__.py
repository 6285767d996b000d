"""Everything that patches or depends on LiteLLM's internals."""
