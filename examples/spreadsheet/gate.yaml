name: claims
cases: [cases]
agent:
  type: python
  function: agent:answer
