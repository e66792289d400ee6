"""Case, Transcript, Trial and Run. Imports nothing else of ours."""
