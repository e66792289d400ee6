name: rasa-bank
cases: [tests]
agent:
  type: rasa
  url: http://127.0.0.1:{{port}}
  start: rasa train && rasa run --enable-api --interface 127.0.0.1 --port {{port}}
  ready: {url: "http://127.0.0.1:{{port}}/status", timeout: 600}
  env: {RASA_TELEMETRY_ENABLED: "false", SANIC_HOST: 127.0.0.1}
  actions:
    port: 5055  # where endpoints.yml points
    start: python -m rasa_sdk --actions actions --port $PORT
