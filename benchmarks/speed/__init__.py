"""CPU, memory and wall time of gate beside pydantic-evals."""
