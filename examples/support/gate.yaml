name: support
cases: [cases]
ignore: ["*.txt", "README.md"]
agent:
  type: python
  function: agent.support:reply
