# Settings for judges of other providers. Copy one block's keys under `judge` or `simulator` in gate.yaml.
azure:
  model: my-deployment
  base_url: https://my-resource.openai.azure.com/openai/v1
  api_key: ${AZURE_OPENAI_API_KEY}
azure, with a dated API version:
  model: gpt-4o-mini
  base_url: https://my-resource.openai.azure.com/openai/deployments/my-deployment?api-version=2024-10-21
  headers: {api-key: "${AZURE_OPENAI_API_KEY}"}
anthropic:
  model: claude-haiku-4-5
  base_url: https://api.anthropic.com/v1
  api_key: ${ANTHROPIC_API_KEY}
  max_tokens: 4096
gemini:
  model: gemini-2.5-flash
  base_url: https://generativelanguage.googleapis.com/v1beta/openai
  api_key: ${GEMINI_API_KEY}
bedrock:
  model: openai.gpt-oss-120b-1:0
  base_url: https://bedrock-runtime.us-west-2.amazonaws.com/openai/v1
  api_key: ${AWS_BEARER_TOKEN_BEDROCK}
openrouter:
  model: openai/gpt-4o-mini
  base_url: https://openrouter.ai/api/v1
  api_key: ${OPENROUTER_API_KEY}
