name: save
inputs: {path: {}, key: {}}
runs: {using: node20, main: ../main.js}
