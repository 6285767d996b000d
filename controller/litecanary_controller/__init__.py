"""The controller: reads outcomes and commands, and moves the weights."""
