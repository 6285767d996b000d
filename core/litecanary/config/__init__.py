"""What users write: policies and the file of versions."""
