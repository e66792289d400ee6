# A model plays the customer from each case's script, and judges the conversation.
# Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server, and then: gate run --verbose
name: simulated
agent:
  type: python
  function: agent:reply
judge:
  model: ${MODEL:-gpt-4o-mini}
mocks:
  - {tool: find_order, when: {id: A-17}, returns: on its way and due on Friday}
