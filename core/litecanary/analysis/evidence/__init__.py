"""What a rollout has seen, in state of a fixed size, and the tests that read it."""
