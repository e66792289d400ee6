"""gate.yaml, and YAML reading with positions."""
