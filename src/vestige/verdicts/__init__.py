"""Runs the checks that apply, and judges what they find."""
