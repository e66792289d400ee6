"""The loopback server that an agent calls back, to ask for mocks or to run Rasa actions."""
