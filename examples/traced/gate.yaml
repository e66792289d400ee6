name: traced
agent:
  type: python
  function: agent:chat
limits: {concurrency: 1}
