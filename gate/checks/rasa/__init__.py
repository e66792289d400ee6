"""The assertions and steps of Rasa's end-to-end tests. They look at tracker events."""
