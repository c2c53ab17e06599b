"""Quantities derived from a dataset: intervals, summary tables, closed forms and transcripts."""
