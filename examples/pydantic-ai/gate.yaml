name: pydantic-ai
cases: [cases]
ignore: ["README.md"]
agent:
  type: python
  object: shop:agent
