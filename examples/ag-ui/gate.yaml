agent:
  type: ag-ui
  start: python -m uvicorn server:app --port {{port}}
  url: http://127.0.0.1:{{port}}/agent
  proxy: true
