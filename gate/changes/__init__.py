"""Git: the base commit, which cases to run, which tests were weakened."""
