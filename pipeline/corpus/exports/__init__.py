"""Folders that a program wrote: Microsoft Teams, ODK Central and orfkit's own records."""
