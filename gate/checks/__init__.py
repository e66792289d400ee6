"""The checks that a case can make on a conversation."""
