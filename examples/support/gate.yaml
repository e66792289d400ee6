name: support
cases: [cases]
ignore: ["*.txt", "README.md"]
agent:
  type: python
  function: agent.support:reply
policy:
  min_score: 0.8
