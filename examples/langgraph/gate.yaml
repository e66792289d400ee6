name: langgraph
cases: [cases]
ignore: ["README.md"]
agent:
  type: python
  object: shop:graph
