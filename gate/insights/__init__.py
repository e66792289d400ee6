"""Reads stored runs and labelled data: past runs, the scorecard, coverage and calibration."""
