name: restore
inputs: {path: {}, key: {}, restore-keys: {}}
runs: {using: node20, main: ../main.js}
