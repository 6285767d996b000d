"""What the gate produces."""
