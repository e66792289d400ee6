"""The tests against a recorded baseline, which play in whole rounds. They also finish a run of the first release."""
