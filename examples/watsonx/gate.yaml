name: orders
cases: [cases]
agent:
  type: watsonx
  url: ${WXO_URL}
  api_key: ${WXO_API_KEY}
  token_url: ${WXO_TOKEN_URL:-https://iam.cloud.ibm.com/identity/token}
  agent: order_desk
  environment: draft
baseline:
  agent: {environment: live}
judge:
  model: ${JUDGE_MODEL}
  base_url: ${JUDGE_BASE_URL:-https://api.openai.com/v1}
  api_key: ${OPENAI_API_KEY}
