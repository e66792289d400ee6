name: library
cases: [cases]
agent:
  type: python
  function: agent:answer
