"""Timing our models beside stock ones, taking turns so that a noisy machine treats all alike."""
