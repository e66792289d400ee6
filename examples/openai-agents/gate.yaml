name: openai-agents
cases: [cases]
ignore: ["README.md"]
agent:
  type: python
  object: shop:triage
