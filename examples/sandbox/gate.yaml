# The agent is a real model with this prompt and these tools. Only mocks answer its tool calls.
# Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server, and then: gate run
name: sandbox
agent:
  type: prompt
  model: ${MODEL:-gpt-4o-mini}
  prompt: prompt.md
  tools: tools.json
mocks:
  - {tool: find_order, error: no such order}
  - {tool: refund, returns: {refunded: true, arrives_in_days: 5}}
