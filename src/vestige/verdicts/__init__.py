"""What every verdict shares, be it on classes, on records or on a SWAP test."""
