name: parcel-desk
agent:
  type: http
  start: python3 server.py {{port}}
  url: http://127.0.0.1:{{port}}/chat
load:
  ramp_up: 2
  max_p95_ms: 1000
  max_first_token_p95_ms: 800
  max_error_rate: 0.01
