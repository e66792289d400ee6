"""The job: takes a request, plays its trials, tells the listeners and gives a Run."""
