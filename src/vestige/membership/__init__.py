"""Membership attacks, and the splits and statistics of the SWAP test."""
