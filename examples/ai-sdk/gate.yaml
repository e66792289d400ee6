agent:
  type: ai-sdk
  start: node server.js
  url: http://127.0.0.1:{{port}}/api/chat
  proxy: true
