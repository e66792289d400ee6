"""One adapter for each type of agent, and the parts that they share. `registry` lists the adapters."""
