"""The loopback servers that an agent calls: the model proxy, and the one that serves mocks and Rasa actions."""
