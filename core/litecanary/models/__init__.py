"""What is stored or sent. The rules are elsewhere."""
