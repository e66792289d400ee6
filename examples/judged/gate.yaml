# The messages are fixed, and a model judges the replies.
# Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server, and then: gate run
# labelled.jsonl shows the input of `gate calibrate`. Its four rows are made up, and model-labelled.
name: judged
agent:
  type: python
  function: agent:reply
judge:
  model: ${MODEL:-gpt-4o-mini}
